package schema

import (
	"bytes"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A section is the rows that the header keeps one sum of. That sum shows a missing or stale row to
// whoever reads the whole section.
type section uint8

const (
	treeRows   section = iota
	noteRows           // notes, and the catalog of snapshots
	undoRows           // what the newest snapshot had where the tree has changed
	unsentRows         // the same for the last push
	chunkRows          // where a repository has the extents
	sections           // their number, and the section of rows that have no sum
)

// sectionSpans has the first and the last byte that a section's keys start with.
var sectionSpans = [sections]struct {
	first, last byte
	what        string
}{
	treeRows:   {inodePrefix, entryPrefix, "rows of its tree"},
	noteRows:   {notePrefix, snapshotPrefix, "snapshots or notes that are kept beside its tree"},
	undoRows:   {undoPrefix, undoPrefix, "rows of its snapshots"},
	unsentRows: {unsentPrefix, unsentPrefix, "notes of what is yet to be pushed"},
	chunkRows:  {layer.ChunkPrefix, layer.ChunkPrefix, "notes of what its repository has"},
}

func sectionOf(key []byte) section {
	for s, span := range &sectionSpans {
		if len(key) > 0 && span.first <= key[0] && key[0] <= span.last {
			return section(s)
		}
	}
	return sections
}

// readSection returns the intact rows of a section, without their checksums. They are all there is
// unless it also returns an error.
func readSection(r Reader, s section) (rows layer.Layer, _ error) {
	h, headerErr := readHeader(r) // a salvage wants the rows even without it
	span := sectionSpans[s]
	from := []byte{span.first}
	var sum uint64
	var copies arena
	scanErr := r.Scan(TableOf(from), from, func(key, value []byte) bool {
		body, intact := unseal(key, value)
		if !intact {
			return true
		}
		if sectionOf(key) != s {
			return false
		}
		sum += uint64(sumOf(value))
		rows = append(rows, layer.Row{Key: copies.of(key), Value: copies.of(body)})
		return true
	})
	switch {
	case headerErr != nil:
		return rows, headerErr
	case scanErr != nil:
		return rows, scanErr
	case sum != h.sums[s]:
		return rows, sink.Damaged("%s are missing or fail their checksum", span.what)
	}
	return rows, nil
}

func (s *Store) readSection(which section) (rows layer.Layer, err error) {
	err = s.kv.View(func(r Reader) (err error) {
		rows, err = readSection(r, which)
		return err
	})
	return rows, err
}

// readRange returns the rows from one key up to another, without their checksums.
func readRange(r Reader, from, to []byte) (rows layer.Layer, damage error) {
	var copies arena
	err := r.Scan(TableOf(from), from, func(key, value []byte) bool {
		if bytes.Compare(key, to) >= 0 {
			return false
		}
		body, intact := unseal(key, value)
		if !intact {
			damage = rowDamage(key)
			return false
		}
		rows = append(rows, layer.Row{Key: copies.of(key), Value: copies.of(body)})
		return true
	})
	if err != nil {
		return nil, err
	}
	return rows, damage
}

// A getter is a Reader or a Writer.
type getter interface {
	Get(t Table, key []byte) ([]byte, error)
}

// readRow returns a row without its checksum, or nil. It lasts as long as the transaction.
func readRow(r getter, key []byte) ([]byte, error) {
	value, err := r.Get(TableOf(key), key)
	if value == nil || err != nil {
		return nil, err
	}
	body, intact := unseal(key, value)
	if !intact {
		return nil, rowDamage(key)
	}
	return body, nil
}

func rowDamage(key []byte) error { return sink.Damaged("row %.40q fails its checksum", key) }

// An arena copies many small slices with few allocations.
type arena []byte

// of returns a copy of b, which is never nil.
func (a *arena) of(b []byte) []byte {
	if cap(*a)-len(*a) <= len(b) {
		*a = make([]byte, 0, len(b)+min(2*cap(*a)+256, 64<<10))
	}
	start := len(*a)
	*a = append(*a, b...)
	return slices.Clip((*a)[start:])
}

// Whole reports whether the Tree or Notes table has exactly the rows that the header sums up, and
// which transaction wrote that header. It lets a damaged KV choose between two readings of itself.
func Whole(r Reader, t Table) (serial uint64, whole bool) {
	h, err := readHeader(r)
	for s := range sections {
		if err == nil && TableOf([]byte{sectionSpans[s].first}) == t {
			_, err = readSection(r, s)
		}
	}
	return h.serial, err == nil
}
