//go:build !js

package boltstore

import (
	"os"
	"slices"
	"sync"
	"unsafe"

	"go.etcd.io/bbolt"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// committed returns the state that tx began on, in bbolt's mapping. It lasts until tx ends or commits.
func committed(tx *bbolt.Tx) (*pages, error) {
	f := &pages{
		file: unsafe.Slice((*byte)(unsafe.Add(nil, tx.DB().Info().Data)), tx.Size()),
		meta: meta{root: uint64(tx.Cursor().Bucket().Root()), pages: uint64(tx.Size() / pageSize), txid: uint64(tx.ID())},
	}
	if tx.Writable() {
		f.txid--
	}
	return f, f.readBuckets()
}

// boltReader reads a file that bbolt has. It implements schema.Reader.
type boltReader struct {
	*pages
	source   *os.File
	borrowed []*[]byte
}

var readBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *boltReader) Get(table schema.Table, key []byte) ([]byte, error) {
	value, err := r.pages.Get(table, key)
	if len(value) <= 2*pageSize {
		return value, err
	}
	// bbolt turns read-ahead off, so its mapping would fetch a cold value one page at a time.
	buf := readBuffers.Get().(*[]byte)
	r.borrowed = append(r.borrowed, buf)
	*buf = slices.Grow((*buf)[:0], len(value))[:len(value)]
	_, err = r.source.ReadAt(*buf, int64(uintptr(unsafe.Pointer(&value[0]))-uintptr(unsafe.Pointer(&r.file[0]))))
	return *buf, err
}

func (r *boltReader) release() {
	for _, buf := range r.borrowed {
		readBuffers.Put(buf)
	}
}
