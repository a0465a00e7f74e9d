package logstore

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"
)

const maxRun = 256

// A table is rows in the order of their keys, cut into runs so that an insertion moves few.
//
// A general B-tree compares through a function, and in WebAssembly those calls cost more than all
// the rest of storing a row. Here nearly every comparison is of two numbers, in line.
type table struct {
	runs [][]slot // none is empty
}

type slot struct {
	rank uint64
	row  *row
}

// rankOf never falls as keys rise. It is a key's first byte and the number that follows it.
func rankOf(key []byte) uint64 {
	if len(key) < 9 {
		key = append(append(make([]byte, 0, 9), key...), make([]byte, 9-len(key))...)
	}
	return uint64(key[0])<<56 | min(binary.BigEndian.Uint64(key[1:]), 1<<56-1)
}

func (s *slot) before(rank uint64, key []byte) bool {
	return s.rank < rank || s.rank == rank && bytes.Compare(s.row.key, key) < 0
}

// seek returns the place of key, or else the place where it belongs. The table must have a row.
func (t *table) seek(rank uint64, key []byte) (run, at int, found bool) {
	for last := len(t.runs) - 1; run < last; {
		if mid := (run + last) >> 1; t.runs[mid][len(t.runs[mid])-1].before(rank, key) {
			run = mid + 1
		} else {
			last = mid
		}
	}
	slots := t.runs[run]
	for end := len(slots); at < end; {
		if mid := (at + end) >> 1; slots[mid].before(rank, key) {
			at = mid + 1
		} else {
			end = mid
		}
	}
	return run, at, at < len(slots) && slots[at].rank == rank && bytes.Equal(slots[at].row.key, key)
}

// get returns nil for a missing key.
func (t *table) get(key []byte) *row {
	if len(t.runs) > 0 {
		if run, at, found := t.seek(rankOf(key), key); found {
			return t.runs[run][at].row
		}
	}
	return nil
}

// put returns the row that r replaces, or nil.
func (t *table) put(r *row) (old *row) {
	s := slot{rankOf(r.key), r}
	if len(t.runs) == 0 {
		t.runs = [][]slot{{s}}
		return nil
	}
	run, at, found := t.seek(s.rank, r.key)
	slots := t.runs[run]
	if found {
		old, slots[at].row = slots[at].row, r
		return old
	}
	if len(slots) == maxRun {
		upper := append(make([]slot, 0, maxRun), slots[maxRun/2:]...)
		clear(slots[maxRun/2:])
		t.runs[run] = slots[:maxRun/2]
		t.runs = slices.Insert(t.runs, run+1, upper)
		return t.put(r)
	}
	slots = append(slots, slot{})
	copy(slots[at+1:], slots[at:])
	slots[at], t.runs[run] = s, slots
	return nil
}

// delete returns the row that had key, or nil.
func (t *table) delete(key []byte) (old *row) {
	if len(t.runs) == 0 {
		return nil
	}
	run, at, found := t.seek(rankOf(key), key)
	if !found {
		return nil
	}
	old = t.runs[run][at].row
	switch slots := slices.Delete(t.runs[run], at, at+1); {
	case len(slots) == 0:
		t.runs = slices.Delete(t.runs, run, run+1)
	case len(slots) < cap(slots)/4:
		t.runs[run] = slices.Clone(slots)
	default:
		t.runs[run] = slots
	}
	return old
}

// from yields the rows from a key on. The table must not change meanwhile.
func (t *table) from(key []byte) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		if len(t.runs) == 0 {
			return
		}
		run, at, _ := t.seek(rankOf(key), key)
		for _, slots := range t.runs[run:] {
			for _, s := range slots[at:] {
				if !yield(s.row) {
					return
				}
			}
			at = 0
		}
	}
}
