package mirror_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// Each sequence runs on a session and on a tree with no store. The session has a cache too small
// to hide a lost extent, and is flushed, killed and reopened along the way.
func TestStoreEqualsTree(t *testing.T) {
	for seed := range uint64(testenv.Size(12, 400)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			roots, dirs := []string{"/"}, []string{"/"}
			if seed%3 == 2 {
				roots, dirs = []string{"/data/one", "/two"}, []string{"/", "/data/one", "/two"}
			}
			options := func() mirror.Options {
				return mirror.Options{Roots: roots, Cache: memvfs.NewCache(int64(seed%2) << 18)}
			}
			m := openSession(t, storePath(t), options())

			for round := range uint64(3) {
				plain := plainCopy(t, m, roots)
				runner, reference := fstesting.NewRunner(m.FS()), fstesting.NewRunner(plain)
				for i, op := range fstesting.Generate(seed*10+round, 400, &fstesting.Options{Dirs: dirs}) {
					got, err := runner.Do(op)
					want, wantErr := reference.Do(op)
					require.Equal(t, fmt.Sprint(wantErr), fmt.Sprint(err), "step %d: %v", i, op)
					require.Equal(t, want, got, "step %d: %v", i, op)
					if random.IntN(1+int(seed%4)*8) == 0 {
						require.NoError(t, m.FS().Flush(t.Context()))
					}
				}
				require.NoError(t, m.FS().Flush(t.Context()))
				want := dumpTree(t, m.FS()).Under(roots...)

				killed := copyAsKilled(t, m.Path())
				reader := openSession(t, killed, mirror.Options{ReadOnly: true})
				require.Equal(t, want, dumpTree(t, reader.FS()).Under(roots...))
				require.NoError(t, reader.Close())

				runner.Close()
				m = reopenSession(t, m, options())
				if random.IntN(2) == 0 {
					require.Equal(t, want, dumpTree(t, m.FS()).Under(roots...))
					m = openSession(t, killed, options())
				}
				require.Equal(t, want, dumpTree(t, m.FS()).Under(roots...))
			}
		})
	}
}

// plainCopy returns a tree with the session's entries and roots, all in memory.
func plainCopy(t *testing.T, m *mirror.Mirror, roots []string) *memvfs.FS {
	entries, err := m.FS().List("/", -1)
	require.NoError(t, err)
	b := memvfs.NewBuilder(nil)
	require.NoError(t, b.SetRoots(roots))
	var set memvfs.ChangeSet
	first := make(map[uint64]string)
	for _, e := range entries {
		change := memvfs.Change{Op: memvfs.PutFile, Path: e.Path, Meta: e.Meta(), Content: e.Content, Target: e.Target}
		switch {
		case first[e.Ino] != "":
			change.Op, change.Target = memvfs.PutLink, first[e.Ino]
		case e.Mode.IsDir():
			change.Op = memvfs.PutDir
		case e.Target != "":
			change.Op = memvfs.PutSymlink
		}
		first[e.Ino] = e.Path
		set.Changes = append(set.Changes, change)
	}
	require.NoError(t, b.Apply(set))
	return b.Build()
}
