package schema

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Snapshot is a tree as it was at one moment.
type Snapshot struct {
	Name     string
	Time     time.Time
	Entries  int64
	Bytes    int64 // of its files, each once, holes aside
	OwnBytes int64 // what deleting it would free in the store
}

// snapshot is a row of the catalog.
//
// Its body is a layer: the rows that it had where the next snapshot has others. The newest has no
// body, since the undo section is that layer and still grows. So a snapshot is the tree with the
// layers of all later snapshots, and then its own, laid over it.
type snapshot struct {
	Snapshot
	body  content.IDRun
	holds content.IDSet // the body, and the extents that it refers to

	number  uint64 // orders the layers; 0 for a snapshot of format 1, whose body is a manifest
	nextIno uint64
	treeSum uint64 // the sum of the tree's section then, which proves a reading of it exact
	roots   map[string]uint64
}

func (s *snapshot) hasManifest() bool { return s.number == 0 }

// catalog is read on first need, so that snapshots cost Load nothing.
type catalog struct {
	snapshots map[string]*snapshot
	layered   []*snapshot   // by number
	bodies    content.IDSet // what the snapshots hold
	undo      content.IDSet // what the undo section refers to, or has since the newest snapshot
}

func snapshotKey(name string) []byte { return append([]byte{snapshotPrefix}, name...) }

func (e *encoder) snapshot(s *snapshot) {
	e.int(s.Time.UnixNano())
	e.size(s.Entries)
	e.size(s.Bytes)
	e.idSet(content.IDSet{s.body})
	e.idSet(s.holds)
	e.uint(s.number)
	e.uint(s.nextIno)
	e.uint(s.treeSum)
	e.roots(s.roots)
}

func decodeSnapshot(r layer.Row, nextExtent uint64) (*snapshot, error) {
	d := decoder{rest: r.Value}
	s := new(snapshot)
	s.Name, s.Time = string(r.Key[1:]), time.Unix(0, d.int())
	s.Entries, s.Bytes = d.size(math.MaxInt64), d.size(math.MaxInt64)
	if body := d.idSet(nextExtent); len(body) == 1 {
		s.body = body[0]
	} else {
		d.fail()
	}
	s.holds = d.idSet(nextExtent)
	if len(d.rest) > 0 {
		s.number, s.nextIno, s.treeSum = d.uint(), d.uint(), d.uint()
		s.roots = d.roots()
	}
	if !d.done() || s.hasManifest() != (s.roots == nil) {
		return nil, sink.Damaged("snapshot %q cannot be read", s.Name)
	}
	return s, nil
}

// readCatalog leaves in s.catalog what it could read, even with an error.
func (s *Store) readCatalog() error {
	if !s.loaded {
		return fs.ErrClosed
	}
	if err := s.resolve(); err != nil || s.catalogRead {
		return err
	}
	s.catalog = catalog{snapshots: make(map[string]*snapshot)}
	notes, damage := s.readSection(noteRows)
	for _, r := range notes.Under([]byte{snapshotPrefix}) {
		row, err := decodeSnapshot(r, cmp.Or(s.nextExtent, math.MaxInt64))
		if err != nil {
			damage = err
			continue
		}
		s.catalog.snapshots[row.Name] = row
	}
	s.catalog.sum()
	if damage != nil {
		return damage
	}
	undo, err := s.readSection(undoRows)
	if err != nil {
		return err
	}
	s.catalog.undo = extentsOf(formerRows(undo))
	s.catalogRead = true
	s.tellKeeper()
	return nil
}

// sum derives the catalog's order and holdings from its rows.
func (c *catalog) sum() {
	var runs []content.IDRun
	c.layered = nil
	for _, row := range c.snapshots {
		runs = append(runs, row.holds...)
		if !row.hasManifest() {
			c.layered = append(c.layered, row)
		}
	}
	c.bodies = content.Union(runs)
	slices.SortFunc(c.layered, func(a, b *snapshot) int { return cmp.Compare(a.number, b.number) })
}

// newest returns the last snapshot that has a layer, or nil.
func (c *catalog) newest() *snapshot {
	if len(c.layered) == 0 {
		return nil
	}
	return c.layered[len(c.layered)-1]
}

// sorted returns the snapshots, oldest first.
func (c *catalog) sorted() []*snapshot {
	return slices.SortedFunc(maps.Values(c.snapshots), func(a, b *snapshot) int {
		return cmp.Or(cmp.Compare(a.number, b.number), a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name))
	})
}

// tellKeeper says what the snapshots and the push under way hold.
func (s *Store) tellKeeper() {
	held := content.Unite(s.catalog.bodies, s.catalog.undo)
	if s.sending != nil {
		held = content.Unite(held, s.sending.held)
	}
	s.keeper.SetHeld(held)
}

func (s *Store) findSnapshot(name string) (*snapshot, error) {
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	row := s.catalog.snapshots[name]
	if row == nil {
		return nil, noSnapshot(name)
	}
	return row, nil
}

type noSnapshot string

func (name noSnapshot) Error() string { return fmt.Sprintf("there is no snapshot %q", string(name)) }
func (noSnapshot) Unwrap() error      { return syscall.ENOENT }

// readBody returns a snapshot's encoded layer, or its manifest.
func (s *Store) readBody(row *snapshot) (body []byte, err error) {
	for id := row.body.First; id < row.body.End; id++ {
		body, err = s.AppendBlock(body, id, content.BlockSize)
		if err != nil {
			return nil, err
		}
	}
	return body, nil
}

// readLayer returns the rows that a snapshot had where the next one, or the tree, has others. With
// an error it may still return some of them.
func (s *Store) readLayer(row *snapshot) (layer.Layer, error) {
	if row == s.catalog.newest() {
		undo, err := s.readSection(undoRows)
		return formerRows(undo), err
	}
	body, err := s.readBody(row)
	if err != nil {
		return nil, err
	}
	rows, err := layer.Decode(body)
	if err != nil || slices.ContainsFunc(rows, func(r layer.Row) bool { return !isTreeKey(r.Key) }) {
		return nil, sink.Damaged("the layer of snapshot %q cannot be read", row.Name)
	}
	return rows, nil
}

func (e *encoder) idSet(s content.IDSet) {
	e.count(len(s))
	var at uint64
	for _, r := range s {
		e.uint(r.First - at)
		e.uint(r.End - r.First)
		at = r.End
	}
}

// idSet reads a set whose ids are all below limit.
func (d *decoder) idSet(limit uint64) content.IDSet {
	s := make(content.IDSet, d.count())
	var at uint64
	limit = min(limit, math.MaxInt64)
	for i := range s {
		first := at + uint64(d.size(int64(limit-at)))
		at = first + uint64(d.size(int64(limit-first)))
		s[i] = content.IDRun{First: first, End: at}
	}
	return s
}
