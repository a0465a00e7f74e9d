//go:build !js

package boltstore

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/sink"
)

// remains are the rows that can still be found in a file, whatever is wrong with its pages. It
// implements schema.Reader.
type remains [schema.Tables][]row

type row struct {
	key, value []byte
	origin     origin
}

// origin is how a row was found. Of two rows with one key, the lower origin wins.
type origin uint8

const (
	sure      origin = iota // in a leaf that a branch leads to
	disputed                // the same, but the leaf is listed as free
	unreached               // in a leaf that no branch of its table leads to, and that is not listed as free
)

// loadDamaged checks every page, and lists its faults instead of stopping at the first.
func (db *database) loadDamaged() error {
	return guarded(func() error {
		f := &pages{file: db.mapping}
		var valid int
		var err error
		f.meta, valid, err = readMeta(f.file)
		if err == nil {
			err = f.readBuckets()
		} else if found, ok := newestRoot(f.file); ok {
			f, err = found, sink.Damaged("both of its meta pages are lost")
		} else if errors.Is(err, sink.ErrDamaged) {
			f.pages = math.MaxInt64 / pageSize
		}
		if errors.Is(err, sink.ErrNotStore) {
			return err
		}

		w, c := new(remains), newChecker(f)
		c.fault(err)
		if valid == 1 {
			c.fault(sink.Damaged("one of its two meta pages fails its checksum"))
		}
		c.leaf = func(id uint64, p page) {
			if id < uint64(len(c.free)) && c.free[id] {
				w.add(p, disputed, c.table)
			} else {
				w.add(p, sure, c.table)
			}
		}
		c.checkTree()
		c.checkRest()
		// Leaves under a lost branch are whole. Free ones are stale, so the freelist must be known.
		if free := newChecker(f); len(c.faults) > 0 && valid > 0 {
			free.try(free.freePages)
			if len(free.faults) == 0 {
				w.addUnreached(c)
			}
		}
		for t := range schema.Tables {
			w.settle(t)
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
		f.txid = f.buckets[schema.Tree].sequence
		if f.readBuckets() == nil && (newest == nil || f.txid > newest.txid) {
			newest = f
		}
	}
	return newest, newest != nil
}

// add takes the rows of a leaf that was found in a table. Their checksums are left to whoever reads
// them, if a branch leads there.
func (w *remains) add(leaf page, found origin, in schema.Table) {
	for i := range leaf.count() {
		key, value := leaf.element(i)
		table, from := schema.TableOf(key), found
		if table != in && from == sure { // it may be what the page held in an earlier use
			from = unreached
		}
		if table != schema.Extents {
			value = bytes.Clone(value) // a read error must cost this leaf, not a whole scan
		}
		if key != nil && (from != unreached || schema.Intact(key, value)) {
			w[table] = append(w[table], row{key, value, from})
		}
	}
}

func (w *remains) addUnreached(c *checker) {
	for id := uint64(2); id < uint64(len(c.used)); id++ {
		if c.used[id] || c.free[id] {
			continue
		}
		c.try(func() {
			if p, err := c.node(id, 0); err == nil && p.flags() == leafFlag {
				w.add(p, unreached, schema.Tables)
				id += uint64(len(c.trim(id, p))/pageSize - 1) // file content can look like pages
			}
		})
	}
}

// settle leaves a table one row for each key, in order. Where the branches and the freelist
// disagree, one of them leads to rows that are out of date, and the header's sum tells which.
func (w *remains) settle(t schema.Table) {
	all := w[t]
	slices.SortStableFunc(all, func(a, b row) int { return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(a.origin, b.origin)) })
	has := func(from origin) bool { return slices.ContainsFunc(all, func(r row) bool { return r.origin == from }) }
	if t == schema.Extents || !has(disputed) && !has(unreached) { // an extent has only one version
		w[t] = firstOfEach(all)
		return
	}
	w[t] = firstOfEach(all, unreached)
	byBranches := w[t]
	branchSerial, branchesRight := schema.Whole(w, t)
	w[t] = firstOfEach(all, disputed)
	switch serial, freelistRight := schema.Whole(w, t); {
	case branchesRight && (!freelistRight || branchSerial >= serial):
		w[t] = byBranches
	case !freelistRight && has(disputed): // there is more damage, so neither can be trusted
		w[t] = firstOfEach(all, disputed, unreached)
	}
}

// firstOfEach returns the best row for each key, but none of the given origins.
func firstOfEach(sorted []row, without ...origin) (rows []row) {
	for _, r := range sorted {
		switch last := len(rows) - 1; {
		case slices.Contains(without, r.origin):
		case last < 0 || !bytes.Equal(rows[last].key, r.key):
			rows = append(rows, r)
		case !schema.Intact(rows[last].key, rows[last].value): // damage can give a row another's key
			rows[last] = r
		}
	}
	return rows
}

func (w *remains) find(t schema.Table, key []byte) (rest []row, found bool) {
	i, found := slices.BinarySearchFunc(w[t], key, func(r row, key []byte) int { return bytes.Compare(r.key, key) })
	return w[t][i:], found
}

// Get implements schema.Reader.
func (w *remains) Get(t schema.Table, key []byte) ([]byte, error) {
	if rest, found := w.find(t, key); found {
		return rest[0].value, nil
	}
	return nil, nil
}

// Size implements schema.Reader.
func (w *remains) Size(t schema.Table, key []byte) (int, error) { return length(w.Get(t, key)) }

// Scan implements schema.Reader.
func (w *remains) Scan(t schema.Table, from []byte, visit func(key, value []byte) bool) error {
	rest, _ := w.find(t, from)
	for _, r := range rest {
		if !visit(r.key, r.value) {
			break
		}
	}
	return nil
}
