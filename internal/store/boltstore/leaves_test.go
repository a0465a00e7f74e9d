//go:build !js

package boltstore

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

const sampleExtents = 3000 // enough for two levels of branches

func sampleKey(id int) []byte { return binary.BigEndian.AppendUint64([]byte("x"), uint64(id)) }

func deleteExtents(ids ...int) func(schema.Writer) error {
	return func(w schema.Writer) (err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			err = w.Delete(schema.Extents, sampleKey(ids[i]))
		}
		return err
	}
}

func openSample(t *testing.T, path string) *database {
	s, err := Open(t.Context(), path, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s.db
}

// storeOfLeaves makes a store whose leaves take from one to a few pages, and deletes some extents.
func storeOfLeaves(t *testing.T, deleted ...int) string {
	path, random := filepath.Join(t.TempDir(), "store"), rand.New(rand.NewPCG(1, 2))
	db := openSample(t, path)
	require.NoError(t, db.Update(schema.Grow, func(w schema.Writer) (err error) {
		for id := 0; id < sampleExtents && err == nil; id++ {
			err = w.Put(schema.Extents, sampleKey(id), make([]byte, 1+random.IntN(1<<random.IntN(14))))
		}
		return err
	}))
	require.NoError(t, db.Update(schema.Free, deleteExtents(deleted...)))
	require.NoError(t, db.Close())
	return path
}

// leavesOf checks a whole file, and returns each leaf of extents by its page.
func leavesOf(t *testing.T, path string) (*pages, map[uint64]page) {
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	db, leaves := &database{mapping: file}, make(map[uint64]page)
	require.NoError(t, db.load())
	db.checker.leaf = func(id uint64, p page) { leaves[id] = p }
	require.NoError(t, db.checkForWriting((*checker).checkRest))
	f := db.reader.(*pages)
	delete(leaves, f.root) // the table of notes, which is so small that it lies there
	return f, leaves
}

func unreadLeaves(db *database) (ids []uint64) {
	for id, unread := range db.leaves.unread {
		if unread {
			ids = append(ids, uint64(id))
		}
	}
	return ids
}

// bbolt is the oracle for which leaves a transaction rewrites.
func TestNoLeafIsRewrittenUnread(t *testing.T) {
	for seed := range uint64(4) {
		path, random := storeOfLeaves(t), rand.New(rand.NewPCG(seed, 0))
		_, before := leavesOf(t, path)
		db := openSample(t, path)
		require.NoError(t, db.Update(schema.Grow, func(w schema.Writer) error { return w.Put(schema.Extents, sampleKey(sampleExtents), nil) }))
		require.Len(t, unreadLeaves(db), len(before)-2, "a write reads only the last leaves")
		for range 25 {
			var ids []int
			for range 3 {
				for id, end := random.IntN(sampleExtents), random.IntN(1<<random.IntN(9)); end >= 0; id, end = id+1, end-1 {
					if random.IntN(8) > 0 {
						ids = append(ids, id)
					}
				}
			}
			require.NoError(t, db.Update(schema.Free, deleteExtents(ids...)))
			_, now := leavesOf(t, path)
			for _, id := range unreadLeaves(db) {
				require.True(t, string(before[id]) == string(now[id]), "seed %d: page %d", seed, id)
			}
		}
		require.NotEmpty(t, unreadLeaves(db))
	}
}

func TestADamagedLeafStopsOnlyTheWritesThatComeNear(t *testing.T) {
	for name, harm := range map[string]func(page){
		"too long":    func(p page) { p[12]++ },
		"a branch":    func(p page) { p[8] = branchFlag },
		"a wrong key": func(p page) { key, _ := p.element(p.count() - 1); key[1]++ },
	} {
		path := storeOfLeaves(t)
		f, leaves := leavesOf(t, path)
		for _, p := range leaves {
			if key, _ := p.element(p.search(sampleKey(1500))); string(key) == string(sampleKey(1500)) {
				harm(p)
			}
		}
		require.NoError(t, os.WriteFile(path, f.file, 0o600))
		db := openSample(t, path)
		require.NoError(t, db.Update(schema.Free, deleteExtents(10)), name)
		for range 2 {
			require.ErrorIs(t, db.Update(schema.Free, deleteExtents(1500)), sink.ErrDamaged, name)
		}
		require.NoError(t, db.Update(schema.Free, deleteExtents(2900)), name)
		require.NoError(t, db.Close())
		_, _, err := Compact(t.Context(), path, nil)
		require.ErrorIs(t, err, sink.ErrDamaged, name)
	}
}

func TestAFreelistThatNamesAnyPageOfALeafIsRefused(t *testing.T) {
	path := storeOfLeaves(t, 100, 200)
	f, leaves := leavesOf(t, path)
	list, err := f.page(f.freelist)
	require.NoError(t, err)
	tried := 0
	for id, p := range leaves {
		for offset := 0; len(p) > 2*pageSize && offset < len(p)/pageSize; offset++ {
			native.PutUint64(list[pageHeader:], id+uint64(offset))
			db := &database{mapping: f.file}
			require.ErrorIs(t, errors.Join(db.load(), db.checkForWriting((*checker).checkOutline)), sink.ErrDamaged)
			tried++
		}
	}
	require.Greater(t, tried, 50)
}

// A lost write can leave rows of the tree, with checksums that hold, where content should be.
func TestASalvageTakesNoRowFromAnotherTablesLeaf(t *testing.T) {
	path, stale := storeOfLeaves(t), []byte("n an entry")
	db := openSample(t, path)
	require.NoError(t, db.Update(schema.Grow, func(w schema.Writer) error {
		return w.Put(schema.Extents, stale, binary.BigEndian.AppendUint32(nil, crc32.Checksum(stale, crc32.MakeTable(crc32.Castagnoli))))
	}))
	require.NoError(t, db.Close())
	f, _ := leavesOf(t, path)
	db = &database{mapping: f.file}
	require.NoError(t, db.loadDamaged())
	value, err := db.reader.Get(schema.Tree, stale)
	require.NoError(t, err)
	require.Nil(t, value)
}

func TestABranchInPlaceOfALeafIsNotFollowed(t *testing.T) {
	f, _ := leavesOf(t, storeOfLeaves(t))
	top, err := f.top(f.buckets[schema.Extents])
	require.NoError(t, err)
	branch, err := f.node(top.child(0), 1)
	require.NoError(t, err)
	// The first leaf becomes its parent, as that was when it led elsewhere for the same keys.
	leaf := page(f.file[branch.child(0)*pageSize:][:pageSize])
	copy(leaf[8:], branch[8:])
	native.PutUint64(leaf[pageHeader+8:], branch.child(1))

	_, err = f.Get(schema.Extents, sampleKey(0))
	require.ErrorIs(t, err, sink.ErrDamaged)
	require.ErrorIs(t, f.Scan(schema.Extents, nil, func(_, _ []byte) bool { return true }), sink.ErrDamaged)
}
