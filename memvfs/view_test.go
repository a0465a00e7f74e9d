package memvfs_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// grant allows reading under ro, and everything under rw.
func grant(ro, rw string) memvfs.Guard {
	return func(access memvfs.Access, path string) error {
		if memvfs.Within(path, rw) || access == memvfs.Read && memvfs.Within(path, ro) {
			return nil
		}
		return syscall.EACCES
	}
}

// changesTo tries each way to change the file at name.
func changesTo(fsys *memvfs.FS, name string) []error {
	return []error{
		fsys.WriteFile(name, nil, 0), fsys.AppendFile(name, []byte("x"), 0), fsys.Truncate(name, 1), fsys.Chmod(name, 0),
		fsys.Chtimes(name, time.Now(), time.Now()), fsys.Remove(name), fsys.RemoveAll(name), fsys.Rename(name, "/rw/n"),
		fsys.Rename("/rw/f", name), fsys.Link(name, "/rw/n"), fsys.Link("/rw/f", name+"2"), fsys.Symlink("x", name+"2"),
		fsys.Mkdir(name+"2", 0), fsys.MkdirAll(name+"2/x", 0), fsys.Apply(memvfs.ChangeSet{Root: name + "2"}),
		withFile(fsys, name, os.O_RDWR, nil), withFile(fsys, name, os.O_TRUNC, nil), withFile(fsys, name+"2", os.O_CREATE, nil),
		withFile(fsys, name, os.O_RDONLY, func(f *memvfs.File) error { return f.Chmod(0) }),
	}
}

func TestGuard(t *testing.T) {
	fsys := newTree(t, nil, "/ro/f", "/rw/f", "/rwx/f", "/hidden/f", "/rw/out -> /hidden", "/rw/ro -> ../ro")
	view := fsys.WithGuard(grant("/ro", "/rw"))
	before := dump(fsys)
	for _, name := range []string{"/ro/f", "/rw/ro/f", "/rwx/f", "/hidden/f", "/hidden/missing", "/rw/out/f", "/rw/../hidden/f"} {
		for _, err := range changesTo(view, name) {
			assertErrno(t, syscall.EACCES, err)
		}
	}
	for _, name := range []string{"/hidden/f", "/hidden/f/x", "/hidden/no/x", "/rw/out/f", "/rw/out/no", "/hidden/../rw/f", "/no/../rw/f"} {
		assertErrno(t, syscall.EACCES, failure(view.Stat(name)))
		assertErrno(t, syscall.EACCES, failure(view.ReadFile(name)))
		assertErrno(t, syscall.EACCES, failure(view.ReadDir(name)))
		assertErrno(t, syscall.EACCES, failure(view.Resolve(name)))
	}
	assertErrno(t, syscall.EACCES, view.RemoveAll("/rw"))
	assertErrno(t, syscall.EPERM, view.Seal())
	assertErrno(t, syscall.EACCES, view.WithGuard(grant("/", "/")).Remove("/ro/f"))
	assert.Equal(t, before, dump(fsys))

	assert.Equal(t, "/ro/f", text(view, "/rw/ro/f"))
	assert.NoError(t, view.MkdirAll("/rw/a/b", 0))
	assert.NoError(t, view.Remove("/rw/out"))
}

func TestGuardCoversWhatIsBeneath(t *testing.T) {
	fsys := newTree(t, nil, "/d/open", "/d/secret/f", "/d/file")
	view := fsys.WithGuard(func(access memvfs.Access, path string) error {
		if memvfs.Within(path, "/d/secret") || access == memvfs.Write && path == "/d/file" {
			return syscall.EACCES
		}
		return nil
	})
	assertErrno(t, syscall.EACCES, view.Rename("/d", "/e"))
	assertErrno(t, syscall.EACCES, view.RemoveAll("/d"))
	assertErrno(t, syscall.EACCES, view.Link("/d/file", "/writable"))
	assert.Equal(t, []string{"/d", "/d/file", "/d/open"}, paths(view, "/d"))
	assert.Equal(t, []string{"/d", "/d/file", "/d/open"}, paths(must(view.Freeze()).FS, "/d"))
}

