package schema

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Format is the version of the rows and frames that this package writes.
const Format = 2

var headerKey = []byte{headerPrefix}

// header is the one row that every transaction rewrites.
type header struct {
	format     uint64
	id         string
	serial     uint64 // counts transactions
	generation uint64 // journal frames up to this one are folded in
	open       bool   // written since it was last closed, so there may be extents that nothing uses
	journal    string // the journal's salt, if it has a journal
	nextIno    uint64
	nextExtent uint64
	sums       [sections]uint64 // of the checksums of each section's rows
	roots      map[string]uint64

	// Since format 2.
	snapshotIno uint64 // nextIno at the newest snapshot that has a layer, or 0
	sentIno     uint64 // nextIno at the last push, or 0
	unsent      bool   // rows have changed since
	link        Link

	totals totals // not stored: Load counts them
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
	e.uint(h.sums[treeRows])
	e.uint(h.sums[noteRows])
	e.roots(h.roots)
	for _, sum := range h.sums[undoRows:] {
		e.uint(sum)
	}
	e.uint(h.snapshotIno)
	e.uint(h.sentIno)
	e.bool(h.unsent)
	e.string(h.link.Repo)
	e.string(h.link.Template)
	e.string(h.link.Replica)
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
	h.format = d.uint()
	if err := checkFormat(h.format); err != nil {
		return header{}, err
	}
	h.id = d.string()
	h.serial = d.uint()
	h.generation = d.uint()
	h.open = d.bool()
	h.journal = d.string()
	h.nextIno = d.uint()
	h.nextExtent = d.uint()
	h.sums[treeRows], h.sums[noteRows] = d.uint(), d.uint()
	h.roots = d.roots()
	if h.format >= 2 {
		for s := undoRows; s < sections; s++ {
			h.sums[s] = d.uint()
		}
		h.snapshotIno, h.sentIno, h.unsent = d.uint(), d.uint(), d.bool()
		h.link = Link{Repo: d.string(), Template: d.string(), Replica: d.string()}
	}
	if !d.done() {
		return header{}, sink.Damaged("its header cannot be read")
	}
	return h, nil
}

func (h *header) journalID() []byte { return []byte(h.id + h.journal) }

func checkFormat(format uint64) error {
	if format > Format {
		return fmt.Errorf("%w: it has format %d, and this version reads up to %d", sink.ErrNewerFormat, format, Format)
	}
	return nil
}

// sharedRow is the part of the header that goes to a repository, under the header's key.
func (h *header) sharedRow() layer.Row {
	var e encoder
	e.uint(Format)
	e.uint(h.nextIno)
	e.uint(h.nextExtent)
	e.uint(h.snapshotIno)
	e.roots(h.roots)
	return layer.Row{Key: headerKey, Value: e}
}

// sharedHeader reads what sharedRow put among rows.
func sharedHeader(rows layer.Layer) (h header, _ error) {
	value, _ := rows.Get(headerKey)
	d := decoder{rest: value}
	if err := checkFormat(d.uint()); err != nil {
		return h, err
	}
	h.nextIno, h.nextExtent, h.snapshotIno = d.uint(), d.uint(), d.uint()
	h.roots = d.roots()
	if !d.done() || len(h.roots) == 0 || h.nextExtent == 0 {
		return header{}, sink.Damaged("the rows from the repository have no header")
	}
	return h, nil
}

func (e *encoder) roots(roots map[string]uint64) {
	e.count(len(roots))
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		e.string(root)
		e.uint(roots[root])
	}
}

func (d *decoder) roots() map[string]uint64 {
	roots := make(map[string]uint64)
	for range d.count() {
		root := d.string()
		roots[root] = d.uint()
		if len(root) > memvfs.MaxPathLen {
			d.fail()
		}
	}
	return roots
}
