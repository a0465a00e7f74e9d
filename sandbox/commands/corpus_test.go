package commands_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

type script struct{ name, text string }

var (
	onlyInC     = regexp.MustCompile(`^(language|expansion)`)
	beyondASCII = regexp.MustCompile(`[^\x00-\x7f]|\\x[89a-f]|\\[23]\d\d|utf8\.txt|data\.bin|odd|cmp|diff -c`)
)

// locales returns those to run a script in: both, if they might differ.
func (s script) locales() []string {
	switch {
	case onlyInC.MatchString(s.name):
		return []string{"C"}
	case beyondASCII.MatchString(s.text):
		return []string{"C.UTF-8", "C"}
	}
	return []string{"C.UTF-8"}
}

// corpus returns the scripts in testdata, each named by its file and line. In a .txt file each line
// is a script, but for blank ones and comments. In a .sh file a script starts at each line "### TITLE".
//
// The scripts also run on the host, so they must write only beneath their working directory and
// $TMPDIR. They must not show what depends on the file system, such as the order in which find
// walks or the size of a directory.
func corpus(t *testing.T) (scripts []script) {
	files, err := filepath.Glob("testdata/*.*")
	require.NoError(t, err)
	for _, file := range files {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		first := len(scripts)
		for i, line := range strings.Split(string(data), "\n") {
			name := fmt.Sprintf("%s:%d", filepath.Base(file), i+1)
			switch byLine := filepath.Ext(file) == ".txt"; {
			case byLine && line != "" && line[0] != '#':
				scripts = append(scripts, script{name, line})
			case !byLine && strings.HasPrefix(line, "### "):
				scripts = append(scripts, script{name: name})
			case !byLine && len(scripts) > first:
				scripts[len(scripts)-1].text += line + "\n"
			}
		}
	}
	return scripts
}

type outcome struct {
	stdout, stderr string
	status         int
	tree           map[string]string
}

const scriptTimeout = time.Minute

// environment is that of a script whose /work and /tmp lie under top.
func environment(top, locale string) []string {
	return []string{"PATH=/usr/bin:/bin", "LC_ALL=" + locale, "TZ=UTC", "HOME=" + top + "/work", "TMPDIR=" + top + "/tmp"}
}

func newTree(t testing.TB, opts *memvfs.Options) *memvfs.FS {
	fsys := memvfs.New(opts)
	plant(t, fsys)
	return fsys
}

// run runs a command line in /work.
func run(t testing.TB, fsys *memvfs.FS, argv ...string) outcome {
	return runIn(t, "C.UTF-8", fsys, argv...)
}

func runIn(t testing.TB, locale string, fsys *memvfs.FS, argv ...string) outcome {
	ctx, cancel := context.WithTimeout(t.Context(), scriptTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := shell.New(fsys, nil).Command(ctx, argv...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = "/work", environment("", locale), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.IsType(t, &sandbox.ExitError{}, err, "%v: %s", err, &stderr)
	}
	return outcome{stdout: stdout.String(), stderr: stderr.String(), status: cmd.ExitCode()}
}

func runOurs(t *testing.T, locale, text string) outcome {
	fsys := newTree(t, nil)
	result := runIn(t, locale, fsys, "bash", "-c", text)
	result.tree = describe(t, fsys, fsys.ReadDir, "work")
	return result
}

func runGNU(t *testing.T, locale, text string) outcome {
	top, err := os.MkdirTemp("", "corpus") // the name of t.TempDir has characters that scripts would trip on
	require.NoError(t, err)
	defer os.RemoveAll(top)
	top, err = filepath.EvalSymlinks(top)
	require.NoError(t, err)
	root, err := os.OpenRoot(top)
	require.NoError(t, err)
	defer root.Close()
	plant(t, root)
	require.NoError(t, root.Mkdir("tmp", 0o755))

	ctx, cancel := context.WithTimeout(t.Context(), scriptTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "bash", "-c", "umask 022; "+text)
	cmd.WaitDelay = scriptTimeout // a script that hangs leaves children that hold its output
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = top+"/work", environment(top, locale), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		require.IsType(t, &exec.ExitError{}, err)
	}
	readDir := func(name string) ([]fs.DirEntry, error) { return os.ReadDir(top + "/" + name) }
	return outcome{strings.ReplaceAll(stdout.String(), top, ""), stderr.String(), cmd.ProcessState.ExitCode(), describe(t, root, readDir, "work")}
}

func needGNU(t *testing.T) {
	testenv.Need(t, runtime.GOOS == "linux", "Linux")
	for _, name := range []string{"bash", "ls", "grep", "sed", "find", "diff", "tar", "awk", "patch"} {
		version, _ := exec.Command(name, "--version").Output()
		testenv.Need(t, bytes.Contains(version, []byte("GNU ")), "GNU "+name)
	}
	testenv.NeedPrograms(t, "column", "file", "gzip", "rev", "rg", "strings", "tree", "xxd")
}

var jqVersion = sync.OnceValue(func() string {
	version, _ := exec.Command("jq", "--version").Output()
	return string(version)
})

// withJQ lets a script on the host find the jq of the test's own PATH, as the system's is often too old.
func withJQ(t *testing.T, text string) string {
	if !strings.Contains(text, "jq ") {
		return text
	}
	testenv.Need(t, strings.HasPrefix(jqVersion(), "jq-1.8"), "jq 1.8")
	program, err := exec.LookPath("jq")
	require.NoError(t, err)
	return fmt.Sprintf("hash -p %q jq; %s", program, text)
}

func eachScript(t *testing.T, check func(t *testing.T, locale, text string)) {
	scripts := corpus(t)
	require.NotEmpty(t, scripts)
	for _, s := range scripts {
		for _, locale := range s.locales() {
			t.Run(s.name+"/"+locale, func(t *testing.T) {
				t.Parallel()
				check(t, locale, s.text)
			})
		}
	}
}

// TestCorpus compares the output, the status and the resulting tree of each script with GNU's.
func TestCorpus(t *testing.T) {
	needGNU(t)
	eachScript(t, func(t *testing.T, locale, text string) {
		want, got := runGNU(t, locale, withJQ(t, text)), runOurs(t, locale, text)
		for name := range maps.Clone(want.tree) {
			if want.tree[name] == got.tree[name] {
				delete(want.tree, name)
				delete(got.tree, name)
			}
		}
		if want.stdout != got.stdout || want.status != got.status || len(want.tree)+len(got.tree) > 0 {
			const format = "status %d\n  stdout %q\n  stderr %q\n  tree %v\n"
			t.Errorf("%s\nGNU: "+format+"ours: "+format, text,
				want.status, want.stdout, want.stderr, want.tree, got.status, got.stdout, got.stderr, got.tree)
		}
	})
}

// TestCorpusAlone needs no host. It also keeps a script from agreeing with GNU only because a
// command was refused.
func TestCorpusAlone(t *testing.T) {
	eachScript(t, func(t *testing.T, locale, text string) {
		stderr := runIn(t, locale, newTree(t, nil), "bash", "-c", text).stderr
		assert.NotRegexp(t, `unsupported (option|predicate|directive)|not supported|internal error`, stderr, text)
	})
}
