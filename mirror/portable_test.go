//go:build !js

package mirror_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// These tests are for every host, above all Windows.

func TestPortableSyncOfAnIdenticalCheckoutChangesNoMode(t *testing.T) {
	dir := t.TempDir()
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().WriteFile("/run.sh", []byte("run"), 0o755))
	s, err := dirsync.Open(t.Context(), m, dir, nil)
	require.NoError(t, err)
	defer s.Close()
	for _, text := range []string{"run", "edited"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "run.sh"), []byte(text), 0o755))
		require.NoError(t, os.Chmod(filepath.Join(dir, "run.sh"), 0o755))
		require.NoError(t, s.Sync(t.Context()))
		info, err := m.FS().Stat("/run.sh")
		require.NoError(t, err)
		require.Equal(t, []any{fs.FileMode(0o755), int64(len(text))}, []any{info.Mode(), info.Size()})
	}
	if runtime.GOOS == "windows" {
		require.NoError(t, m.ImportDir(t.Context(), dir, "/copy", nil))
		info, err := m.FS().Stat("/copy/run.sh")
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o644), info.Mode())
	}
}

func TestPortableFlushOfAFileThatAnotherWrote(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(path, "f"), []byte("edit"), 0o644))
	dir, err := hostdir.Open(path)
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, dir.SyncFile("f"))
}

func TestPortableEditThatKeepsSizeAndMtime(t *testing.T) {
	dir, then := t.TempDir(), time.Unix(1_600_000_000, 0)
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), nil)
	require.NoError(t, err)
	defer m.Close()
	s, err := dirsync.Open(t.Context(), m, dir, nil)
	require.NoError(t, err)
	defer s.Close()
	for _, text := range []string{"one", "two"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "f"), []byte(text), 0o644))
		require.NoError(t, os.Chtimes(filepath.Join(dir, "f"), then, then))
		time.Sleep(30 * time.Millisecond) // past the clock's tick, so that the stamp is trusted next time
		require.NoError(t, s.Sync(t.Context()))
		data, err := m.FS().ReadFile("/f")
		require.NoError(t, err)
		require.Equal(t, text, string(data))
	}
}
