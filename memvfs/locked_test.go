package memvfs_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestUpdateAndBacklog(t *testing.T) {
	fsys := memvfs.New(nil)
	require.NoError(t, fsys.MkdirAll("/a/b", 0o755))
	require.NoError(t, fsys.Symlink("a", "/link"))
	backlog := plumbing.Of(fsys).Backlog("/a")
	defer backlog.Close()
	take := func() (records []string) {
		plumbing.Of(fsys).Inspect(func(tree plumbing.Locked) {
			for _, c := range tree.Take(backlog) {
				for _, r := range c.Records {
					records = append(records, fmt.Sprint(r.Kind, " ", r.Path, " ", r.Mtime, " ", r.ParentMtime))
				}
			}
		})
		return records
	}
	update := func(c memvfs.Change, mtime int64) error {
		return plumbing.Of(fsys).Update(func(tree plumbing.Locked) plumbing.Plan {
			require.Zero(t, tree.Lookup("/link/b").Ino)
			return plumbing.Plan{Changes: []memvfs.Change{c}, DirTimes: map[string]int64{"/a": mtime, "/a/b": mtime}}
		}, func(tree plumbing.Locked) { require.Len(t, tree.List("/a", -1), 3) })
	}

	require.NoError(t, update(memvfs.Change{Op: memvfs.PutFile, Path: "/a/f"}, 7))
	require.Equal(t, []string{"write /a/f 0 7", "chmod /a/b 7 0"}, take())

	require.ErrorIs(t, update(memvfs.Change{Op: memvfs.PutFile, Path: "/a/f/g"}, 8), syscall.ENOTDIR)
	require.Empty(t, take())
	dir, err := fsys.Lookup("/a")
	require.NoError(t, err)
	require.EqualValues(t, 7, dir.Mtime)
}
