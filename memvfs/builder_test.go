package memvfs_test

import (
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func dirMeta(ino uint64) memvfs.Meta { return memvfs.Meta{Ino: ino, Mode: fs.ModeDir | 0o755} }

func TestBuilderIsExactAndSilent(t *testing.T) {
	sink := &recorder{}
	b := memvfs.NewBuilder(&memvfs.Options{Sink: sink, MaxBytes: 2})
	b.Reserve(100)
	for _, err := range []error{
		b.Add(memvfs.Meta{Ino: 7, MtimeMs: -1, MtimeSubNs: 5, Ctime: 9}, contentOf("over the cap"), ""),
		b.Add(memvfs.Meta{Ino: 8, Mode: fs.ModeSymlink | 0o777}, memvfs.Content{}, "f"),
		b.Add(dirMeta(5), memvfs.Content{}, ""),
		b.Attach(5, "f", 7), b.Attach(5, "g", 7), b.Attach(5, "l", 8),
		b.Graft("/home/me", 5),
		b.SetRoots([]string{"/home/me", "/new"}),
		b.Apply(set(put("home/me/f", "image"), put("home/me/sub/n", "image"), put("new/n", "image"), put("etc/n", "image"))),
	} {
		require.NoError(t, err)
	}
	assert.NoError(t, plumbing.OfBuilder(b).Check())
	fsys := fill(t, b.Build())
	assert.Empty(t, sink.take())

	tree := dump(fsys)
	assert.Equal(t, []string{"/", "/etc", "/etc/n", "/home", "/home/me", "/home/me/f", "/home/me/g", "/home/me/l", "/new", "/new/n"}, paths(fsys, "/"))
	assert.Equal(t, fstesting.Node{Ino: 5, Mode: fs.ModeDir | 0o755, Links: 2}, tree["/home/me"])
	assert.Equal(t, fstesting.Node{Ino: 7, Links: 2, Mtime: -1e6 + 5, Ctime: 9, Size: 12, Hash: tree["/home/me/g"].Hash}, tree["/home/me/f"])
	assert.Equal(t, "over the cap", text(fsys, "/home/me/l"))
	assert.GreaterOrEqual(t, tree["/new"].Ino, uint64(100))

	assertErrno(t, syscall.ENOSPC, fsys.AppendFile("/new/n", []byte("x"), 0))
	require.NoError(t, fsys.WriteFile("/home/me/f", []byte("smaller"), 0))
	assert.EqualValues(t, 1, sink.take()[0].Seq)
}

func TestBuilderRefusesNonsense(t *testing.T) {
	var none memvfs.Content
	b := memvfs.NewBuilder(nil)
	for _, err := range []error{
		b.Add(dirMeta(1), none, ""), b.Add(dirMeta(2), none, ""), b.Add(dirMeta(3), none, ""), b.Add(dirMeta(4), none, ""),
		b.Add(memvfs.Meta{Ino: 5}, none, ""), b.Add(memvfs.Meta{Ino: 6}, none, ""),
		b.Attach(1, "d", 2), b.Attach(2, "f", 5), b.Attach(3, "cycle", 4), b.Attach(4, "cycle", 3),
	} {
		require.NoError(t, err)
	}
	for i, err := range []error{
		b.Add(memvfs.Meta{}, none, ""), b.Add(memvfs.Meta{Ino: 5}, contentOf("again"), ""), b.Add(dirMeta(9), contentOf("x"), ""),
		b.Add(memvfs.Meta{Ino: 9, Mode: fs.ModeSymlink}, none, ""), b.Add(memvfs.Meta{Ino: 9, Mode: fs.ModeNamedPipe}, none, ""),
		b.Attach(1, "d", 6), b.Attach(1, "..", 6), b.Attach(1, "a/b", 6), b.Attach(1, "", 6), b.Attach(5, "x", 6),
		b.Attach(9, "x", 6), b.Attach(1, "x", 9), b.Attach(1, "again", 2), b.Attach(2, "top", 1),
		b.Graft("/", 2), b.Graft("/x", 1), b.Graft("/x", 5), b.Graft("x", 3), b.Graft("/x", 9),
	} {
		assert.Error(t, err, i)
	}
	require.NoError(t, b.Graft("/", 1))
	assert.EqualError(t, plumbing.OfBuilder(b).Check(), "inode 3 has no name")
	assert.Error(t, b.SetRoots([]string{"/d/f"}))
	assert.Error(t, b.SetRoots([]string{"/d/"}))
}

func withRoots(t *testing.T, b *memvfs.Builder, roots ...string) *memvfs.FS {
	require.NoError(t, b.SetRoots(roots))
	return fill(t, b.Build())
}

func TestRootsAreMountPoints(t *testing.T) {
	sink := &recorder{}
	fsys := fill(t, withRoots(t, memvfs.NewBuilder(&memvfs.Options{Sink: sink}), "/a/one", "/two"), "/a/one/f", "/a/v", "/e/")
	assert.Equal(t, "W+ /a/one/f; W+ /a/v volatile; mkdir /e volatile", summary(sink.take()...))
	for _, other := range []string{"/two/f", "/a/f"} {
		assertErrno(t, syscall.EXDEV, fsys.Rename("/a/one/f", other))
		assertErrno(t, syscall.EXDEV, fsys.Link("/a/one/f", other))
	}
	for _, busy := range []string{"/a", "/a/one", "/two"} {
		assertErrno(t, syscall.EBUSY, fsys.Remove(busy))
		assertErrno(t, syscall.EBUSY, fsys.RemoveAll(busy))
		assertErrno(t, syscall.EBUSY, fsys.Rename(busy, "/n"))
		assertErrno(t, syscall.EBUSY, fsys.Rename("/e", busy))
		assertErrno(t, syscall.EBUSY, fsys.Apply(memvfs.ChangeSet{ReplaceDirs: true, Changes: []memvfs.Change{put(busy, "")}}))
	}
	require.NoError(t, fsys.Chmod("/two", 0o700))
	require.NoError(t, fsys.Chmod("/a", 0o700))
	require.NoError(t, fsys.Apply(set(memvfs.Change{Op: memvfs.PutLink, Path: "two/copy", Target: "a/v"})))
	assert.Equal(t, "chmod /two; chmod /a volatile; W+ /two/copy", summary(sink.take()...))
	assert.Equal(t, "/a/v", text(fsys, "/two/copy"))
	assert.EqualValues(t, 1, dump(fsys)["/a/v"].Links)
}
