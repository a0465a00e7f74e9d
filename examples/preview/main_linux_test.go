package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

const (
	patience = 2 * time.Minute
	appFile  = "/app/src/App.tsx"
)

// The app is Vite's own template, with its configuration as it comes. The counter's state shows
// that each change was a hot update, and not a reload.
func TestEveryChangeReachesTheBrowserAndTheWatchers(t *testing.T) {
	testenv.Need(t, native.Check() == nil, "FUSE, bubblewrap and Landlock")
	testenv.NeedPrograms(t, "node", "npm", "chromium")
	_, err := os.Stat("testdata/node_modules")
	testenv.Need(t, err == nil, "`make examples/preview/testdata/node_modules`")
	s := newSession(t)
	url := s.startPreview()

	vitest := s.run("node_modules/.bin/vitest", "--watch")
	tsc := s.run("node_modules/.bin/tsc", "--watch", "--preserveWatchOutput", "-p", "tsconfig.app.json")
	chokidar := s.run("node", "watch.js")
	vitest.await(`Tests +1 passed`)
	tsc.await(`Found 0 errors`)
	chokidar.await(`ready`)
	chromium, _ := exec.LookPath("chromium")
	browser := s.start(exec.Command("node", "testdata/browser.js", chromium, url))
	shows := func(heading string) {
		t.Helper()
		browser.await(`shows: ` + heading + ` \| Count is 1\n`)
	}
	shows("Get started")

	// From now on, the heading ends with the names of the files in src/notes.
	source, err := s.m.FS().ReadFile(appFile)
	require.NoError(t, err)
	edited := strings.Replace(string(source), "Get started", `From Go{Object.keys(import.meta.glob('./notes/*.ts'))}`, 1)
	require.NoError(t, s.m.FS().WriteFile(appFile, []byte(edited), 0o644))
	shows("From Go")
	chokidar.await(`change src/App.tsx <h1>From Go`)
	vitest.await(`Tests +1 failed`)

	s.mirrorctl("", "sh", s.m.Path(), "-c", "sed -i 's/From Go/From sed/' "+appFile)
	shows("From sed")
	chokidar.await(`change src/App.tsx <h1>From sed`)

	s.mirrorctl("export const count: number = 'one'\n", "put", s.m.Path(), "/app/src/notes/new.ts")
	shows(`From sed./notes/new.ts`)
	chokidar.await(`add src/notes/new.ts`)
	tsc.await(`(?s)new.ts.*TS2322.*Found 1 error`)

	s.mirrorctl("", "rm", s.m.Path(), "/app/src/notes/new.ts")
	shows("From sed")
	chokidar.await(`unlink src/notes/new.ts`)
	tsc.await(`Found 0 errors`)

	s.mirrorctl("", "snapshot", "restore", s.m.Path(), installed, "/app/src")
	shows("Get started")
	chokidar.await(`change src/App.tsx <h1>Get started`)
	vitest.await(`Tests +1 passed`)
}

// A session has the app installed, as the example leaves it but without the network.
type session struct {
	*testing.T
	m       *mirror.Mirror
	program string // mirrorctl
}

func newSession(t *testing.T) *session {
	t.Setenv("NO_COLOR", "1")
	dir := t.TempDir()
	program := filepath.Join(dir, "mirrorctl")
	out, err := exec.Command("go", "build", "-buildvcs=false", "-o", program, "../../cmd/mirrorctl").CombinedOutput()
	require.NoError(t, err, "%s", out)

	m, err := mirror.Open(t.Context(), filepath.Join(dir, "s.db"), nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	require.NoError(t, m.ImportDir(t.Context(), "testdata", workspace, &mirror.ImportOptions{Exclude: []string{"playwright-core"}}))
	require.NoError(t, m.ImportDir(t.Context(), "testdata/node_modules/create-vite/template-react-ts", workspace, nil))
	require.NoError(t, m.FS().Mkdir("/app/src/notes", 0o755))
	_, err = m.CreateSnapshot(t.Context(), installed)
	require.NoError(t, err)
	return &session{t, m, program}
}

// startPreview runs the example until the test ends, and returns once its page is served.
func (s *session) startPreview() (url string) {
	out := newTranscript(s.T, "preview")
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- preview(ctx, s.m, 0, out) }()
	s.Cleanup(func() {
		stop()
		require.ErrorIs(s, <-ended, context.Canceled)
	})
	url = out.await(`http://127\.0\.0\.1:\d+`)
	require.Eventually(s, func() bool {
		page, err := http.Get(url)
		return err == nil && page.Body.Close() == nil
	}, patience, 20*time.Millisecond)
	return url
}

func (s *session) command(args ...string) *exec.Cmd {
	return exec.Command(s.program, append([]string{"--wait", patience.String()}, args...)...)
}

func (s *session) mirrorctl(stdin string, args ...string) {
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(s, err, "%s", out)
}

// run starts a program beside the dev server.
func (s *session) run(argv ...string) *transcript {
	node, err := nodeDir()
	require.NoError(s, err)
	return s.start(s.command(append([]string{"run", s.m.Path(), "--workspace", workspace, "--ro", node, "--"}, argv...)...))
}

// start runs cmd until the test ends, or its process does.
func (s *session) start(cmd *exec.Cmd) *transcript {
	out := newTranscript(s.T, cmd.String())
	cmd.Stdout, cmd.Stderr = out, out
	stdin, err := cmd.StdinPipe()
	require.NoError(s, errors.Join(err, cmd.Start()))
	s.Cleanup(func() {
		stdin.Close()
		if cmd.Path == s.program {
			_ = cmd.Process.Kill() // which ends all that the run started
		}
		_ = cmd.Wait()
	})
	return out
}

// A transcript is output that is read while it is written, and logged if the test fails.
type transcript struct {
	t    *testing.T
	mu   sync.Mutex
	text bytes.Buffer
	read int
}

func newTranscript(t *testing.T, name string) *transcript {
	s := &transcript{t: t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s:\n%s", name, &s.text)
		}
	})
	return s
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

// await returns the first match of a regular expression that comes after the last one awaited.
func (s *transcript) await(pattern string) (match string) {
	s.t.Helper()
	re := regexp.MustCompile(pattern)
	require.Eventually(s.t, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		unread := s.text.Bytes()[s.read:]
		at := re.FindIndex(unread)
		if at == nil {
			return false
		}
		match = string(unread[at[0]:at[1]])
		s.read += at[1]
		return true
	}, patience, 10*time.Millisecond, "waiting for %q", pattern)
	return match
}
