package memvfs_test

import (
	"io/fs"
	"maps"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func set(changes ...memvfs.Change) memvfs.ChangeSet { return memvfs.ChangeSet{Changes: changes} }

func put(name, text string) memvfs.Change {
	return memvfs.Change{Op: memvfs.PutFile, Path: name, Content: contentOf(text)}
}

// everyOp changes a tree made of everyOpEntries in each way that a set can.
var (
	everyOpEntries = []string{"/old", "/one", "/two => /one", "/gone/sub/f", "/moved/sub/f", "/was-file"}
	everyOp        = []memvfs.Change{
		{Op: memvfs.PutDir, Path: "d", Meta: memvfs.NewMeta(0o700, time.Unix(1, 2))},
		put("d/made/f", "new"),
		put("old", "kept inode"),
		put("one", "new inode"),
		{Op: memvfs.PutSymlink, Path: "d/l", Target: "../old", Meta: memvfs.NewMeta(0, time.Unix(3, 4))},
		{Op: memvfs.PutLink, Path: "d/h", Target: "old"},
		{Op: memvfs.PutDir, Path: "was-file"},
		{Op: memvfs.SetMeta, Path: "two", Meta: memvfs.NewMeta(fs.ModeSetuid|0o500, time.Unix(5, 6))},
		{Op: memvfs.Move, Path: "d/moved", Target: "moved"},
		{Op: memvfs.Delete, Path: "gone"},
		{Op: memvfs.Delete, Path: "never/there"},
	}
)

func TestApplyIsOneCommit(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink}, everyOpEntries...)
	before := dump(fsys)
	sink.take()
	require.NoError(t, fsys.Apply(set(everyOp...)))
	assert.Len(t, sink.take(), 1)
	assert.Equal(t, []string{
		"/", "/d", "/d/h", "/d/l", "/d/made", "/d/made/f", "/d/moved", "/d/moved/sub", "/d/moved/sub/f", "/old", "/one", "/two", "/was-file",
	}, paths(fsys, "/"))

	after := dump(fsys)
	assert.Equal(t, "kept inode", text(fsys, "/d/l"))
	assert.Equal(t, before["/old"].Ino, after["/d/h"].Ino)
	assert.Equal(t, "/one", text(fsys, "/two"))
	assert.Zero(t, after["/old"].Mode, "mode 0 is a value")
	assert.Zero(t, after["/old"].Mtime, "time 0 is a value")
	assert.Equal(t, fs.ModeDir|0o755, after["/d/made"].Mode)
	assert.Equal(t, fs.ModeSetuid|0o500, after["/two"].Mode)
	assert.EqualValues(t, 1e9+2, after["/d"].Mtime)
	assert.EqualValues(t, 3e9+4, after["/d/l"].Mtime)

	require.NoError(t, fsys.Remove("/d/h"))
	assert.Greater(t, dump(fsys)["/d"].Mtime, after["/d"].Ctime, "the given mtime stands only through the set")
}

func TestApplyTakesEverythingBack(t *testing.T) {
	sink := &recorder{}
	fsys := newTree(t, &memvfs.Options{Sink: sink}, everyOpEntries...)
	open := must(fsys.Open("/gone/sub/f"))
	before, usage := dump(fsys), fsys.Usage()
	sink.take()
	for count := range len(everyOp) + 1 {
		failing := set(append(everyOp[:count:count], memvfs.Change{Op: memvfs.SetMeta, Path: "missing"})...)
		assert.Equal(t, &fs.PathError{Op: "apply", Path: "missing", Err: syscall.ENOENT}, fsys.Apply(failing))
		require.NoError(t, fsys.CheckInvariants())
		require.Equal(t, before, dump(fsys))
	}
	panicking := fsys.WithGuard(func(_ memvfs.Access, path string) error {
		if path == "/gone" {
			panic("in the guard")
		}
		return nil
	})
	assert.Panics(t, func() { _ = panicking.Apply(set(everyOp...)) })
	assert.Equal(t, before, dump(fsys))
	require.NoError(t, open.Close())
	assert.Equal(t, usage, fsys.Usage())
	assert.Empty(t, sink.take())
}

func TestApplyErrors(t *testing.T) {
	fsys := newTree(t, nil, "/d/f", "/f")
	for _, c := range []struct {
		want   syscall.Errno
		change memvfs.Change
	}{
		{syscall.EISDIR, put("d", "")},
		{syscall.ENOTDIR, put("f/x", "")},
		{syscall.EBUSY, put(".", "")},
		{syscall.EINVAL, put("a\x00", "")},
		{syscall.EINVAL, memvfs.Change{Path: "no operation"}},
		{syscall.EFBIG, memvfs.Change{Op: memvfs.PutFile, Path: "n", Content: contentOf("").Resize(memvfs.MaxFileSize + 1)}},
		{syscall.ENOENT, memvfs.Change{Op: memvfs.PutSymlink, Path: "n"}},
		{syscall.ENOENT, memvfs.Change{Op: memvfs.PutLink, Path: "n", Target: "missing"}},
		{syscall.EPERM, memvfs.Change{Op: memvfs.PutLink, Path: "n", Target: "d"}},
		{syscall.EINVAL, memvfs.Change{Op: memvfs.Move, Path: "d/x/y", Target: "d"}},
	} {
		assertErrno(t, c.want, fsys.Apply(set(c.change)))
	}
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{ReplaceDirs: true, Changes: []memvfs.Change{put("d", "file")}}))
	assert.Equal(t, []string{"/", "/d", "/f"}, paths(fsys, "/"))
}

