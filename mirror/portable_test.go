//go:build !js

package mirror_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// These tests are for every host, above all Windows. Under Wine, os.RemoveAll fails, and a directory
// counts as another one once it gains an entry, so each starts with all that it needs.

func portableDir(t *testing.T, file, text string) string {
	dir, err := os.MkdirTemp("", "portable")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
	return dir
}

func portableSync(t *testing.T, dir string) (*mirror.Mirror, *dirsync.Syncer) {
	m, err := mirror.Open(t.Context(), filepath.Join(portableDir(t, "other", ""), "s.db"), nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	s, err := dirsync.Open(t.Context(), m, dir, nil)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return m, s
}

func TestPortableSyncOfAnIdenticalCheckoutChangesNoMode(t *testing.T) {
	dir := portableDir(t, "run.sh", "run")
	require.NoError(t, os.Chmod(filepath.Join(dir, "run.sh"), 0o755))
	m, s := portableSync(t, dir)
	require.NoError(t, m.FS().WriteFile("/run.sh", []byte("run"), 0o755))
	require.NoError(t, m.FS().Chtimes("/", time.Time{}, time.Unix(1, 0)))
	for _, text := range []string{"run", "edited"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "run.sh"), []byte(text), 0o755))
		require.NoError(t, s.Sync(t.Context()))
		info, err := m.FS().Stat("/run.sh")
		require.NoError(t, err)
		require.Equal(t, []any{fs.FileMode(0o755), int64(len(text))}, []any{info.Mode(), info.Size()})
	}
}

func TestPortableImportOpensNothingToOthers(t *testing.T) {
	m, _ := portableSync(t, portableDir(t, "other", ""))
	dir := portableDir(t, "f", "")
	require.NoError(t, os.Chmod(filepath.Join(dir, "f"), 0o644))
	require.NoError(t, m.ImportDir(t.Context(), dir, "/copy", nil))
	info, err := m.FS().Stat("/copy/f")
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o644), info.Mode())
}

func TestPortableFlushOfAFileThatAnotherWrote(t *testing.T) {
	dir, err := hostdir.Open(portableDir(t, "f", "edit"))
	require.NoError(t, err)
	defer dir.Close()
	require.NoError(t, dir.SyncFile("f"))
}

func TestPortableEditThatKeepsSizeAndMtime(t *testing.T) {
	dir, then := portableDir(t, "f", ""), time.Unix(1_600_000_000, 0)
	m, s := portableSync(t, dir)
	require.NoError(t, m.FS().Chtimes("/", time.Time{}, time.Unix(1, 0)))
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
