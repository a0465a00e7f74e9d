package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/client/follow"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

// patientEnv, if set, has the commands of a script run as if by patiently.
const patientEnv = "MIRRORCTL_TEST_PATIENT"

// TestMain puts this binary on the PATH as mirrorctl.
func TestMain(m *testing.M) {
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	if follow.IsProbe() { // whatever this binary is called, a probe must not run the tests
		main()
	}
	testscript.Main(m, map[string]func(){"mirrorctl": func() {
		if os.Getenv(patientEnv) != "" {
			os.Args = slices.Insert(os.Args, 1, "--wait", patience.String())
		}
		main()
	}})
}

// TestScripts runs the scenarios in testdata/script. Beyond testscript's own commands they have:
//
//	exits CODE PROGRAM ARGS...   run a program that must end with this code
//	own STORE [ROOT...]          open a store in the test's process, until the script ends
//	serve STORE [-read-only]     the same, and serve it
func TestScripts(t *testing.T) { testscript.Run(t, scripts("testdata/script", nil)) }

// TestCommandsOnBothKindsOfSession runs the scenarios in testdata/both on a closed store and on a
// served one. Their first command is "start STORE [ROOT...]".
func TestCommandsOnBothKindsOfSession(t *testing.T) {
	for name, start := range map[string]func(*testscript.TestScript, bool, []string){
		"closed": func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(ownInScript(ts, args).Close()) },
		"served": func(ts *testscript.TestScript, _ bool, args []string) { serveInScript(ts, ownInScript(ts, args), nil) },
	} {
		t.Run(name, func(t *testing.T) { testscript.Run(t, scripts("testdata/both", start)) })
	}
}

func scripts(dir string, start func(*testscript.TestScript, bool, []string)) testscript.Params {
	return testscript.Params{Dir: dir, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		"start": start,
		"own":   func(ts *testscript.TestScript, _ bool, args []string) { ownInScript(ts, args) },
		"serve": func(ts *testscript.TestScript, _ bool, args []string) {
			serveInScript(ts, ownInScript(ts, args[:1]), &live.Options{ReadOnly: len(args) > 1})
		},
		"exits": func(ts *testscript.TestScript, _ bool, args []string) {
			if code := strconv.Itoa(codeOf(ts.Exec(args[1], args[2:]...))); code != args[0] {
				ts.Fatalf("exit code %s, not %s", code, args[0])
			}
		},
	}}
}

func ownInScript(ts *testscript.TestScript, args []string) *mirror.Mirror {
	m, err := mirror.Open(context.Background(), ts.MkAbs(args[0]), &mirror.Options{Roots: append([]string(nil), args[1:]...)})
	ts.Check(err)
	ts.Defer(func() { ts.Check(m.Close()) })
	return m
}

func serveInScript(ts *testscript.TestScript, m *mirror.Mirror, opts *live.Options) {
	server, err := live.Serve(m, opts)
	ts.Check(err)
	ts.Setenv(patientEnv, "1") // a command's own --wait still wins
	ts.Defer(func() { ts.Check(server.Close()) })
}

// codeOf is the exit code of a process that ended with err, or -1.
func codeOf(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

// patiently is a command that waits for an owner which a busy machine holds up.
func patiently(args ...string) *exec.Cmd {
	return exec.Command("mirrorctl", append([]string{"--wait", patience.String()}, args...)...)
}

// ctl runs mirrorctl, which must succeed, and returns its stdout.
func ctl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	cmd := patiently(args...)
	cmd.Stdin = strings.NewReader(stdin)
	p := launch(t, cmd)
	require.Equal(t, 0, p.wait(), "%v: %s", args, &p.stderr)
	return p.stdout.String()
}

// A process runs in the background until its test ends.
type process struct {
	*exec.Cmd
	stdout, stderr transcript
	wait           func() (code int)
}

// launch starts cmd, and records those of its outputs that are not set.
func launch(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, wait: sync.OnceValue(func() int { return codeOf(cmd.Wait()) })}
	cmd.Stdout, cmd.Stderr = cmp.Or[io.Writer](cmd.Stdout, &p.stdout), cmp.Or[io.Writer](cmd.Stderr, &p.stderr)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		p.wait()
	})
	return p
}

// A transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// await waits for output that matches a regular expression.
func (s *transcript) await(t *testing.T, pattern string) {
	t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	require.Eventually(t, func() bool { return re.MatchString(s.String()) }, patience, 5*time.Millisecond, "%q in\n%s", pattern, s)
}

// buildProgram builds a package of this module as users get it, without the race detector.
func buildProgram(t *testing.T, pkg string) string {
	program := filepath.Join(t.TempDir(), filepath.Base(pkg)+".exe")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "github.com/vfsmirror/vfsmirror/"+pkg).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}
