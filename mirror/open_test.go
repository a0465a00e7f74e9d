package mirror_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/host/homedir"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func filesBeside(t *testing.T, path string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func TestClosedSessionIsOnePrivateFile(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	require.True(t, m.Created())
	writeFiles(t, m.FS(), "/f", "text")
	require.NoError(t, m.FS().Flush(t.Context()))
	require.Equal(t, []string{"session.db", "session.db-lock", "session.db-wal"}, filesBeside(t, m.Path()))
	for _, file := range mirror.StoreFiles(m.Path())[:3] {
		info, err := os.Stat(file)
		require.NoError(t, err)
		require.Equal(t, fs.FileMode(0o600), info.Mode())
	}
	require.NoError(t, m.Close())
	require.Equal(t, []string{"session.db"}, filesBeside(t, m.Path()))
	require.ErrorIs(t, m.FS().WriteFile("/f", nil, 0o644), syscall.EROFS)

	before, err := os.ReadFile(m.Path())
	require.NoError(t, err)
	for _, readOnly := range []bool{true, false} {
		m = openSession(t, m.Path(), mirror.Options{ReadOnly: readOnly})
		require.False(t, m.Created())
		require.Empty(t, m.Info().Recovery)
		requireFile(t, m.FS(), "/f", "text")
		require.NoError(t, m.Close())
	}
	after, err := os.ReadFile(m.Path())
	require.NoError(t, err)
	require.True(t, bytes.Equal(before, after), "a session that changes nothing writes nothing")

	require.NoError(t, mirror.Remove(t.Context(), m.Path(), nil))
	require.Empty(t, filesBeside(t, m.Path()))
}

func TestWhatIsNoStoreIsRefusedAndLeftAlone(t *testing.T) {
	other := filepath.Join(t.TempDir(), "other.db")
	db, err := bbolt.Open(other, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucket([]byte("theirs"))
		return err
	}))
	require.NoError(t, db.Close())
	foreign, err := os.ReadFile(other)
	require.NoError(t, err)

	for name, data := range map[string][]byte{"empty": {}, "text": []byte("notes\n"), "large": noise(1, 100_000), "bbolt": foreign} {
		t.Run(name, func(t *testing.T) {
			path := storePath(t)
			require.NoError(t, os.WriteFile(path, data, 0o644))
			// Files of another program may have the names that ours would.
			theirs := []string{"-wal", "-new", "-lock"}
			if name == "bbolt" { // it takes our lock to tell that from ours
				theirs = theirs[:2]
			}
			for _, suffix := range theirs {
				require.NoError(t, os.WriteFile(path+suffix, []byte("theirs"), 0o644))
			}
			_, err := mirror.Open(t.Context(), path, nil)
			require.ErrorIs(t, err, mirror.ErrNotStore)
			_, err = mirror.Open(t.Context(), path, &mirror.Options{ReadOnly: true})
			require.ErrorIs(t, err, mirror.ErrNotStore)
			_, err = mirror.Verify(t.Context(), path, nil)
			require.ErrorIs(t, err, mirror.ErrNotStore)
			_, _, err = mirror.Compact(t.Context(), path, nil)
			require.ErrorIs(t, err, mirror.ErrNotStore)
			require.ErrorIs(t, mirror.Remove(t.Context(), path, nil), mirror.ErrNotStore)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			require.True(t, bytes.Equal(data, after))
			require.Len(t, filesBeside(t, path), 1+len(theirs))
		})
	}
	_, err = mirror.Open(t.Context(), t.TempDir(), nil)
	require.ErrorIs(t, err, mirror.ErrNotStore)
}

func TestMissingStore(t *testing.T) {
	path := storePath(t)
	for _, opts := range []mirror.Options{{MustExist: true}, {ReadOnly: true}} {
		_, err := mirror.Open(t.Context(), path, &opts)
		require.ErrorIs(t, err, fs.ErrNotExist)
	}
	_, err := mirror.Open(t.Context(), filepath.Join(path, "below"), nil)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = mirror.Open(t.Context(), path, &mirror.Options{Roots: []string{""}})
	require.ErrorIs(t, err, syscall.EINVAL)
	source := openSession(t, storePath(t), mirror.Options{})
	for _, beside := range mirror.StoreFiles(path)[1:] {
		_, err = mirror.Open(t.Context(), beside, nil)
		require.ErrorIs(t, err, syscall.EINVAL, beside)
		require.ErrorIs(t, source.Fork(t.Context(), beside, nil), syscall.EINVAL, beside)
	}
	require.ErrorIs(t, mirror.Remove(t.Context(), path, nil), fs.ErrNotExist)
	require.Empty(t, filesBeside(t, path))
}

// A journal with no store means that the store was moved or deleted without it.
func TestCreatingDoesNotReplayALeftoverJournal(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/f", "text")
	require.NoError(t, m.FS().Flush(t.Context()))
	path := copyAsKilled(t, m.Path())
	require.NoError(t, os.Remove(path))
	require.Len(t, dumpTree(t, openSession(t, path, mirror.Options{}).FS()), 1)
}

