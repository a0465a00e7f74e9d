//go:build linux

package mirror_test

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// openUncached keeps no content in memory once it is stored.
func openUncached(t *testing.T, store string, maxBytes int64) *mirror.Mirror {
	m, err := mirror.Open(t.Context(), store, &mirror.Options{Cache: memvfs.NewCache(0), MaxDirtyBytes: 1 << 20, MaxBytes: maxBytes})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m
}

func TestImportAndExportRoundTrip(t *testing.T) {
	src, dest, store := hosttest.Sample(t), hosttest.TempDir(t), filepath.Join(t.TempDir(), "s.db")
	m := openUncached(t, store, 0)
	require.NoError(t, m.ImportDir(t.Context(), src, "/from/dir", nil))
	var archive bytes.Buffer
	require.NoError(t, m.ExportTar(t.Context(), &archive, "/from/dir", &mirror.ExportOptions{Gzip: true, ExactModes: true}))
	require.NoError(t, m.ImportTar(t.Context(), &archive, "/from/tar", nil))
	require.Zero(t, m.Status().PendingBytes)
	require.NoError(t, m.Close())

	m = openUncached(t, store, 0)
	require.NoError(t, m.ExportDir(t.Context(), dest, "/from/tar", &mirror.ExportOptions{ExactModes: true}))
	require.Equal(t, hosttest.Describe(t, src), hosttest.Describe(t, dest))
	require.ErrorIs(t, m.ExportDir(t.Context(), dest, "/from/tar", nil), mirror.ErrNotEmpty)
}

func TestFailedImportChangesNothing(t *testing.T) {
	src, m := hosttest.Sample(t), openUncached(t, filepath.Join(t.TempDir(), "s.db"), 8<<20)
	require.NoError(t, m.ImportDir(t.Context(), src, "/a", nil))
	var archive bytes.Buffer
	require.NoError(t, m.ExportTar(t.Context(), &archive, "/a", nil))
	before, err := fstesting.Dump(m.FS())
	require.NoError(t, err)

	require.ErrorContains(t, m.ImportTar(t.Context(), bytes.NewReader(archive.Bytes()[:archive.Len()-1024]), "/a", nil), "cut short")
	require.ErrorIs(t, m.ImportTar(t.Context(), &archive, "/b", nil), syscall.ENOSPC)
	ctx, cancel := context.WithCancel(t.Context())
	require.ErrorIs(t, m.ImportDir(ctx, src, "/a", &mirror.ImportOptions{Progress: func(int64, int64) { cancel() }}), context.Canceled)
	after, err := fstesting.Dump(m.FS())
	require.NoError(t, err)
	require.Equal(t, before, after)
}

func TestStoreInsideTheDirectory(t *testing.T) {
	dir := t.TempDir()
	hosttest.Write(t, dir, "f", "text")
	m := openUncached(t, dir+"/s.db", 0)
	var skipped []string
	require.NoError(t, m.ImportDir(t.Context(), dir, "/", &mirror.ImportOptions{Skipped: func(path, _ string) { skipped = append(skipped, path) }}))
	require.Contains(t, skipped, "s.db")
	require.EqualValues(t, 1, m.FS().Usage().Entries)

	require.NoError(t, m.FS().WriteFile("/s.db", nil, 0o644))
	require.ErrorContains(t, m.ExportDir(t.Context(), dir, "/", &mirror.ExportOptions{Force: true}), "the store itself")
}

func TestAnImportWhoseStateIsNotKeptSaysSo(t *testing.T) {
	src, m := hosttest.TempDir(t), openUncached(t, filepath.Join(t.TempDir(), "s.db"), 0)
	hosttest.Write(t, src, "f", "text")
	writeback.Of(m.FS()).SetNotes(map[string][]byte{"sync/later": bytes.Repeat([]byte{9}, 64)}) // as from a later version
	require.ErrorIs(t, m.ImportDir(t.Context(), src, "/", nil), mirror.ErrNotRecorded)
	data, err := m.FS().ReadFile("/f")
	require.NoError(t, err)
	require.Equal(t, "text", string(data))
}

func TestExportFromASnapshot(t *testing.T) {
	m, dir := openSession(t, storePath(t), mirror.Options{}), t.TempDir()
	writeFiles(t, m.FS(), "/d/f", "old")
	takeSnapshot(t, m, "one")
	writeFiles(t, m.FS(), "/d/f", "new")
	require.ErrorIs(t, m.ExportDir(t.Context(), dir, "/d", &mirror.ExportOptions{At: "typo"}), fs.ErrNotExist)
	require.NoError(t, m.ExportDir(t.Context(), dir, "/d", &mirror.ExportOptions{At: "one"}))
	data, err := os.ReadFile(filepath.Join(dir, "f"))
	require.NoError(t, err)
	require.Equal(t, "old", string(data))
}