func TestRandomOperationsStayInTheirGrant(t *testing.T) {
	for seed := range uint64(testenv.Size(10, 500)) {
		fsys := newTree(t, nil, "/a/", "/b/c/d", "/b/e", "/c")
		before := dump(fsys)
		runner := newRunner(t, fsys.WithGuard(grant("/", "/a")))
		for _, op := range fstesting.Generate(seed, 500, &fstesting.Options{Dirs: []string{"/", "/a", "/b"}}) {
			_, _ = runner.Do(op)
		}
		after := dump(fsys)
		require.NotEqual(t, before["/a"], after["/a"])
		require.Equal(t, before["/"], after["/"], "seed %d", seed)
		require.Equal(t, before.Under("/b", "/c"), after.Under("/b", "/c"), "seed %d", seed)
	}
}

func TestAlias(t *testing.T) {
	fsys := newTree(t, nil, "/tmp/f", "/real/tmp/f", "/tmpx", "/l -> /tmp/f", "/d/tmp/f")
	view := fsys.WithAlias("tmp", "/real/tmp")
	for _, name := range []string{"/tmp/f", "tmp/f", "//tmp/./f", "/d/../tmp/f", "/l"} {
		assert.Equal(t, "/real/tmp/f", text(view, name), name)
	}
	assert.Equal(t, "/tmpx", text(view, "/tmpx"))
	assert.Equal(t, "/d/tmp/f", text(view, "/d/tmp/f"))
	assert.Equal(t, "/real/tmp/a/b", must(view.Resolve("/tmp/a/b")))
	assert.Equal(t, "/tmp/f", text(fsys.WithAlias("tmp", "/tmp"), "/l"))
	assertErrno(t, syscall.ELOOP, failure(fsys.WithAlias("tmp", "/tmp/x").Stat("/tmp")))
}

func TestSeal(t *testing.T) {
	fsys := newTree(t, nil, "/rw/f", "/g")
	f := must(fsys.OpenFile("/g", os.O_RDWR, 0))
	require.NoError(t, fsys.Seal())
	for _, err := range append(changesTo(fsys, "/g"), writeAt(0, "x")(f), f.Truncate(0)) {
		assertErrno(t, syscall.EROFS, err)
	}
	assert.Equal(t, "/g", text(fsys, "/g"))
}

func TestFrozenCopyStandsStill(t *testing.T) {
	fsys := newTree(t, nil)
	runner := newRunner(t, fsys)
	copies := make(map[*memvfs.Frozen]fstesting.Tree)
	for i, op := range fstesting.Generate(1, 1000, nil) {
		_, _ = runner.Do(op)
		if i%100 == 0 {
			copies[must(fsys.Freeze())] = dump(fsys)
		}
	}
	for frozen, want := range copies {
		assert.Equal(t, want, dump(frozen.FS))
		assertErrno(t, syscall.EROFS, frozen.Mkdir("/new", 0))
		assert.NoError(t, frozen.Close())
	}
}

func TestListDepth(t *testing.T) {
	fsys := newTree(t, nil, "/d/e/f", "/l -> d")
	for depth, want := range map[int]int{0: 1, 1: 2, 2: 3, -1: 3} {
		assert.Len(t, must(fsys.List("/l/", depth)), want)
	}
	assert.Equal(t, []string{"/l"}, paths(fsys, "/l"))
}

func TestGuardThatDeniesInsideWhatItAllows(t *testing.T) {
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.MkdirAll("/work/secret", 0o755))
	require.NoError(t, fsys.MkdirAll("/work/new/hooks", 0o755))
	view := fsys.WithGuard(func(access memvfs.Access, path string) error {
		if memvfs.Within(path, "/work/secret") || access == memvfs.Write && memvfs.Within(path, "/work/.git/hooks") {
			return syscall.EPERM
		}
		return nil
	})
	entries, err := view.ReadDir("/work")
	require.NoError(t, err)
	require.Len(t, entries, 1)
	_, err = view.Stat("/work/secret/../new")
	require.ErrorIs(t, err, syscall.EPERM)
	require.ErrorIs(t, view.Rename("/work/new", "/work/.git"), syscall.EPERM, "it would bring hooks with it")

	require.NoError(t, fsys.Rename("/work/new", "/work/.git"))
	require.NoError(t, fsys.Seal())
	require.ErrorIs(t, view.Mkdir("/work/.git/hooks/x", 0o755), syscall.EPERM)
	require.ErrorIs(t, view.Mkdir("/work/x", 0o755), syscall.EROFS)
}
