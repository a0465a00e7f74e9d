//go:build unix

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// startPut returns a put that has taken more input than it keeps in memory, and waits for the rest.
func startPut(t *testing.T, store string, stderr io.Writer) (*process, io.WriteCloser) {
	cmd := patiently("put", store, "/f")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	cmd.Stderr = stderr
	p := launch(t, cmd)
	_, err = stdin.Write(make([]byte, 14<<20))
	require.NoError(t, err)
	return p, stdin
}

func TestAnInterruptedPutChangesNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	store := filepath.Join(dir, "s.db")
	interrupt := func(sig syscall.Signal) {
		put, _ := startPut(t, store, nil)
		put.signal(t, sig)
		require.Equal(t, exitInterrupted, put.wait())
	}
	interrupt(syscall.SIGINT)
	require.Len(t, filesIn(t, dir), 1, "only the directory is left")

	ctl(t, "old", "put", store, "/f")
	interrupt(syscall.SIGTERM)
	require.Len(t, filesIn(t, dir), 2)
	server, err := live.Serve(hold(t, store), nil)
	require.NoError(t, err)
	defer server.Close()
	interrupt(syscall.SIGINT)
	require.Equal(t, "old", ctl(t, "", "cat", store, "/f"))
}

func TestALongWriteLetsOthersRead(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	ctl(t, "old", "put", store, "/f")
	put, stdin := startPut(t, store, nil)
	require.Equal(t, "old", ctl(t, "", "cat", store, "/f"))
	require.NoError(t, stdin.Close())
	require.Equal(t, 0, put.wait())
	require.Equal(t, fmt.Sprint(14<<20, "\t/f\n"), ctl(t, "", "du", store, "/f"))
}

func TestTheSecondSignalGivesUp(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	blocked := make(chan struct{})
	server, err := live.Serve(hold(t, store), &live.Options{Handlers: map[string]live.Handler{
		"shell": func(ctx context.Context, call *live.Call) (int, error) {
			fmt.Fprintln(call.Stderr, "started")
			<-ctx.Done()
			fmt.Fprintln(call.Stderr, "draining")
			<-blocked
			return 0, nil
		},
	}})
	require.NoError(t, err)
	defer server.Close()
	defer close(blocked)
	sh := background(t, "sh", store, "-c", "true")
	sh.stderr.await(t, "started")
	sh.signal(t, syscall.SIGTERM)
	sh.stderr.await(t, "draining")
	require.Eventually(t, func() bool {
		_ = sh.Process.Signal(syscall.SIGTERM) // it may have ended
		return strings.Contains(sh.stderr.String(), "gave up")
	}, patience, 50*time.Millisecond)
	require.Equal(t, exitInterrupted, sh.wait())
}

func TestASignalThatComesTwiceAtOnceCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal)
		var stopped, repeated atomic.Bool
		go func() {
			awaitSecondSignal(signals, func() { stopped.Store(true) })
			repeated.Store(true)
		}()
		signals <- syscall.SIGTERM
		signals <- syscall.SIGTERM
		time.Sleep(time.Second)
		require.Equal(t, []bool{true, false}, []bool{stopped.Load(), repeated.Load()})
		signals <- syscall.SIGTERM
		synctest.Wait()
		require.True(t, repeated.Load())
	})
}

func TestASignalEndsAScriptWhoseReaderHasStalled(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	ctl(t, strings.Repeat("line\n", 1<<20), "put", store, "/large")
	pager, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer pager.Close()
	defer stdout.Close()
	cmd := patiently("sh", store, "-c", "echo kept >/f; cat /large")
	cmd.Stdout = stdout
	sh := launch(t, cmd)
	_, err = io.ReadFull(pager, make([]byte, 5))
	require.NoError(t, err)
	sh.signal(t, syscall.SIGTERM)
	require.Equal(t, exitInterrupted, sh.wait())
	require.Equal(t, "kept\n", ctl(t, "", "cat", store, "/f"))
}

func TestAPushThatNeverBeganHasNoLastPass(t *testing.T) {
	store := filepath.Join(t.TempDir(), "s.db")
	hold(t, store)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	a := &app{stdout: io.Discard, stderr: io.Discard}
	require.Equal(t, exitInterrupted, a.run(ctx, []string{"push", "--follow", "--wait", patience.String(), store}))
}

func TestProgressShowsOnATerminalOnly(t *testing.T) {
	t.Parallel()
	screen, terminal, err := pty.Open()
	require.NoError(t, err)
	defer screen.Close()
	defer terminal.Close()
	var shown transcript
	go func() { _, _ = io.Copy(&shown, screen) }()
	piped, pipedIn := startPut(t, filepath.Join(t.TempDir(), "s.db"), nil)
	put, stdin := startPut(t, filepath.Join(t.TempDir(), "s.db"), terminal)
	shown.await(t, `reading: 14 MiB, \d+s`)
	require.NoError(t, errors.Join(stdin.Close(), pipedIn.Close()))
	require.Equal(t, []int{0, 0}, []int{put.wait(), piped.wait()})
	shown.await(t, `\r\x1b\[K\z`)
	require.Empty(t, piped.stderr.String())
}

