//go:build !js

package boltstore

import (
	"bytes"
	"errors"
	"math"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/schema"
	"github.com/vfsmirror/vfsmirror/internal/storeerr"
	"github.com/vfsmirror/vfsmirror/sink"
)

// wreck is the rows that can still be found in a file, whatever is wrong with its pages. It
// implements schema.Reader.
type wreck [schema.Tables][]row

type row struct{ key, value []byte }

func (r row) faults() int {
	if schema.Intact(r.key, r.value) {
		return 0
	}
	return 1
}

// loadWreck checks every page, and lists its faults instead of stopping at the first.
func (db *database) loadWreck() error {
	return guarded(func() error {
		f := &pages{file: db.mapping}
		var valid int
		var err error
		if f.meta, valid, err = readMeta(f.file); err == nil {
			err = f.readBuckets()
		} else if found, ok := newestRoot(f.file); ok {
			f, err = found, storeerr.Damaged("both of its meta pages are lost")
		} else if errors.Is(err, sink.ErrDamaged) {
			f.pages = math.MaxInt64 / pageSize
		}
		if errors.Is(err, sink.ErrNotStore) {
			return err
		}

		w, c := new(wreck), newChecker(f)
		if c.fault(err); valid == 1 {
			c.fault(storeerr.Damaged("one of its two meta pages fails its checksum"))
		}
		c.leaf = func(p page) { w.add(p, false) }
		c.checkTree()
		c.checkRest()
		// Leaves under a lost branch are whole. Free ones are stale, so the freelist must be known.
		if free := newChecker(f); len(c.faults) > 0 && valid > 0 {
			if free.freePages(); len(free.faults) == 0 {
				w.addUnused(c)
			}
		}
		for t, rows := range w {
			slices.SortStableFunc(rows, func(a, b row) int {
				if order := bytes.Compare(a.key, b.key); order != 0 {
					return order
				}
				return a.faults() - b.faults() // damage can give a row another's key
			})
			w[t] = slices.CompactFunc(rows, func(a, b row) bool { return bytes.Equal(a.key, b.key) })
		}
		db.reader, db.faults = w, c.faults
		return nil
	})
}

// newestRoot finds the root page of the last transaction without the meta pages.
func newestRoot(file []byte) (newest *pages, ok bool) {
	for id := uint64(2); id < uint64(len(file))/pageSize; id++ {
		f := &pages{file: file, meta: meta{root: id, pages: uint64(len(file)) / pageSize}}
		if p, err := f.node(id, 0); err != nil || p.count() != len(bucketNames) || len(p) > pageSize {
			continue
		}
		_ = f.readBuckets() // it cannot match a transaction that is not known
		if f.txid = f.buckets[schema.Tree].sequence; f.readBuckets() == nil && (newest == nil || f.txid > newest.txid) {
			newest = f
		}
	}
	return newest, newest != nil
}

// add takes the rows of a leaf. An extent's checksum is left to whoever reads it, unless strict.
func (w *wreck) add(leaf page, strict bool) {
	for i := range leaf.count() {
		key, value := leaf.element(i)
		if table := schema.TableOf(key); key != nil && (!strict || schema.Intact(key, value)) {
			w[table] = append(w[table], row{key, value})
		}
	}
}

func (w *wreck) addUnused(c *checker) {
	for id := uint64(2); id < uint64(len(c.used)); id++ {
		if p, err := c.node(id, 0); !c.used[id] && !c.free[id] && err == nil && p.flags() == leafFlag {
			w.add(p, true)
			id += uint64(len(c.trim(id, p))/pageSize - 1) // file content can look like pages
		}
	}
}

func (w *wreck) find(t schema.Table, key []byte) (rest []row, found bool) {
	i, found := slices.BinarySearchFunc(w[t], key, func(r row, key []byte) int { return bytes.Compare(r.key, key) })
	return w[t][i:], found
}

// Get implements schema.Reader.
func (w *wreck) Get(t schema.Table, key []byte) ([]byte, error) {
	if rest, found := w.find(t, key); found {
		return rest[0].value, nil
	}
	return nil, nil
}

// Size implements schema.Reader.
func (w *wreck) Size(t schema.Table, key []byte) (int, error) { return length(w.Get(t, key)) }

// Scan implements schema.Reader.
func (w *wreck) Scan(t schema.Table, from []byte, visit func(key, value []byte) bool) error {
	rest, _ := w.find(t, from)
	for _, r := range rest {
		if !visit(r.key, r.value) {
			break
		}
	}
	return nil
}