func TestExpect(t *testing.T) {
	for name, meddle := range map[string]func(*memvfs.FS) error{
		"written": func(s *memvfs.FS) error { return s.AppendFile("/r/f", []byte("x"), 0) },
		"chmod":   func(s *memvfs.FS) error { return s.Chmod("/r/f", 0) },
		"removed": func(s *memvfs.FS) error { return s.Remove("/r/f") },
		"created": func(s *memvfs.FS) error { return s.MkdirAll("/r/d/free", 0) },
		"nothing": nil,
	} {
		fsys := newTree(t, nil, "/r/f")
		f := must(fsys.Lookup("/r/f"))
		changes := memvfs.ChangeSet{Root: "/r", Changes: []memvfs.Change{put("n", "")}, Expect: map[string]memvfs.Version{
			"f": {Ino: f.Ino, Ctime: f.Ctime}, "d/free": {},
		}}
		if meddle == nil {
			assert.NoError(t, fsys.Apply(changes))
			continue
		}
		require.NoError(t, meddle(fsys))
		assert.ErrorIs(t, fsys.Apply(changes), memvfs.ErrChanged, name)
		assert.NotContains(t, paths(fsys, "/"), "/r/n")
	}
}

func TestChangesCannotLeaveTheRoot(t *testing.T) {
	fsys := newTree(t, nil, "/secret", "/out/f", "/rx/", "/r/f", "/r/up -> ..", "/r/abs -> /out", "/r/sibling -> ../rx",
		"/r/dangling -> /out/new", "/r/detour -> missing/../../out")
	before := dump(fsys)
	for _, name := range []string{
		"..", "../secret", "a/../../secret", "/../secret", "up/secret", "up/r", "up/new/f", "abs/f", "abs/new/deep/f",
		"sibling/f", "dangling/f", "detour/f",
	} {
		for _, c := range []memvfs.Change{
			put(name, "x"),
			{Op: memvfs.PutSymlink, Path: name, Target: "x"},
			{Op: memvfs.PutLink, Path: name, Target: "f"},
			{Op: memvfs.PutLink, Path: "n", Target: name},
			{Op: memvfs.Move, Path: name, Target: "f"},
			{Op: memvfs.Move, Path: "n", Target: name},
			{Op: memvfs.Delete, Path: name},
			{Op: memvfs.PutDir, Path: name + "/../../n"},
		} {
			_ = fsys.Apply(memvfs.ChangeSet{Root: "/r", ReplaceDirs: true, Changes: []memvfs.Change{c}})
			require.Equal(t, before.Under("/secret", "/out", "/rx"), dump(fsys).Under("/secret", "/out", "/rx"), "%+v", c)
			require.Equal(t, before["/"], dump(fsys)["/"], "%+v", c)
		}
	}
	for _, name := range []string{"../secret", "abs/f", "abs/new/f", "dangling/f"} {
		assert.ErrorIs(t, fsys.Apply(memvfs.ChangeSet{Root: "/r", Changes: []memvfs.Change{put(name, "")}}), memvfs.ErrEscapes, name)
	}
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{Root: "/r", Changes: []memvfs.Change{put("abs", "not followed")}}))
	assert.Equal(t, "not followed", text(fsys, "/r/abs"))
}

func TestRandomSetsStayInTheirRoot(t *testing.T) {
	var applied int
	for seed := range uint64(testenv.Size(30, 2000)) {
		fsys := newTree(t, nil)
		runner := newRunner(t, fsys)
		for i, op := range fstesting.Generate(seed, 400, nil) {
			root, err := fsys.Lookup(op.Set.Root)
			if op.Kind != fstesting.Apply || err != nil {
				_, _ = runner.Do(op)
				continue
			}
			outside := func() map[string]memvfs.Inode {
				all := inodes(fsys)
				maps.DeleteFunc(all, func(path string, _ memvfs.Inode) bool { return memvfs.Within(path, root.Path) })
				return all
			}
			before := outside()
			if _, err := runner.Do(op); err == nil {
				applied++
			}
			require.True(t, maps.EqualFunc(before, outside(), func(a, b memvfs.Inode) bool {
				return a == b || a.Ino == b.Ino && a.Links > 1 && !a.Mode.IsDir() && a.Content == b.Content // a name of it is inside
			}), "seed %d, step %d: %v", seed, i, op)
		}
	}
	assert.Greater(t, applied, 100)
}

func TestMustExistMakesNoDirectory(t *testing.T) {
	fsys := newTree(t, nil, "/here/f")
	before := dump(fsys)
	for root, name := range map[string]string{"/gone": "f", "/here": "gone/f"} {
		err := fsys.Apply(memvfs.ChangeSet{Root: root, MustExist: true, Changes: []memvfs.Change{put(name, "x")}})
		require.ErrorIs(t, err, syscall.ENOENT, root)
		assert.Equal(t, before, dump(fsys))
	}
	require.NoError(t, fsys.Apply(memvfs.ChangeSet{Root: "/here", MustExist: true, Changes: []memvfs.Change{put("g", "x")}}))
	assert.Equal(t, "x", text(fsys, "/here/g"))
}
