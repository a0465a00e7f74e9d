package schema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/vfsmirror/vfsmirror/sink"
)

// Format is the version of the rows and frames that this package writes.
const Format = 1

var headerKey = []byte{headerPrefix}

// header is the one row that every transaction rewrites.
type header struct {
	id         string
	serial     uint64 // counts transactions
	generation uint64 // journal frames up to this one are folded in
	open       bool   // written since it was last closed, so there may be extents that nothing uses
	journal    string // the journal's salt, if it has a journal
	nextIno    uint64
	nextExtent uint64
	sums       [Extents]uint64 // of the checksums of a table's rows: shows a missing or stale row
	roots      map[string]uint64
}

// newID is 128 random bits. They must be unique, but are no secret.
func newID() string { return fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()) }

// Init writes the header of an empty store with a new id.
func Init(w Writer) error {
	h := header{id: newID(), nextExtent: 1}
	return h.put(w)
}

func (h *header) put(w Writer) error {
	var e encoder
	e.uint(Format)
	e.string(h.id)
	e.uint(h.serial)
	e.uint(h.generation)
	e.bool(h.open)
	e.string(h.journal)
	e.uint(h.nextIno)
	e.uint(h.nextExtent)
	for _, sum := range h.sums {
		e.uint(sum)
	}
	e.count(len(h.roots))
	for _, root := range slices.Sorted(maps.Keys(h.roots)) {
		e.string(root)
		e.uint(h.roots[root])
	}
	return w.Put(Tree, headerKey, seal(headerKey, e))
}

func readHeader(r Reader) (h header, err error) {
	value, err := r.Get(Tree, headerKey)
	if err != nil {
		return h, err
	}
	body, ok := unseal(headerKey, value)
	if !ok {
		return h, sink.Damaged("its header is missing or fails its checksum")
	}
	d := decoder{rest: body}
	if format := d.uint(); format > Format {
		return h, fmt.Errorf("%w: it has format %d, and this version reads up to %d", sink.ErrNewerFormat, format, Format)
	}
	h.id = d.string()
	h.serial = d.uint()
	h.generation = d.uint()
	h.open = d.bool()
	h.journal = d.string()
	h.nextIno = d.uint()
	h.nextExtent = d.uint()
	for i := range h.sums {
		h.sums[i] = d.uint()
	}
	h.roots = make(map[string]uint64)
	for range d.count() {
		root := d.string()
		h.roots[root] = d.uint()
	}
	if !d.done() {
		return header{}, sink.Damaged("its header cannot be read")
	}
	return h, nil
}

func (h *header) journalID() []byte { return []byte(h.id + h.journal) }
