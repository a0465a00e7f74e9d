//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/client/follow"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func background(t *testing.T, args ...string) *process {
	return launch(t, patiently(args...))
}

func (p *process) signal(t *testing.T, sig syscall.Signal) { require.NoError(t, p.Process.Signal(sig)) }

func TestTwoTerminals(t *testing.T) {
	t.Parallel()
	example := buildProgram(t, "examples/session")
	store := filepath.Join(t.TempDir(), strings.Repeat("long", 40)+".db")
	startOwner := func() *process {
		owner := launch(t, exec.Command(example, "-store", store, "-follow", "-every", "5ms"))
		owner.stdout.await(t, "^appending")
		return owner
	}
	tail := background(t, "tail", "-F", "-n", "+1", store, "/log.jsonl")
	tail.stderr.await(t, "waiting for .* to exist")
	owner := startOwner()
	watch := background(t, "watch", store)
	watch.stdout.await(t, `^appended /log.jsonl \+\d+$`)
	tail.stdout.await(t, `"line":20,`)

	ctl(t, "hello", "put", store, "/workspace/hello.txt")
	owner.stdout.await(t, `^watcher: write "/workspace/hello.txt"$`)
	watch.stdout.await(t, `^added    /workspace/hello.txt$`)
	require.Equal(t, "hello.txt\nlast-run.txt\n", ctl(t, "", "ls", store, "/workspace"))
	require.Contains(t, ctl(t, "", "info", store), fmt.Sprint("process ", owner.Process.Pid))

	// A killed owner leaves its socket. Neither that nor the followers keep anyone out.
	owner.signal(t, syscall.SIGKILL)
	owner.wait()
	require.FileExists(t, store+boltstore.SocketSuffix)
	require.Equal(t, "hello", ctl(t, "", "cat", store, "/workspace/hello.txt"))
	ctl(t, "", "mkdir", store, "/offline")
	watch.stdout.await(t, `^added    /offline \(missed\)$`)
	owner = startOwner()
	tail.stderr.await(t, fmt.Sprint("connected to process ", owner.Process.Pid))
	owner.signal(t, syscall.SIGINT)
	require.Equal(t, 0, owner.wait())

	// If the kill lost a line that tail had shown, it starts again; either way it ends as the log does.
	log := ctl(t, "", "cat", store, "/log.jsonl")
	tail.stdout.await(t, `\Q`+log+`\E\z`)
	for _, p := range []*process{tail, watch} {
		p.signal(t, syscall.SIGINT)
		require.Equal(t, exitDone, p.wait())
	}
}

func TestWatchReportsWhatItMissed(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	m := hold(t, store)
	fsys := m.FS()
	require.NoError(t, fsys.MkdirAll("/w/gone/deep", 0o755))
	for _, name := range []string{"grown", "same", "mode", "replaced", "to-dir"} {
		require.NoError(t, fsys.WriteFile("/w/"+name, []byte("x"), 0o644))
	}
	watch := background(t, "watch", "--exclude", "*.tmp", store, "/w")
	watch.stderr.await(t, `waiting: .*in use by process \d+.*live\.Serve`)
	server, err := live.Serve(m, nil)
	require.NoError(t, err)
	defer server.Close()
	watch.stderr.await(t, "watching /w")
	require.NoError(t, fsys.Rename("/w/gone", "/w/moved"))
	require.NoError(t, fsys.WriteFile("/w/\n", nil, 0o644))
	watch.stdout.await(t, `added`)
	require.NoError(t, server.Close())

	require.NoError(t, errors.Join(
		fsys.RemoveAll("/w/moved"), fsys.AppendFile("/w/grown", []byte("y"), 0), fsys.Chmod("/w/mode", 0o600),
		fsys.WriteFile("/w/new.tmp", nil, 0o644), fsys.Rename("/w/new.tmp", "/w/replaced"), fsys.WriteFile("/w/ignored.tmp", nil, 0o644),
		fsys.Remove("/w/to-dir"), fsys.Mkdir("/w/to-dir", 0o755), fsys.Mkdir("/elsewhere", 0o755), m.Close()))
	watch.stdout.await(t, `added    /w/to-dir`)
	require.Equal(t, `removed  /w/gone
moved    /w/moved from /w/gone
moved    /w/moved/deep from /w/gone/deep
added    "/w/\n"
removed  /w/moved (missed)
removed  /w/to-dir (missed)
changed  /w/grown (missed)
chmod    /w/mode (missed)
added    /w/replaced (missed)
added    /w/to-dir (missed)
`, watch.stdout.String())
}

func TestAStalledWatchOverflowsAndCatchesUp(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	m := hold(t, store)
	server, err := live.Serve(m, nil)
	require.NoError(t, err)
	defer server.Close()
	watch := background(t, "watch", "--json", "--existing", store)
	watch.stdout.await(t, `"kind":"added",.*"path":"/"`)

	watch.signal(t, syscall.SIGSTOP)
	for range 80_000 {
		require.NoError(t, m.FS().AppendFile("/log", []byte("x"), 0o644))
	}
	require.NoError(t, m.FS().Flush(t.Context()))
	watch.signal(t, syscall.SIGCONT)
	watch.stdout.await(t, `^\{"kind":"overflow"\}\n\{.*"kind":"changed","missed":true,.*"path":"/log","size":80000,`)
}

func TestTailFollowsAClosedStore(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	ctl(t, "1\n2\n", "put", store, "/log")
	tail := background(t, "tail", "-f", "-n1", store, "/log")
	tail.stdout.await(t, `\A2\n\z`)
	ctl(t, "3\n", "put", "--append", store, "/log")
	tail.stdout.await(t, `\A2\n3\n\z`)
	ctl(t, "rewritten and longer\n", "put", store, "/log")
	tail.stdout.await(t, `\A2\n3\nrewritten and longer\n\z`)
	tail.stderr.await(t, "replaced or cut short")
}

func TestTailAgreesWithCoreutils(t *testing.T) {
	testenv.NeedPrograms(t, "tail")
	for _, text := range []string{"", "\n", "a", "a\n\nb", "\na\nb\n", strings.Repeat(strings.Repeat("x", content.BlockSize-1)+"\n", 3)} {
		file := filepath.Join(t.TempDir(), "f")
		require.NoError(t, os.WriteFile(file, []byte(text), 0o644))
		for option := range strings.FieldsSeq("-n0 -n1 -n-2 -n9 -n+1 -n+2 -n+3 -n+9 -c2 -c+2 -c+9") {
			want, err := exec.Command("tail", option, file).Output()
			require.NoError(t, err)
			var from follow.Start
			require.NoError(t, parseStart(&from, option[2:], option[1] == 'c'))
			start, err := from.Offset(t.Context(), memvfs.NewContent([]byte(text)))
			require.NoError(t, err)
			require.True(t, string(want) == text[start:], "%s of %.20q", option, text)
		}
	}
}
