//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// The probe is blocked with the store open, as it would be in a very large one: it has a warning to
// print, and its stderr is full.
func TestAProbeGivesWayToAWriter(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	ctl(t, "", "mkdir", store, "/d")
	unread, stderr, err := os.Pipe()
	require.NoError(t, err)
	defer unread.Close()
	defer stderr.Close()
	require.NoError(t, stderr.SetWriteDeadline(time.Now().Add(200*time.Millisecond)))
	_, err = stderr.Write(make([]byte, 4<<20))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	cmd := exec.Command("mirrorctl", "tail", "-f", store, "/missing")
	cmd.Stderr = stderr
	launch(t, cmd)

	file, err := os.Open(store)
	require.NoError(t, err)
	defer file.Close()
	require.Eventually(t, func() bool {
		held := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
		return syscall.Flock(int(file.Fd()), syscall.LOCK_UN) == nil && held
	}, patience, 10*time.Millisecond)
	m, err := mirror.Open(t.Context(), store, &mirror.Options{LockWait: patience})
	require.NoError(t, err)
	require.NoError(t, m.Close())
}

func TestAProbeKeepsTheExitCode(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/text", []byte("no store"), 0o644))
	for _, store := range []string{dir + "/text", dir + "/missing"} {
		ls, watch := background(t, "ls", store), background(t, "watch", store)
		require.NotZero(t, ls.wait())
		require.Equal(t, ls.wait(), watch.wait())
		require.Equal(t, ls.stderr.String(), watch.stderr.String())
	}
}

// git writes each object under another name, links it and removes the first.
func TestWatchInventsNoWriteForAHardLink(t *testing.T) {
	t.Parallel()
	m := hold(t, filepath.Join(t.TempDir(), "s.db"))
	fsys := m.FS()
	server, err := live.Serve(m, nil)
	require.NoError(t, err)
	defer server.Close()
	watch := background(t, "watch", m.Path())
	watch.stderr.await(t, "watching /")
	require.NoError(t, errors.Join(fsys.WriteFile("/sly", []byte("a"), 0o644),
		fsys.WriteFile("/tmp", nil, 0o644), fsys.Link("/tmp", "/object"), fsys.Remove("/tmp")))
	watch.stdout.await(t, "removed  /tmp")
	require.NoError(t, server.Close())

	before, err := fsys.Stat("/sly")
	require.NoError(t, err)
	require.NoError(t, errors.Join(fsys.WriteFile("/sly", []byte("b"), 0), fsys.Chtimes("/sly", before.ModTime(), before.ModTime()), m.Close()))
	watch.stdout.await(t, `removed  /tmp\nchanged  /sly \(missed\)\n\z`)
}

func TestASuspendedOwnerIsNamed(t *testing.T) {
	t.Parallel()
	store := filepath.Join(t.TempDir(), "s.db")
	owner := launch(t, exec.Command(buildProgram(t, "examples/session"), "-store", store, "-follow"))
	owner.stdout.await(t, "^appending")
	owner.signal(t, syscall.SIGSTOP)
	require.Eventually(t, func() bool {
		_, err := live.Dial(t.Context(), store)
		return errors.Is(err, live.ErrNoAnswer)
	}, patience, time.Millisecond)
	ls, watch := launch(t, exec.Command("mirrorctl", "ls", store)), background(t, "watch", store)
	named := fmt.Sprintf("in use by process %d .*does not answer", owner.Process.Pid)
	require.Equal(t, exitInUse, ls.wait())
	require.Regexp(t, named, ls.stderr.String())
	watch.stderr.await(t, named)
	owner.signal(t, syscall.SIGCONT)
	watch.stderr.await(t, "connected to process")
}