func TestAPagerDoesNotHoldTheStore(t *testing.T) {
	t.Parallel()
	store, text := filepath.Join(t.TempDir(), "s.db"), strings.Repeat("line\n", 1<<20)
	ctl(t, text, "put", store, "/f")
	page := func() (*process, *os.File) {
		pager, stdout, err := os.Pipe()
		require.NoError(t, err)
		defer stdout.Close()
		cmd := exec.Command("mirrorctl", "cat", store, "/f")
		cmd.Stdout = stdout
		cat := launch(t, cmd)
		_, err = io.ReadFull(pager, make([]byte, 5))
		require.NoError(t, err)
		t.Cleanup(func() { pager.Close() })
		return cat, pager
	}
	quitter, closed := page()
	require.NoError(t, closed.Close())
	require.Equal(t, exitClosedPipe, quitter.wait())
	require.Empty(t, quitter.stderr.String())

	interrupted, _ := page()
	interrupted.signal(t, syscall.SIGINT)
	require.Equal(t, exitInterrupted, interrupted.wait())

	cat, pager := page()
	ctl(t, "", "rm", store, "/f")
	rest, err := io.ReadAll(pager)
	require.NoError(t, err)
	require.True(t, string(rest) == text[5:])
	require.Equal(t, 0, cat.wait())
}

func TestAnExportOfABusySessionIsOneMoment(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	m := hold(t, filepath.Join(dir, "s.db"))
	server, err := live.Serve(m, nil)
	require.NoError(t, err)
	defer server.Close()
	const files = 50
	pass := func(round int) (err error) {
		for i := 0; i < files && err == nil; i++ {
			err = m.FS().WriteFile(fmt.Sprint(i), []byte(strings.Repeat(fmt.Sprintf("%8d", round), 1000)), 0o644)
			time.Sleep(20 * time.Microsecond)
		}
		if err != nil {
			return err
		}
		return m.FS().Flush(context.Background())
	}
	require.NoError(t, pass(0))
	export := background(t, "export", m.Path(), dir+"/out")
	done := make(chan int, 1)
	go func() { done <- export.wait() }()
	for round := 1; len(done) == 0; round++ {
		require.NoError(t, pass(round))
	}
	require.Equal(t, 0, <-done, "%s", &export.stderr)

	// At any moment, the files of one round are followed by those of the round before.
	got := filesIn(t, dir+"/out")
	var rounds []string
	for i := range files {
		rounds = append(rounds, got[fmt.Sprint(dir, "/out/", i)])
	}
	require.LessOrEqual(t, len(slices.Compact(rounds)), 2)
	require.True(t, rounds[1] < rounds[0] || rounds[1] == "")
}

func TestAFailingStoreIsNeverCalledDurable(t *testing.T) {
	t.Parallel()
	example, dir := buildProgram(t, "examples/session"), t.TempDir()
	store := filepath.Join(dir, "s.db")
	// capped lets a program write no file of more than 20,000 blocks.
	capped := func(args ...string) *exec.Cmd {
		return exec.Command("sh", append([]string{"-c", `ulimit -f 20000; exec "$@"`, "sh"}, args...)...)
	}
	requireFailure := func(put *exec.Cmd) {
		put.Stdin = bytes.NewReader(fstesting.Noise(1, 24<<20))
		p := launch(t, put)
		require.Equal(t, exitFailed, p.wait())
		require.Regexp(t, `\Amirrorctl: .*no space left on device\n\z`, p.stderr.String())
	}
	requireFailure(capped("mirrorctl", "put", store, "/f"))
	require.Equal(t, map[string]string{dir: ""}, filesIn(t, dir))

	owner := launch(t, capped(example, "-store", store, "-follow", "-every", "1h"))
	owner.stdout.await(t, "^appending")
	background(t, "tail", "-f", store, "/log.jsonl").stdout.await(t, "line")
	ctl(t, "", "mkdir", store, "/flushed")
	requireFailure(patiently("put", store, "/f"))
	// That put may have failed before its commit, and left nothing. One of under a chunk stays pending.
	var code int
	for i := range 24 << 20 / filecopy.ChunkSize {
		put := patiently("put", store, fmt.Sprint("/", i))
		put.Stdin = bytes.NewReader(fstesting.Noise(uint64(i), filecopy.ChunkSize-1))
		code = launch(t, put).wait()
	}
	require.Equal(t, exitFailed, code)
	require.Regexp(t, `"lag_ms":[0-9.]*[1-9].*"last_error":".*no space left.*"pending_bytes":[1-9]`, ctl(t, "", "info", "--json", store))
}

func TestAnOwnerOfAnotherVersionIsNamed(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	hold(t, "s.db")
	newer, err := net.Listen("unix", "s.db"+boltstore.SocketSuffix)
	require.NoError(t, err)
	defer newer.Close()
	go func() {
		for c, err := newer.Accept(); err == nil; c, err = newer.Accept() {
			fmt.Fprint(c, "vfsmirror-live 1\n")
			_, _ = io.Copy(io.Discard, c)
			c.Close()
		}
	}()
	refuse(t, dir, exitInUse, "another version of the protocol: it has 1", "ls", "s.db")
	refuse(t, dir, exitInUse, "another version of the protocol: it has 1", "watch", "s.db")
}
