package mirror_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sink"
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

func (s *meddler) CreateSnapshot(name string, at time.Time) (mirror.Snapshot, error) {
	if act := s.afterSnapshot; act != nil {
		s.afterSnapshot = nil
		defer act()
	}
	return s.Store.CreateSnapshot(name, at)
}

func (s *meddler) Write(b *sink.Batch) error {
	if s.full.Load() {
		return syscall.ENOSPC
	}
	return s.Store.Write(b)
}

// Whatever a writer does between the backup and the commit waits, and then acts on the restored tree.
func TestRestoreOverwritesNothingThatItsBackupLacks(t *testing.T) {
	for name, meddle := range map[string]func(*memvfs.FS, *memvfs.File) error{
		"write":    func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.WriteFile("/dir/new", nil, 0o600) },
		"chmod":    func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.Chmod("/dir", 0o700) },
		"rename":   func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.Rename("/dir", "/moved") },
		"remove":   func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.RemoveAll("/dir") },
		"unlink":   func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.Unlink("/edited") },
		"truncate": func(fsys *memvfs.FS, _ *memvfs.File) error { return fsys.Truncate("/edited", 1) },
		"handle":   func(_ *memvfs.FS, f *memvfs.File) error { return f.Truncate(1) },
	} {
		t.Run(name, func(t *testing.T) {
			m, store := openMeddled(t)
			fsys := m.FS()
			writeFiles(t, fsys, "/dir/f", "old", "/edited", "old")
			takeSnapshot(t, m, "good")
			writeFiles(t, fsys, "/edited", "new", "/junk", "")
			require.NoError(t, fsys.Remove("/dir/f"))
			file, err := fsys.OpenFile("/edited", os.O_WRONLY, 0)
			require.NoError(t, err)
			defer file.Close()
			meddled := make(chan error, 1)
			var replaced fstesting.Tree
			store.afterSnapshot = func() {
				go func() { meddled <- meddle(fsys, file) }()
				time.Sleep(20 * time.Millisecond)
				replaced = dumpTree(t, fsys) // reads go on
			}

			restored, err := m.Restore(t.Context(), "good", nil)
			require.NoError(t, err)
			require.NoError(t, <-meddled)
			require.Equal(t, replaced, dumpSnapshot(t, m, restored.Backup))
			left, err := m.Diff(t.Context(), "good", "", nil)
			require.NoError(t, err)
			require.NotEmpty(t, left, "the writer's change is lost")
			require.NotContains(t, describe(left), "added /junk")
		})
	}
}

func TestRestoreBesideABusyLogLosesNoLine(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	fsys := m.FS()
	writeFiles(t, fsys, "/log", "")
	takeSnapshot(t, m, "good")
	var want strings.Builder
	var stop atomic.Bool
	var writer sync.WaitGroup
	started := make(chan struct{})
	writer.Go(func() {
		for i := 0; !stop.Load(); i++ {
			line := fmt.Sprintln(i)
			assert.NoError(t, fsys.AppendFile("/log", []byte(line), 0))
			want.WriteString(line)
			if i == 0 {
				close(started)
			}
		}
	})
	<-started
	var got []byte
	for range 5 {
		restored, err := m.Restore(t.Context(), "good", nil)
		require.NoError(t, err)
		if restored.Backup == "" {
			continue
		}
		backup, err := m.OpenSnapshot(t.Context(), restored.Backup)
		require.NoError(t, err)
		replaced, err := backup.ReadFile("/log")
		require.NoError(t, errors.Join(err, backup.Close()))
		got = append(got, replaced...)
	}
	stop.Store(true)
	writer.Wait()
	rest, err := fsys.ReadFile("/log")
	require.NoError(t, err)
	require.NotEmpty(t, got)
	require.True(t, want.String() == string(got)+string(rest), "the backups and the log do not add up")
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
