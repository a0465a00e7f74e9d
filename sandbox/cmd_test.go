package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

func Example() {
	fsys := memvfs.New(nil)
	_ = fsys.Mkdir("/work", 0o755)
	box := shell.New(fsys, nil)

	argv := sandbox.WorkspaceWrite.Wrap("/work", "bash", "-c", "echo hi > note; cat note; rm -r /work")
	cmd := box.Command(context.Background(), argv...)
	cmd.Dir = "/work"
	out, _ := cmd.CombinedOutput()
	fmt.Print(string(out), sandbox.Classify(cmd.ExitCode(), out))
	// Output:
	// hi
	// rm: EACCES: permission denied, remove '/work'
	// denied
}

func ExampleCommand() {
	size := func(_ context.Context, p *sandbox.Process) (status int) {
		for _, name := range p.Args[1:] {
			if info, err := p.FS.Stat(name); err != nil {
				status = p.Fail(err, "%s", name)
			} else {
				fmt.Fprintln(p.Stdout, info.Size())
			}
		}
		return status
	}
	box := shell.New(memvfs.New(nil), &sandbox.Options{Commands: sandbox.Table{"size": size}})
	out, err := box.Command(context.Background(), "sh", "-c", "echo hi > f; size f g").CombinedOutput()
	fmt.Print(string(out), err)
	// Output:
	// 3
	// size: g: No such file or directory
	// exit status 1
}

func TestStreamsWhileRunning(t *testing.T) {
	cmd := newWorld(t, nil).box.Command(t.Context(), "sh", "-c", `while read x; do echo "$x$A$PWD"; done | cat; exit 3`)
	cmd.Env, cmd.Dir = []string{"A=1"}, "/work"
	in, out := cmd.StdinPipe(), bufio.NewScanner(cmd.StdoutPipe())
	require.NoError(t, cmd.Start())
	for _, word := range []string{"a", "b"} {
		fmt.Fprintln(in, word)
		require.True(t, out.Scan())
		assert.Equal(t, word+"1/work", out.Text())
	}
	require.NoError(t, in.Close())
	assert.Equal(t, &sandbox.ExitError{Status: 3}, cmd.Wait())
	assert.False(t, out.Scan())
	assert.ErrorContains(t, cmd.Start(), "already started")
}

func TestStartFailures(t *testing.T) {
	box := newWorld(t, nil).box
	for _, argv := range [][]string{nil, {"bwrap"}, {"/opt/ls"}} {
		cmd := box.Command(t.Context(), argv...)
		assert.ErrorIs(t, cmd.Start(), fs.ErrNotExist)
		assert.Equal(t, sandbox.StatusNotFound, cmd.ExitCode())
	}
	cmd := box.Command(t.Context(), "true")
	cmd.Dir = "/none"
	assert.ErrorIs(t, cmd.Run(), fs.ErrNotExist)
	assert.ErrorContains(t, box.Command(t.Context(), "true").Wait(), "not started")
}

func TestCancelEndsAWaitForAStream(t *testing.T) {
	box, reason := newWorld(t, nil).box, errors.New("enough")
	silent, writer := io.Pipe()
	defer writer.Close()
	for _, script := range []string{"cat", "read x", "yes", "yes | cat | cat", "yes >&2"} {
		ctx, cancel := context.WithCancelCause(t.Context())
		cmd := box.Command(ctx, "sh", "-c", "echo; "+script)
		cmd.Stdin = silent
		out, _ := cmd.StdoutPipe(), cmd.StderrPipe()
		require.NoError(t, cmd.Start())
		_, err := out.Read(make([]byte, 1))
		require.NoError(t, err)
		cancel(reason)
		assert.Equal(t, reason, cmd.Wait(), script)
		assert.Equal(t, sandbox.StatusKilled, cmd.ExitCode())
	}
}

func TestProducerStopsWithItsReader(t *testing.T) {
	box := newWorld(t, nil).box
	for _, script := range []string{"yes", "while :; do echo y; done", "cat /dev/zero", "seq 999999999999"} {
		cmd := box.Command(t.Context(), "sh", "-c", script)
		require.NoError(t, cmd.StdoutPipe().Close())
		assert.Equal(t, &sandbox.ExitError{Status: sandbox.StatusBrokenPipe}, cmd.Run(), script)
	}
}

func TestOutput(t *testing.T) {
	box := newWorld(t, &sandbox.Options{MaxOutput: 1000}).box
	out, err := box.Command(t.Context(), "sh", "-c", "echo a; echo b >&2; false").Output()
	assert.Equal(t, "a\n", string(out))
	assert.Equal(t, &sandbox.ExitError{Status: 1, Stderr: []byte("b\n")}, err)

	out, err = box.Command(t.Context(), "yes").Output()
	assert.ErrorIs(t, err, sandbox.ErrLimit)
	assert.Equal(t, strings.Repeat("y\n", 500), string(out))
}

func TestPanicStaysInItsProcess(t *testing.T) {
	w := newWorld(t, &sandbox.Options{Commands: sandbox.Table{"boom": func(context.Context, *sandbox.Process) int { panic("boom") }}})
	got := w.run("sh", "-c", "boom | cat; echo $PIPESTATUS; boom & wait $!")
	assert.Equal(t, result{sandbox.StatusPanic, "134\n", strings.Repeat("boom: internal error: boom\n", 2)}, got)
}

func TestLocale(t *testing.T) {
	box := sandbox.New(memvfs.New(nil), &sandbox.Options{Commands: sandbox.Table{
		"utf8": func(_ context.Context, p *sandbox.Process) int {
			fmt.Fprint(p.Stdout, p.UTF8())
			return 0
		},
	}})
	for env, want := range map[string]string{
		"": "true", "LC_ALL=C": "false", "LANG=POSIX": "false", "LANG=C LC_CTYPE=C.UTF-8": "true",
		"LC_ALL= LANG=en_US.utf8": "true", "LC_ALL=C LC_CTYPE=C.UTF-8": "false", "LANG=de_DE.ISO-8859-1": "false",
		"LC_COLLATE=C": "true",
	} {
		cmd := box.Command(t.Context(), "utf8")
		cmd.Env = strings.Fields(env)
		out, err := cmd.Output()
		require.NoError(t, err)
		assert.Equal(t, want, string(out), env)
	}
}
