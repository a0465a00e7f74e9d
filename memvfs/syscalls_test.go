package memvfs_test

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestCallsBeyondPackageOS(t *testing.T) {
	fsys := newTree(t, nil, "/a/f", "/b/g", "/a/sub/", "/a/l -> sub")
	a, b := must(must(plumbing.Of(fsys).OpenEntry("/a")).At()), must(must(plumbing.Of(fsys).OpenEntry("/b")).At())
	link, stranger := must(plumbing.Of(a).OpenEntry("l")), memvfs.New(nil)
	defer link.Close()
	assert.Equal(t, "sub", link.Inode().Target)
	for i, c := range []struct{ err, want error }{
		{a.Unlink("sub"), syscall.EISDIR},
		{a.Rmdir("l"), syscall.ENOTDIR},
		{a.Rmdir("missing"), syscall.ENOENT},
		{a.RenameAt("f", b, "g", false), syscall.EEXIST},
		{a.RenameAt("f", stranger, "g", true), syscall.EXDEV},
		{plumbing.Of(stranger).LinkFile(link, "l"), syscall.EXDEV},
		{a.RenameAt("f", b, "g", true), nil},
		{plumbing.Of(b).LinkFile(link, "g"), syscall.EEXIST},
		{plumbing.Of(b).LinkFile(link, "l"), nil},
		{a.Unlink("l"), nil},
		{b.Unlink("l"), nil},
		{plumbing.Of(b).LinkFile(link, "l"), syscall.ENOENT},
		{a.Rmdir("sub"), nil},
	} {
		assert.ErrorIs(t, c.err, c.want, "case %d", i)
	}
	assert.Equal(t, "/a/f", text(fsys, "/b/g"))
	assert.Empty(t, must(a.ReadDir(".")))
}

func TestOpenWriterNeedsOneWritableName(t *testing.T) {
	fsys := newTree(t, nil, "/ro/f", "/rw/")
	view := fsys.WithGuard(func(access memvfs.Access, path string) error {
		if access == memvfs.Write && !memvfs.Within(path, "/rw") {
			return syscall.EACCES
		}
		return nil
	})
	assert.Equal(t, []bool{false, true}, []bool{plumbing.Of(fsys).Restricted(), plumbing.Of(view).Restricted()})
	f := must(plumbing.Of(view).OpenEntry("/ro/f"))
	defer f.Close()
	_, err := plumbing.OpenWriter(f, 0)
	require.ErrorIs(t, err, fs.ErrPermission)
	require.ErrorIs(t, f.Extend(100), syscall.EBADF)
	require.ErrorIs(t, plumbing.Of(view).LinkFile(f, "/rw/f"), fs.ErrPermission)
	require.ErrorIs(t, view.RenameAt("/ro/f", fsys, "/rw/f", true), fs.ErrPermission)

	require.NoError(t, fsys.Link("/ro/f", "/rw/f"))
	w := must(plumbing.OpenWriter(f, os.O_APPEND))
	defer w.Close()
	require.NoError(t, w.Extend(1))
	require.NoError(t, w.Extend(6))
	must(w.WriteString("end"))
	assert.Equal(t, "/ro/f\x00end", text(fsys, "/ro/f"))
}
