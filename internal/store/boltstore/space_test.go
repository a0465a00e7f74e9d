//go:build !js

package boltstore_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const mebibyte = 1 << 20

var quiet = slog.New(slog.DiscardHandler)

func openSession(t *testing.T, path string, opts mirror.Options) *mirror.Mirror {
	t.Helper()
	opts.Logger = quiet
	m, err := mirror.Open(t.Context(), path, &opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = m.Close() })
	return m
}

func dump(t *testing.T, m *mirror.Mirror) fstesting.Tree {
	t.Helper()
	tree, err := fstesting.Dump(m.FS())
	require.NoError(t, err)
	return tree
}

// requireStored closes a session, and checks that its store is sound and holds its tree.
func requireStored(t *testing.T, m *mirror.Mirror) {
	t.Helper()
	want := dump(t, m)
	require.NoError(t, m.Close())
	_, err := mirror.Verify(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	reader := openSession(t, m.Path(), mirror.Options{ReadOnly: true})
	require.Equal(t, want, dump(t, reader))
	require.NoError(t, reader.Close())
}

var noise = fstesting.Noise[int]

// install writes a tree like node_modules: mostly small files, a few large. It returns their bytes.
func install(t *testing.T, fsys *memvfs.FS, dir string, files, version int) (total int64) {
	random, data := rand.New(rand.NewPCG(uint64(version), 0)), noise(version, mebibyte)
	for i := range files {
		name := fmt.Sprintf("%s/package%d/lib%d/file%d.js", dir, i/40, i%3, i)
		size := random.IntN(4000)
		if i%100 == 0 {
			size = 300_000 + random.IntN(100_000)
		}
		require.NoError(t, fsys.MkdirAll(path.Dir(name), 0o755))
		require.NoError(t, fsys.WriteFile(name, data[random.IntN(len(data)-size):][:size], 0o644))
		total += int64(size)
	}
	return total
}

func TestTortureReinstallsPlateau(t *testing.T) {
	files := testenv.Size(400, 30_000)
	for _, flushBetween := range []bool{true, false} {
		m := openSession(t, filepath.Join(t.TempDir(), "store"), mirror.Options{})
		var sizes []int64
		var content int64
		for round := range 10 {
			content = install(t, m.FS(), "/node_modules", files, round)
			require.NoError(t, m.FS().AppendFile("/install.log", noise(round, 100), 0o644))
			require.NoError(t, m.FS().Flush(t.Context()))
			sizes = append(sizes, m.Info().StoreBytes/mebibyte)
			require.NoError(t, m.FS().RemoveAll("/node_modules"))
			if flushBetween {
				require.NoError(t, m.FS().Flush(t.Context()))
			}
		}
		requireStored(t, m)
		before, after, err := mirror.Compact(t.Context(), m.Path(), nil)
		require.NoError(t, err)
		t.Logf("%d files of %d MiB, removal flushed: %t; MiB after each round: %v; compacted to %d KiB",
			files, content/mebibyte, flushBetween, sizes, after>>10)

		require.Less(t, before, content*3/2+24*mebibyte) // a few transactions may land before the old tree is gone
		require.LessOrEqual(t, sizes[9], sizes[5]*21/20+4)
		require.Less(t, after, int64(mebibyte))
		requireStored(t, openSession(t, m.Path(), mirror.Options{}))
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only marks what pools hold
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestTortureSessionsShareACache(t *testing.T) {
	const fileSize, perSession = 2 * mebibyte, 128 << 10
	count := testenv.Size(12, 300)
	budget := int64(count) * fileSize / 10
	dir, cache, before := t.TempDir(), memvfs.NewCache(budget), liveHeap()

	sessions := make([]*mirror.Mirror, count)
	for i := range sessions {
		sessions[i] = openSession(t, filepath.Join(dir, fmt.Sprint(i)), mirror.Options{Cache: cache})
		require.NoError(t, sessions[i].FS().WriteFile("/data", noise(i, fileSize), 0o644))
		require.NoError(t, sessions[i].FS().Flush(t.Context()))
		require.NoError(t, sessions[i].FS().AppendFile("/log", noise(i, 100), 0o644))
		require.NoError(t, sessions[i].FS().Flush(t.Context()))
		require.LessOrEqual(t, cache.Used(), budget)
	}
	for i, m := range sessions {
		for range 2 { // content that is read twice is worth keeping
			data, err := m.FS().ReadFile("/data")
			require.NoError(t, err)
			require.True(t, bytes.Equal(noise(i, fileSize), data))
		}
		require.LessOrEqual(t, cache.Used(), budget)
	}
	heap := liveHeap() - before
	t.Logf("%d sessions with %d MiB of content and a budget of %d MiB take %d MiB of heap", count, count*fileSize/mebibyte, budget/mebibyte, heap/mebibyte)
	require.Greater(t, cache.Used(), budget/2)
	require.Less(t, heap, budget+int64(count)*perSession)

	for _, m := range sessions {
		require.NoError(t, m.Close())
	}
	require.Zero(t, cache.Used())
}

func TestWhatAPinKeptIsReusedOnceItIsGone(t *testing.T) {
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), nil)
	require.NoError(t, err)
	defer m.Close()
	fsys := m.FS()
	rewrite := func() int64 {
		for i := range 2000 {
			require.NoError(t, fsys.WriteFile(strconv.Itoa(i), make([]byte, 1000), 0o644))
		}
		require.NoError(t, fsys.Flush(t.Context()))
		return m.Info().StoreBytes
	}
	unpin := fsys.Pin()
	for range 5 {
		rewrite()
	}
	unpin()
	before := rewrite()
	for range 4 {
		require.LessOrEqual(t, rewrite(), before*11/10)
	}
}
