package memvfs_test

import (
	"fmt"
	"io/fs"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestDeepPathsAreRefusedBeforeTheyFillMemory(t *testing.T) {
	fsys, deep := newTree(t, &memvfs.Options{Sink: new(recorder)}), strings.Repeat("/d", 2000)
	var changes []memvfs.Change
	for i := range 500 {
		changes = append(changes, memvfs.Change{Op: memvfs.PutFile, Path: fmt.Sprint(i, deep)})
	}
	err := fsys.Apply(set(changes...))
	require.ErrorIs(t, err, syscall.ENAMETOOLONG)
	require.ErrorContains(t, err, "512 bytes an entry")
	require.Zero(t, fsys.Usage().Entries)
	require.NoError(t, fsys.Apply(set(changes[:5]...)), "a few are fine")
}

func TestLinksAndMovesCannotMakePathsFillMemory(t *testing.T) {
	deep := strings.Repeat("/"+strings.Repeat("d", 250), 16)
	fsys := newTree(t, nil, deep+"/", "/wide/")
	for i := range 30_000 {
		require.NoError(t, fsys.WriteFile(fmt.Sprint("/wide/", i), nil, 0o644))
	}
	require.ErrorIs(t, fsys.Rename("/wide", deep+"/wide"), syscall.ENAMETOOLONG)
	var err error
	for i := 0; i < 30_000 && err == nil; i++ {
		err = fsys.Link("/wide/0", fmt.Sprint(deep, "/", i))
	}
	require.ErrorIs(t, err, syscall.ENAMETOOLONG)
	require.NoError(t, fsys.Rename("/wide", "/a longer name"), "ordinary paths still work")
	require.NoError(t, fsys.WriteFile("/f", nil, 0o644))
}

// On Windows, syscall.ENOTDIR itself matches fs.ErrNotExist.
func TestPortableNotADirectoryIsNotAMissingFile(t *testing.T) {
	fsys := newTree(t, nil, "/file")
	for _, err := range []error{failure(fsys.Stat("/file/x")), fsys.Rename("/file/x", "/y"), fsys.MkdirAll("/file/x/y", 0o755)} {
		require.ErrorIs(t, err, syscall.ENOTDIR)
		require.NotErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, "not a directory")
		var errno syscall.Errno
		require.ErrorAs(t, err, &errno)
		require.Equal(t, syscall.ENOTDIR, errno)
	}
}

func TestAPathThatIsGoneNoLongerStopsAMove(t *testing.T) {
	long := strings.Repeat("n", 250)
	deep := "/a" + strings.Repeat("/"+long, 16)
	fsys := newTree(t, nil, deep+"/")
	require.ErrorIs(t, fsys.Rename("/a", "/"+long), syscall.ENAMETOOLONG)
	require.NoError(t, fsys.Remove(deep))
	require.NoError(t, fsys.Rename("/a", "/"+long))
}

func TestMovingADirectoryCostsTheSameHoweverMuchIsBeneathIt(t *testing.T) {
	allocations := func(dirs int) float64 {
		fsys := newTree(t, nil)
		for i := range dirs {
			require.NoError(t, fsys.MkdirAll(fmt.Sprint("/top/", i, "/sub"), 0o755))
		}
		return testing.AllocsPerRun(10, func() {
			require.NoError(t, fsys.Rename("/top", "/moved"))
			require.NoError(t, failure(fsys.Stat("/moved/0/sub")))
			require.NoError(t, fsys.Rename("/moved", "/top"))
		})
	}
	require.Less(t, allocations(1000), 2*allocations(1))
}
