package memvfs_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestContentIsWrittenAsAFileIs(t *testing.T) {
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.AppendContent("/f", memvfs.NewContent([]byte("old")), 0o600))
	require.NoError(t, fsys.Link("/f", "/hard"))
	require.NoError(t, fsys.Symlink("f", "/soft"))
	require.NoError(t, fsys.WriteContent("/soft", memvfs.NewContent([]byte("new")), 0o644))

	commits := make(chan memvfs.Commit, 1)
	sub, err := fsys.Subscribe(func(c memvfs.Commit) { commits <- c }, nil)
	require.NoError(t, err)
	defer sub.Close()
	require.NoError(t, fsys.AppendContent("/f", memvfs.NewContent([]byte("er")), 0o644))
	offset, appended := (<-commits).Records[0].AppendOffset()
	require.True(t, appended)
	require.EqualValues(t, 3, offset)

	data, err := fsys.ReadFile("/hard")
	require.NoError(t, err)
	require.Equal(t, "newer", string(data))
	info, err := fsys.Stat("/f")
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode())

	largest := memvfs.Content{}.Resize(memvfs.MaxFileSize)
	require.ErrorIs(t, fsys.AppendContent("/f", largest, 0), syscall.EFBIG)
	require.ErrorIs(t, fsys.WriteContent("/f", largest.Resize(memvfs.MaxFileSize+1), 0), syscall.EFBIG)
	require.ErrorIs(t, fsys.WriteContent("/", memvfs.Content{}, 0), syscall.EISDIR)
	require.ErrorIs(t, fsys.WriteContent("/no/f", memvfs.Content{}, 0), syscall.ENOENT)
}
