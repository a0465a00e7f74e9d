//go:build !js

package boltstore

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

const sampleRows = 60

// samplePages returns a file with a branch, leaves, an overflow, an inline bucket and free pages.
func samplePages(t testing.TB) []byte {
	path := filepath.Join(t.TempDir(), "store")
	s, err := Open(t.Context(), path, nil)
	require.NoError(t, err)
	require.NoError(t, s.db.Update(schema.Grow, putRows(sampleRows)))
	require.NoError(t, s.db.Update(schema.Grow, putRows(3)))
	require.NoError(t, s.Close())
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	m, _, err := readMeta(file)
	require.NoError(t, err)
	return file[:m.pages*pageSize]
}

func putRows(count int) func(schema.Writer) error {
	return func(w schema.Writer) error {
		err := w.Put(schema.Extents, []byte("x"), make([]byte, 5000))
		for i := 0; i < count && err == nil; i++ {
			err = w.Put(schema.Tree, fmt.Append(nil, "n", i), make([]byte, 100))
		}
		return err
	}
}

// FuzzPages takes patches of four bytes: a page, an offset in it, and a value. The meta pages keep
// checksums that hold. Our own reader must stay in bounds, and what it passes must be safe for bbolt.
func FuzzPages(f *testing.F) {
	sound := samplePages(f)
	f.Add([]byte{})
	for id := range byte(len(sound) / pageSize) {
		f.Add([]byte{id, 10, 0, 1, id, 24, 0, 3})
	}
	path := filepath.Join(f.TempDir(), "store")
	f.Fuzz(func(t *testing.T, patches []byte) {
		file := bytes.Clone(sound)
		for patch := range slices.Chunk(patches[:len(patches)/4*4], 4) {
			file[(int(patch[0])*pageSize+int(native.Uint16(patch[1:]))%pageSize)%len(file)] = patch[3]
		}
		for _, m := range [][]byte{file[pageHeader:], file[pageSize+pageHeader:]} {
			sum := fnv.New64a()
			_, _ = sum.Write(m[:metaSize-8])
			native.PutUint64(m[metaSize-8:], sum.Sum64())
		}
		noPanic := func(err error) bool {
			t.Helper()
			require.NotContains(t, fmt.Sprint(err), "reading it failed")
			return err == nil
		}
		readAll := func(r schema.Reader) error {
			for table := range schema.Tables {
				_ = r.Scan(table, nil, func(key, _ []byte) bool {
					_, err := r.Get(table, key)
					return err == nil
				})
			}
			return nil
		}
		if db := (&database{mapping: file}); noPanic(db.loadDamaged()) {
			noPanic(errors.Join(db.faults...))
			noPanic(db.View(readAll))
		}
		db := &database{mapping: file}
		if !noPanic(db.load()) || !noPanic(db.View(readAll)) || !noPanic(db.checkForWriting((*checker).checkOutline)) {
			require.NotEmpty(t, patches, "a sound file is refused")
			return
		}

		require.NoError(t, os.WriteFile(path, file, 0o600))
		s, err := Open(t.Context(), path, Hooked(func(call, _ string, do func() error) error {
			if call != "commit" { // nothing here needs to be durable
				return nil
			}
			return do()
		}, 0))
		require.NoError(t, err)
		defer s.Close()
		require.NoError(t, s.db.Update(schema.Grow, putRows(70)))
		require.NoError(t, s.db.View(readAll))
	})
}
