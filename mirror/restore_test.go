package mirror_test

import (
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sink"
	"github.com/vfsmirror/vfsmirror/sink/boltstore"
)

func TestRestoreSparesRootsThatTheSnapshotPredates(t *testing.T) {
	for _, roots := range [][]string{{"/a/work", "/a/home"}, {"/a"}, {"/"}} {
		m := openSession(t, storePath(t), mirror.Options{Roots: []string{"/a/work"}})
		writeFiles(t, m.FS(), "/a/work/f", "old")
		takeSnapshot(t, m, "early")
		m = reopenSession(t, m, mirror.Options{Roots: roots})
		writeFiles(t, m.FS(), "/a/work/f", "new", "/a/work/junk", "", "/a/home/deep/notes", "mine")
		require.NoError(t, m.FS().Chmod("/a", 0o700))

		restored, err := m.Restore(t.Context(), "early", nil)
		require.NoError(t, err)
		require.Equal(t, []string{"changed /a/work/f (content)", "removed /a/work/junk"}, describe(restored.Differences))
		requireFile(t, m.FS(), "/a/home/deep/notes", "mine")

		path := storePath(t)
		require.NoError(t, m.Fork(t.Context(), path, &mirror.ForkOptions{At: "early"}))
		requireFile(t, openSession(t, path, mirror.Options{}).FS(), "/a/work/f", "old")
	}
}

func TestRestoreSparesADirectoryThatHoldsWhatIsExcluded(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/out", "a file", "/f", "old")
	takeSnapshot(t, m, "good")
	require.NoError(t, m.FS().Remove("/out"))
	writeFiles(t, m.FS(), "/out/deep/log.jsonl", "kept", "/out/junk", "", "/f", "new")

	restored, err := m.Restore(t.Context(), "good", &mirror.RestoreOptions{Selection: mirror.Selection{Exclude: []string{"*.jsonl"}}})
	require.NoError(t, err)
	require.Equal(t, []string{"changed /f (content)", "removed /out/junk"}, describe(restored.Differences))
	requireFile(t, m.FS(), "/out/deep/log.jsonl", "kept")
}

func TestRestoreOfOneNameOfAFileLeavesTheOthers(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/dir/a", "old")
	require.NoError(t, m.FS().Link("/dir/a", "/dir/b"))
	require.NoError(t, m.FS().Link("/dir/a", "/dir/c"))
	takeSnapshot(t, m, "good")
	writeFiles(t, m.FS(), "/dir/a", "new")

	_, err := m.Restore(t.Context(), "good", &mirror.RestoreOptions{Selection: mirror.Selection{Paths: []string{"/dir/c", "/dir/b"}}})
	require.NoError(t, err)
	requireFile(t, m.FS(), "/dir/a", "new")
	require.NoError(t, m.FS().AppendFile("/dir/b", []byte("er"), 0))
	requireFile(t, m.FS(), "/dir/c", "older")
}

func TestDiffPairsTheNamesOfAMovedFile(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/old/a", "1")
	require.NoError(t, m.FS().Link("/old/a", "/old/b"))
	require.NoError(t, m.FS().Link("/old/a", "/old/c"))
	takeSnapshot(t, m, "one")
	require.NoError(t, m.FS().Rename("/old", "/new"))

	got, err := m.Diff(t.Context(), "one", "", nil)
	require.NoError(t, err)
	require.Equal(t, []string{"moved /new from /old", "moved /new/a from /old/a", "moved /new/b from /old/b", "moved /new/c from /old/c"}, describe(got))
}

func TestRestoreMendsADamagedFile(t *testing.T) {
	sound, damaged := noise(1, 5000), noise(2, 5000)
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/f", string(sound))
	takeSnapshot(t, m, "good")
	writeFiles(t, m.FS(), "/f", string(damaged))
	require.NoError(t, m.Close())
	damageBytes(t, m.Path(), damaged[:64])

	m, err := mirror.Open(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	defer m.Close()
	_, err = m.Diff(t.Context(), "good", "", nil)
	require.ErrorIs(t, err, mirror.ErrDamaged)
	restored, err := m.Restore(t.Context(), "good", nil)
	require.NoError(t, err)
	requireFile(t, m.FS(), "/f", string(sound))

	_, err = m.Restore(t.Context(), restored.Backup, nil)
	require.ErrorIs(t, err, mirror.ErrDamaged)
	require.ErrorContains(t, err, "/f: in the snapshot")
	requireFile(t, m.FS(), "/f", string(sound))

	require.NoError(t, m.DeleteSnapshot(t.Context(), restored.Backup))
	require.NoError(t, m.Close())
	_, err = mirror.Verify(t.Context(), m.Path(), nil)
	require.NoError(t, err)
}

// meddler is a store that acts between a restore's backup and its commit.
type meddler struct {
	*boltstore.Store
	afterSnapshot func() // called once
	full          atomic.Bool
}

func openMeddled(t *testing.T) (*mirror.Mirror, *meddler) {
	store, err := boltstore.Open(t.Context(), storePath(t), nil)
	require.NoError(t, err)
	s := &meddler{Store: store}
	m, err := mirror.OpenStore(t.Context(), s, &mirror.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, m.Close()) })
	return m, s
}