func TestOneWriterOrManyReaders(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	alias := storePath(t)
	require.NoError(t, os.Symlink(m.Path(), alias))
	for _, readOnly := range []bool{false, true} {
		_, err := mirror.Open(t.Context(), alias, &mirror.Options{ReadOnly: readOnly, LockWait: time.Millisecond})
		require.ErrorIs(t, err, mirror.ErrInUse)
		require.ErrorContains(t, err, fmt.Sprint("process ", os.Getpid()))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := mirror.Open(ctx, alias, &mirror.Options{LockWait: time.Hour})
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorIs(t, mirror.Remove(t.Context(), alias, &mirror.Options{LockWait: -1}), mirror.ErrInUse)
	ctx, cancel = context.WithTimeout(t.Context(), 1200*time.Millisecond) // past the default wait
	defer cancel()
	require.ErrorIs(t, mirror.Remove(ctx, alias, &mirror.Options{LockWait: time.Hour}), context.DeadlineExceeded)

	time.AfterFunc(20*time.Millisecond, func() { _ = m.Close() })
	first := openSession(t, alias, mirror.Options{ReadOnly: true, LockWait: time.Minute})
	second := openSession(t, alias, mirror.Options{ReadOnly: true})
	require.ErrorIs(t, second.FS().Mkdir("/d", 0o755), syscall.EROFS)
	_, err = mirror.Open(t.Context(), alias, &mirror.Options{LockWait: -1})
	require.ErrorIs(t, err, mirror.ErrInUse)
	require.Equal(t, []string{"session.db"}, filesBeside(t, first.Path()))
}

func TestLockIsNotWrittenThroughASymlink(t *testing.T) {
	path, victim := storePath(t), filepath.Join(t.TempDir(), "victim")
	require.NoError(t, os.WriteFile(victim, []byte("precious"), 0o644))
	require.NoError(t, os.Symlink(victim, path+"-lock"))
	_, err := mirror.Open(t.Context(), path, nil)
	require.ErrorIs(t, err, syscall.ELOOP)
	data, err := os.ReadFile(victim)
	require.NoError(t, err)
	require.Equal(t, "precious", string(data))
}

func imageOf(t *testing.T, pathsAndTexts ...string) *hydrate.Image {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for pair := range slices.Chunk(pathsAndTexts, 2) {
		require.NoError(t, w.WriteHeader(&tar.Header{Name: pair[0], Mode: 0o644, Size: int64(len(pair[1]))}))
		_, err := w.Write([]byte(pair[1]))
		require.NoError(t, err)
	}
	require.NoError(t, w.Close())
	image, err := hydrate.ReadTar(&archive)
	require.NoError(t, err)
	return image
}

func TestImagesFillEachRootOnce(t *testing.T) {
	v1 := imageOf(t, "app/main.js", "v1", "work/readme", "v1", "work/drop", "v1", "home/rc", "v1")
	v2 := imageOf(t, "app/main.js", "v2", "work/readme", "v2", "work/drop", "v2", "home/rc", "v2")
	options := func(image *hydrate.Image, roots ...string) mirror.Options {
		return mirror.Options{Roots: roots, Images: []*hydrate.Image{image}, Cache: memvfs.NewCache(0)}
	}
	m := openSession(t, storePath(t), options(v1, "/work"))
	require.NoError(t, m.FS().Remove("/work/drop"))
	require.NoError(t, m.FS().AppendFile("/app/main.js", []byte(" edited"), 0))
	require.ErrorIs(t, m.FS().Rename("/app/main.js", "/work/main.js"), syscall.EXDEV)
	require.ErrorIs(t, m.FS().RemoveAll("/work"), syscall.EBUSY)

	m = reopenSession(t, m, options(v2, "work/", "/home", "/home/inner"))
	require.Equal(t, []string{"/home", "/work"}, m.Roots())
	requireFile(t, m.FS(), "/app/main.js", "v2")
	requireFile(t, m.FS(), "/work/readme", "v1")
	require.NotContains(t, dumpTree(t, m.FS()), "/work/drop")

	require.NoError(t, m.Close())
	_, err := mirror.Open(t.Context(), m.Path(), &mirror.Options{Roots: []string{"/work"}})
	require.ErrorContains(t, err, `keeps "/home"`)

	m = openSession(t, m.Path(), options(v1))
	requireFile(t, m.FS(), "/app/main.js", "v1")
	requireFile(t, m.FS(), "/home/rc", "v2")

	m = reopenSession(t, m, options(v1, "/"))
	want := dumpTree(t, m.FS())
	require.Equal(t, want, dumpTree(t, reopenSession(t, m, options(v2)).FS()))
}

func TestInodeNumbersAreNotUsedAgain(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/old", "")
	old := dumpTree(t, m.FS())["/old"].Ino
	require.NoError(t, m.FS().Flush(t.Context()))
	require.NoError(t, m.FS().Remove("/old"))
	require.NoError(t, m.FS().Flush(t.Context()))
	killed := openSession(t, copyAsKilled(t, m.Path()), mirror.Options{})
	for _, m := range []*mirror.Mirror{killed, reopenSession(t, m, mirror.Options{})} {
		writeFiles(t, m.FS(), "/new", "")
		require.Greater(t, dumpTree(t, m.FS())["/new"].Ino, old)
	}
}

func TestContentIsReadOnFirstUse(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	log := noise(1, 1<<20)
	writeFiles(t, m.FS(), "/log", string(log), "/one", "1")

	cache := memvfs.NewCache(8 << 20)
	m = reopenSession(t, m, mirror.Options{Cache: cache})
	require.NoError(t, m.FS().AppendFile("/log", []byte("tail"), 0))
	require.NoError(t, m.FS().Flush(t.Context()))
	require.Less(t, cache.Used(), int64(1000), "neither opening nor appending loads the log")
	require.NoError(t, m.Close())
	require.Zero(t, cache.Used())
	_, err := m.FS().ReadFile("/log")
	require.ErrorIs(t, err, fs.ErrClosed)

	m = openSession(t, m.Path(), mirror.Options{Preload: true})
	entries, err := m.FS().List("/", -1)
	require.NoError(t, err)
	for _, e := range entries {
		for p := range content.Rope(e.Content).Pieces(0, e.Size()) {
			require.NotNil(t, p.Block.Resident(), e.Path)
		}
	}
	requireFile(t, m.FS(), "/log", string(log)+"tail")
}

func TestStoreOverACapStillOpens(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/a", "12345", "/b", "67890")
	m = reopenSession(t, m, mirror.Options{MaxBytes: 6, MaxEntries: 1})
	requireFile(t, m.FS(), "/b", "67890")
	require.ErrorIs(t, m.FS().AppendFile("/a", []byte("x"), 0), syscall.ENOSPC)
	require.ErrorIs(t, m.FS().Mkdir("/d", 0o755), syscall.ENOSPC)
	require.NoError(t, m.FS().Remove("/b"))
	require.NoError(t, m.FS().AppendFile("/a", []byte("x"), 0))
}

func TestSalvageMovesAPartlyDamagedFileAside(t *testing.T) {
	for _, root := range []string{"/", "/work"} {
		path, log := storePath(t), noise(1, 3*content.BlockSize)
		m, err := mirror.Open(t.Context(), path, &mirror.Options{Roots: []string{root}})
		require.NoError(t, err)
		writeFiles(t, m.FS(), "/work/log", string(log), "/work/fine", "fine")
		ino := dumpTree(t, m.FS())["/work/log"].Ino
		takeSnapshot(t, m, "one")
		require.NoError(t, m.Close())
		damageBytes(t, path, log[content.BlockSize:][:64])

		report, err := mirror.Verify(t.Context(), path, nil)
		require.ErrorIs(t, err, mirror.ErrDamaged)
		problem := "131072 of its 393216 bytes are damaged"
		require.Equal(t, []mirror.Damage{{Path: "/work/log", Problem: problem}, {Path: "/work/log", Problem: problem, Snapshot: "one"}}, report.Damage)

		salvaged, err := mirror.Salvage(t.Context(), path, path+"2", nil)
		require.NoError(t, err)
		require.Equal(t, report, salvaged)
		m = openSession(t, path+"2", mirror.Options{})
		requireFile(t, m.FS(), "/work/fine", "fine")
		require.NotContains(t, dumpTree(t, m.FS()), "/work/log")
		clear(log[content.BlockSize:][:content.BlockSize])
		requireFile(t, m.FS(), fmt.Sprintf("/lost+found/%d-log", ino), string(log))
		require.Contains(t, dumpSnapshot(t, m, "one"), "/work/fine")
	}
}

func TestANewStoreDoesNotInheritAHome(t *testing.T) {
	source := openSession(t, storePath(t), mirror.Options{})
	for name, create := range map[string]func(path string){
		"open": func(path string) { require.NoError(t, openSession(t, path, mirror.Options{}).Close()) },
		"fork": func(path string) { require.NoError(t, source.Fork(t.Context(), path, nil)) },
	} {
		path := storePath(t)
		cache := filepath.Join(path+homedir.Suffix, ".cache")
		require.NoError(t, os.MkdirAll(cache, 0o700))
		create(path)
		require.NoDirExists(t, cache, name)

		require.NoError(t, os.MkdirAll(cache, 0o700))
		require.NoError(t, openSession(t, path, mirror.Options{}).Close())
		require.DirExists(t, cache, "it lasts as long as its store")
		require.NoError(t, mirror.Remove(t.Context(), path, nil))
		require.Empty(t, filesBeside(t, path))
	}
}
