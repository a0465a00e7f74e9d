//go:build unix

package live

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestTheSocketIsPrivateWhateverTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0))
	m := open(t, nil)
	serve(t, m, nil)
	info, err := os.Lstat(socketPath(m.Path()))
	require.NoError(t, err)
	require.Equal(t, fs.ModeSocket|0o600, info.Mode())
}

func TestTheSocketBelongsToTheStoresOwner(t *testing.T) {
	testenv.Need(t, os.Geteuid() == 0, "root, to give files away")
	const owner, stranger = 1001, 1002
	m := open(t, nil)
	require.NoError(t, os.Chown(m.Path(), owner, -1))
	serve(t, m, nil)
	info, err := os.Lstat(socketPath(m.Path()))
	require.NoError(t, err)
	require.Equal(t, owner, ownerOf(info))

	require.NoError(t, os.Chown(socketPath(m.Path()), stranger, -1))
	_, err = Dial(t.Context(), m.Path())
	require.ErrorIs(t, err, fs.ErrPermission)
}

func TestReservingFollowsNoSymlink(t *testing.T) {
	other, socket := t.TempDir()+"/other", t.TempDir()+"/s"
	require.NoError(t, os.WriteFile(other, nil, 0o400))
	require.NoError(t, os.Symlink(other, socket))
	require.Error(t, reserveFor(open(t, nil).Path(), socket))
	info, err := os.Stat(other)
	require.NoError(t, err)
	require.EqualValues(t, 0o400, info.Mode())
}