func (s *meddler) CreateSnapshot(name string, at time.Time, entries []memvfs.Entry) (mirror.Snapshot, error) {
	if act := s.afterSnapshot; act != nil {
		s.afterSnapshot = nil
		defer act()
	}
	return s.Store.CreateSnapshot(name, at, entries)
}

func (s *meddler) Write(b *sink.Batch) error {
	if s.full.Load() {
		return syscall.ENOSPC
	}
	return s.Store.Write(b)
}

func TestRestoreStartsAgainWhenADirectoryGoes(t *testing.T) {
	m, store := openMeddled(t)
	writeFiles(t, m.FS(), "/dir/f", "old")
	takeSnapshot(t, m, "good")
	require.NoError(t, m.FS().Remove("/dir/f"))
	store.afterSnapshot = func() { require.NoError(t, m.FS().Remove("/dir")) }

	_, err := m.Restore(t.Context(), "good", nil)
	require.NoError(t, err)
	requireFile(t, m.FS(), "/dir/f", "old")
}

func TestRestoreOverwritesNothingThatItsBackupLacks(t *testing.T) {
	for name, meddle := range map[string]func(*memvfs.FS) error{
		"chmod of a directory":   func(fsys *memvfs.FS) error { return fsys.Chmod("/dir", 0o700) },
		"chtimes of a directory": func(fsys *memvfs.FS) error { return fsys.Chtimes("/dir", time.Time{}, time.Unix(7, 0)) },
		"chmod of a file":        func(fsys *memvfs.FS) error { return fsys.Chmod("/edited", 0o600) },
		"a file for a directory": func(fsys *memvfs.FS) error {
			return errors.Join(fsys.Remove("/dated"), fsys.WriteFile("/dated", nil, 0o600))
		},
		"a symlink for a directory": func(fsys *memvfs.FS) error {
			return errors.Join(fsys.Rename("/dir", "/moved"), fsys.Symlink("moved", "/dir"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m, store := openMeddled(t)
			fsys := m.FS()
			writeFiles(t, fsys, "/dir/f", "old", "/edited", "old", "/quiet/f", "old")
			require.NoError(t, fsys.Mkdir("/dated", 0o755))
			takeSnapshot(t, m, "good")
			writeFiles(t, fsys, "/edited", "new", "/quiet/junk", "")
			require.NoError(t, errors.Join(fsys.Remove("/dir/f"), fsys.Chtimes("/dated", time.Time{}, time.Unix(1, 0))))
			var replaced fstesting.Tree
			store.afterSnapshot = func() {
				require.NoError(t, meddle(fsys))
				replaced = dumpTree(t, fsys)
			}

			restored, err := m.Restore(t.Context(), "good", nil)
			require.NoError(t, err)
			require.Equal(t, replaced, dumpSnapshot(t, m, restored.Backup))
			left, err := m.Diff(t.Context(), "good", "", nil)
			require.NoError(t, err)
			require.Empty(t, left)
			require.Equal(t, dumpSnapshot(t, m, "good")["/quiet"].Mtime, dumpTree(t, fsys)["/quiet"].Mtime)
		})
	}
}

func TestRestoreGetsPastAWriterOfWhatIsExcluded(t *testing.T) {
	for _, dirs := range []int{1, 10} {
		m, store := openMeddled(t)
		fill := func(text string) {
			for dir := range dirs {
				writeFiles(t, m.FS(), fmt.Sprintf("/%d/f", dir), text)
			}
		}
		fill("old")
		takeSnapshot(t, m, "good")
		fill("new")
		var logs int
		var write func()
		write = func() {
			writeFiles(t, m.FS(), fmt.Sprintf("/%d/%d.log", logs%dirs, logs), "")
			logs, store.afterSnapshot = logs+1, write
		}
		store.afterSnapshot = write

		_, err := m.Restore(t.Context(), "good", &mirror.RestoreOptions{Selection: mirror.Selection{Exclude: []string{"*.log"}}})
		require.NoError(t, err)
		requireFile(t, m.FS(), "/0/f", "old")
		require.Equal(t, min(2*dirs, 5), logs, "tries")
	}
}

func TestRestoreThatCannotFlushNamesItsBackup(t *testing.T) {
	m, store := openMeddled(t)
	writeFiles(t, m.FS(), "/f", "old")
	takeSnapshot(t, m, "good")
	writeFiles(t, m.FS(), "/f", "new")
	store.afterSnapshot = func() { store.full.Store(true) }

	restored, err := m.Restore(t.Context(), "good", nil)
	store.full.Store(false)
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.ErrorContains(t, err, restored.Backup)
	requireFile(t, m.FS(), "/f", "old")
}
