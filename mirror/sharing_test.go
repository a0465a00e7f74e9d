package mirror_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

func closedSize(t *testing.T, m *mirror.Mirror) int64 {
	require.NoError(t, m.Close())
	_, size, err := mirror.Compact(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	return size
}

// install writes 2 MiB of files under dir, a few bytes at a time and with flushes in between.
func install(t *testing.T, fsys *memvfs.FS, dir string, step int) {
	require.NoError(t, fsys.MkdirAll(dir, 0o755))
	for i := range uint64(4) {
		for part := range slices.Chunk(noise(byte(i), 512<<10), step) {
			require.NoError(t, fsys.AppendFile(fmt.Sprint(dir, "/", i), part, 0o644))
		}
		require.NoError(t, fsys.Flush(t.Context()))
	}
}

func newClone(t *testing.T) (*mirror.Mirror, *repo.Repo) {
	r, err := repo.Open(t.Context(), t.TempDir(), nil)
	require.NoError(t, err)
	source := openSession(t, storePath(t), mirror.Options{})
	install(t, source.FS(), "/template", 50_000)
	_, err = source.Publish(t.Context(), r, "app", nil)
	require.NoError(t, err)
	clone, err := mirror.Clone(t.Context(), r, "app", storePath(t), &mirror.Options{After: new(timers).after})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, clone.Close()) })
	return clone, r
}

func TestBytesThatAreHeldAlreadyAreStoredOnce(t *testing.T) {
	quiet := mirror.Options{After: new(timers).after}
	m := openSession(t, storePath(t), quiet)
	install(t, m.FS(), "/first", 4096)
	install(t, m.FS(), "/second", 30_000)
	takeSnapshot(t, m, "installed")
	require.NoError(t, errors.Join(m.FS().RemoveAll("/first"), m.FS().RemoveAll("/second")))
	m = reopenSession(t, m, quiet)
	install(t, m.FS(), "/third", 1000)
	require.NoError(t, m.DeleteSnapshot(t.Context(), "installed"))
	m = reopenSession(t, m, quiet)
	requireFile(t, m.FS(), "/third/3", string(noise(3, 512<<10)))
	assert.Less(t, closedSize(t, m), int64(5<<20), "the files once, and the reserve")

	clone, _ := newClone(t)
	install(t, clone.FS(), "/again", 4096)
	assert.Less(t, closedSize(t, clone), int64(256<<10))
}

func TestBytesWithTheSameFingerprintAreKeptApart(t *testing.T) {
	seen := make(map[layer.Fingerprint]string)
	var a, b string
	for i := uint64(0); a == ""; i++ {
		b = string(fstesting.Noise(i, 16))
		a = seen[layer.FingerprintOf([]byte(b))]
		seen[layer.FingerprintOf([]byte(b))] = b
	}
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/a", a, "/b", b)
	m = reopenSession(t, m, mirror.Options{})
	writeFiles(t, m.FS(), "/a2", a, "/b2", b)
	m = reopenSession(t, m, mirror.Options{})
	for name, want := range map[string]string{"/a": a, "/b": b, "/a2": a, "/b2": b} {
		requireFile(t, m.FS(), name, want)
	}
}

func TestWritingADamagedFileAgainMendsIt(t *testing.T) {
	data := noise(1, 5000)
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/f", string(data))
	require.NoError(t, m.Close())
	damageBytes(t, m.Path(), data[:64])
	m = openSession(t, m.Path(), mirror.Options{})
	writeFiles(t, m.FS(), "/copy", string(data))
	takeSnapshot(t, m, "stored")
	require.NoError(t, errors.Join(m.DeleteSnapshot(t.Context(), "stored"), m.FS().Remove("/f")))
	requireFile(t, reopenSession(t, m, mirror.Options{}).FS(), "/copy", string(data))
}

func TestAForkOfACloneSharesItsTemplateOnlyIfAsked(t *testing.T) {
	clone, r := newClone(t)
	writeFiles(t, clone.FS(), "/own", "one")
	require.NoError(t, clone.FS().Remove("/template/0"))
	takeSnapshot(t, clone, "one")
	then := dumpTree(t, clone.FS())
	require.NoError(t, errors.Join(clone.FS().AppendFile("/template/1", []byte("tail"), 0), clone.FS().Rename("/template", "/moved")))
	now := dumpTree(t, clone.FS())

	whole := storePath(t)
	require.NoError(t, clone.Fork(t.Context(), whole, nil))
	var forks []string
	for at, want := range map[string]fstesting.Tree{"": now, "one": then} {
		path := storePath(t)
		var entries int64
		progress := func(soFar, _ int64) { entries = soFar }
		require.NoError(t, clone.Fork(t.Context(), path, &mirror.ForkOptions{At: at, Shared: true, Progress: progress}))
		assert.Equal(t, map[string]int64{"one": 2, "": 4}[at], entries)
		fork := openSession(t, path, mirror.Options{})
		assert.Equal(t, want, dumpTree(t, fork.FS()))
		assert.Less(t, fork.Info().StoreBytes, int64(256<<10))
		writeFiles(t, fork.FS(), "/new", "new")
		requireFile(t, reopenSession(t, fork, mirror.Options{ReadOnly: true}).FS(), "/own", "one")
		forks = append(forks, path)
	}
	require.ErrorIs(t, clone.Fork(t.Context(), forks[0], &mirror.ForkOptions{Shared: true}), fs.ErrExist)
	entry, err := r.Stat(t.Context(), "app")
	require.NoError(t, err)
	assert.EqualValues(t, 3, entry.Clones)

	alone := openSession(t, whole, mirror.Options{})
	assert.Equal(t, now, dumpTree(t, alone.FS()))
	assert.Empty(t, alone.Info().Repo)
	require.ErrorIs(t, alone.Fork(t.Context(), storePath(t), &mirror.ForkOptions{Shared: true}), syscall.EINVAL)
}

func TestADirectoryCarriesItsEntriesOnlyForThoseWhoListen(t *testing.T) {
	m := openSession(t, storePath(t), mirror.Options{})
	writeFiles(t, m.FS(), "/a/deep/f", "text")
	for _, watched := range []string{"/", "/b", "/b/deep", "/b/deep/f"} {
		paths := make(chan string, 10)
		subscription, err := m.FS().Subscribe(func(c memvfs.Commit) { paths <- c.Records[len(c.Records)-1].Path }, &memvfs.SubscribeOptions{Path: watched})
		require.NoError(t, err)
		require.NoError(t, m.FS().Rename("/a", "/b"))
		assert.Equal(t, "/b/deep/f", <-paths, watched)
		subscription.Close()
		require.NoError(t, m.FS().Rename("/b", "/a"))
	}
	requireFile(t, reopenSession(t, m, mirror.Options{}).FS(), "/a/deep/f", "text")
}
