package main

// The sides in this file do only the I/O that a row cannot avoid, or use bbolt with nothing around it.

import (
	"encoding/binary"
	"io"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
)

// bareOverwrite is the least that a durable write can cost: one block that exists, and fdatasync.
// Each of its steps makes one such write for each of parts.
func bareOverwrite(steps int, parts ...[]byte) func(*Round) {
	const blocks = 256
	return func(r *Round) {
		f, err := os.Create(filepath.Join(hostDisk(r).root, "blocks"))
		r.Check(err)
		defer f.Close()
		for range blocks {
			_, err = f.Write(document)
			r.Check(err)
		}
		r.Check(f.Sync())
		timeEach(r, 1, steps, func(_, step int) {
			for i, part := range parts {
				_, err := f.WriteAt(part, int64((step*len(parts)+i)%blocks*len(document)))
				r.Check(err)
				r.Check(hostFile{f}.Datasync())
			}
		})
	}
}

// oneFile returns all the bytes of Go's source, and an empty file for them.
func oneFile(r *Round) ([]byte, *os.File) {
	all := make([]byte, 0, sourceTree(r).bytes())
	for _, f := range sourceTree(r) {
		all = append(all, f.data...)
	}
	f, err := os.Create(filepath.Join(hostDisk(r).root, "all"))
	r.Check(err)
	r.Cleanup(func() { f.Close() })
	return all, f
}

func writeOneFile(r *Round) {
	all, f := oneFile(r)
	r.Time(func() {
		_, err := f.Write(all)
		r.Check(err)
		r.Check(f.Sync())
	})
}

// readOneFile reads into a new buffer for each source file, as the other sides must.
func readOneFile(r *Round) {
	all, f := oneFile(r)
	_, err := f.WriteAt(all, 0)
	r.Check(err)
	r.Check(f.Sync())
	r.Time(func() {
		for _, source := range sourceTree(r) {
			_, err := io.ReadFull(f, make([]byte, len(source.data)))
			r.Check(err)
		}
	})
}

var boltBucket = []byte("files")

func openBolt(r *Round, path string) *bbolt.DB {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{InitialMmapSize: 1 << 30, FreelistType: bbolt.FreelistMapType})
	r.Check(err)
	r.Cleanup(func() { r.Check(db.Close()) })
	return db
}

func newBolt(r *Round) *bbolt.DB { return openBolt(r, filepath.Join(hostDisk(r).root, "bolt.db")) }

// boltPut stores values in one transaction, under keys that count from first.
func boltPut(r *Round, db *bbolt.DB, first int, values ...[]byte) {
	r.Check(db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists(boltBucket)
		for i := 0; i < len(values) && err == nil; i++ {
			bucket.FillPercent = 1
			err = bucket.Put(binary.BigEndian.AppendUint64(nil, uint64(first+i)), values[i])
		}
		return err
	}))
}

func boltCount(r *Round, db *bbolt.DB) (keys int) {
	r.Check(db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket(boltBucket).ForEach(func(_, _ []byte) error { keys++; return nil })
	}))
	return keys
}

func (tree files) column(of func(sourceFile) []byte) (values [][]byte) {
	for _, f := range tree {
		values = append(values, of(f))
	}
	return values
}

func boltCommitPerAppend(r *Round) {
	db := newBolt(r)
	timeEach(r, 1, syncCount, func(_, i int) { boltPut(r, db, i, logLine(i)) })
	require.Equal(r, syncCount, boltCount(r, db))
}

func boltWriteTree(r *Round) {
	db, contents := newBolt(r), sourceTree(r).column(func(f sourceFile) []byte { return f.data })
	r.Time(func() { boltPut(r, db, 0, contents...) })
	require.Equal(r, len(contents), boltCount(r, db))
}

// boltScan opens a database with one small row for each entry of Go's source, and visits the rows.
func boltScan(r *Round) {
	db, names := newBolt(r), sourceTree(r).column(func(f sourceFile) []byte { return []byte(f.name) })
	boltPut(r, db, 0, names...)
	path, count := db.Path(), 0
	r.Check(db.Close())
	r.Time(func() { count = boltCount(r, openBolt(r, path)) })
	require.Equal(r, len(names), count)
}
