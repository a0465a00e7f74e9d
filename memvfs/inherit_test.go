package memvfs_test

import (
	"fmt"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func templateOf(t *testing.T, fsys *memvfs.FS) (template any, nextIno uint64) {
	b, added := memvfs.NewBuilder(nil), make(map[uint64]bool)
	for _, e := range must(fsys.List("/", -1)) {
		if !added[e.Ino] {
			require.NoError(t, b.Add(e.Meta(), e.Content, e.Target))
		}
		added[e.Ino], nextIno = true, max(nextIno, e.Ino+1)
		if e.Path != "/" {
			require.NoError(t, b.Attach(e.Parent, path.Base(e.Path), e.Ino))
		}
	}
	require.NoError(t, b.Graft("/", 1))
	return plumbing.OfBuilder(b).Template(), nextIno
}

func inherit(t *testing.T, template any, nextIno uint64, opts *memvfs.Options) *memvfs.FS {
	b := memvfs.NewBuilder(opts)
	b.Reserve(nextIno)
	plumbing.OfBuilder(b).Inherit(template)
	require.NoError(t, b.Graft("/", 1))
	clone := b.Build()
	t.Cleanup(func() { require.NoError(t, clone.CheckInvariants()) })
	return clone
}

func cloneOf(t *testing.T, fsys *memvfs.FS) *memvfs.FS {
	template, nextIno := templateOf(t, fsys)
	return inherit(t, template, nextIno, nil)
}

// linkedTree has directories whose files each have a name in the next directory too.
func linkedTree(t *testing.T, dirs int) *memvfs.FS {
	fsys := newTree(t, nil)
	for i := range dirs {
		require.NoError(t, fsys.MkdirAll(fmt.Sprintf("/d%d/sub", i), 0o755))
		require.NoError(t, fsys.WriteFile(fmt.Sprintf("/d%d/sub/f", i), fmt.Append(nil, i), 0o644))
		require.NoError(t, fsys.WriteFile(fmt.Sprintf("/d%d/alone", i), nil, 0o644))
		if i > 0 {
			require.NoError(t, fsys.Link(fmt.Sprintf("/d%d/sub/f", i-1), fmt.Sprintf("/d%d/sub/link", i)))
		}
	}
	return fsys
}

func TestAChangeInACloneReachesNamesThatWereNeverLookedAt(t *testing.T) {
	original := linkedTree(t, 3)
	template, nextIno := templateOf(t, original)
	clone, other := inherit(t, template, nextIno, nil), inherit(t, template, nextIno, nil)
	require.NoError(t, clone.Rename("/d1", "/m"))
	commits := make(chan memvfs.Commit, 1)
	defer must(clone.Subscribe(func(c memvfs.Commit) { commits <- c }, nil)).Close()

	require.NoError(t, clone.AppendFile("/d0/sub/f", []byte("!"), 0))
	var paths []string
	for _, r := range (<-commits).Records {
		paths = append(paths, r.Path)
	}
	assert.ElementsMatch(t, []string{"/d0/sub/f", "/m/sub/link"}, paths)
	assert.Equal(t, "0!", string(must(clone.ReadFile("/m/sub/link"))))
	assert.Equal(t, must(fstesting.Dump(original)), must(fstesting.Dump(other)))
}

func TestACloneMakesOnlyTheNodesThatItTouches(t *testing.T) {
	cost := func(files int) float64 {
		fsys := linkedTree(t, 3)
		require.NoError(t, fsys.MkdirAll("/modules/package", 0o755))
		for i := range files {
			require.NoError(t, fsys.WriteFile(fmt.Sprint("/modules/package/", i), nil, 0o644))
		}
		template, nextIno := templateOf(t, fsys)
		return testing.AllocsPerRun(3, func() {
			clone := inherit(t, template, nextIno, nil)
			require.NoError(t, clone.WriteFile("/d1/sub/f", nil, 0))
			require.NoError(t, clone.WriteFile("/modules/package/1", nil, 0))
		})
	}
	assert.InDelta(t, cost(10), cost(1000), 20)
}

func TestReadersLoadACloneSideBySide(t *testing.T) {
	const dirs = 60
	clone := cloneOf(t, linkedTree(t, dirs))
	var group sync.WaitGroup
	for worker := range 6 {
		group.Go(func() {
			for i := range dirs {
				i = (i + worker*7) % dirs
				name := fmt.Sprintf("/d%d/sub/f", i)
				data, err := clone.ReadFile(name)
				assert.NoError(t, err)
				assert.Equal(t, fmt.Sprint(i), string(data))
				switch worker {
				case 0:
					assert.NoError(t, clone.Chmod(name, 0o600))
				case 2, 3:
					assert.NoError(t, must(clone.Open(fmt.Sprintf("/d%d/alone", i))).Close())
				case 1:
					assert.Len(t, must(clone.List("/", -1)), 5*dirs)
				}
			}
		})
	}
	group.Wait()
}
