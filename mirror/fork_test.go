package mirror_test

import (
	"io/fs"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestFork(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{Roots: []string{"/work"}})
	writeFiles(t, m.FS(), "/work/f", "old", "/tmp/volatile", "x")
	require.NoError(t, m.FS().Link("/work/f", "/work/link"))
	takeSnapshot(t, m, "one")
	then := dumpTree(t, m.FS()).Under("/work")
	writeFiles(t, m.FS(), "/work/f", "new", "/work/big", string(noise(1, 400_000)))

	for snapshot, want := range map[string]fstesting.Tree{"one": then, "": dumpTree(t, m.FS()).Under("/work")} {
		path := storePath(t)
		require.NoError(t, m.Fork(t.Context(), path, &mirror.ForkOptions{At: snapshot}))
		require.ErrorIs(t, m.Fork(t.Context(), path, &mirror.ForkOptions{At: snapshot}), fs.ErrExist)
		fork := openSession(t, path, mirror.Options{MustExist: true})
		require.Equal(t, want, dumpTree(t, fork.FS()).Under("/work", "/tmp"))
		require.Equal(t, []string{"/work"}, fork.Roots())
		require.NotEqual(t, m.Info().ID, fork.Info().ID)
		require.False(t, fork.Created())
	}
	require.ErrorIs(t, m.Fork(t.Context(), m.Path(), nil), fs.ErrExist)

	require.NoError(t, m.Close())
	used, err := boltstore.Open(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	require.ErrorIs(t, openSession(t, storePath(t), mirror.Options{}).ForkStore(t.Context(), used, nil), fs.ErrExist)
}

func TestForkJoinsSmallPieces(t *testing.T) {
	const size = 3 * content.BlockSize
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/f", string(noise(1, size)))
	require.NoError(t, m.FS().Link("/f", "/link"))
	require.NoError(t, m.FS().Flush(t.Context()))
	f, err := m.FS().OpenFile("/f", os.O_WRONLY, 0)
	require.NoError(t, err)
	for off := int64(0); off < size+10_000; off += 1000 { // with holes at the end
		_, err = f.WriteAt([]byte("changed"), off)
		require.NoError(t, err)
	}
	require.NoError(t, f.Close())
	pieces := func(m *mirror.Mirror) int {
		e, err := m.FS().Lookup("/f")
		require.NoError(t, err)
		return len(slices.Collect(content.Rope(e.Content).Pieces(0, size)))
	}
	require.Greater(t, pieces(m), 300)

	path := storePath(t)
	var counted int64
	require.NoError(t, m.Fork(t.Context(), path, &mirror.ForkOptions{Progress: func(_, bytes int64) { counted = bytes }}))
	fork := openSession(t, path, mirror.Options{})
	require.Equal(t, dumpTree(t, m.FS()), dumpTree(t, fork.FS()))
	require.Equal(t, m.FS().Usage().Bytes, fork.FS().Usage().Bytes)
	require.Equal(t, m.FS().Usage().Bytes, counted, "a hard-linked file counts once")
	require.LessOrEqual(t, pieces(fork), 4)
}
