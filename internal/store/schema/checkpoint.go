package schema

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// checkpoint folds the journal's frames and b into the rows.
func (s *Store) checkpoint(b *sink.Batch) error {
	s.journalOK = false
	if err := s.resolve(); err != nil {
		return err
	}
	all := b
	if s.pending.ChangesTree() {
		merged := batch.New()
		merged.Merge(&s.pending.Batch)
		merged.Merge(b)
		all = &merged.Batch
	}
	next := plan(all)
	if next.fresh.bytes > stageBytes && next.frees && s.pending.ChangesTree() {
		// What the journal deleted must be gone before more is staged, or its space is not reused.
		if err := s.fold(plan(&s.pending.Batch)); err != nil {
			return err
		}
		next = plan(b)
	}
	if err := s.reclaim(all.Seq); err != nil {
		return err
	}
	if err := s.fold(next); err != nil {
		return err
	}
	s.journalOK = true
	// b is durable. If this fails, it is tried again, and reported, by the next write.
	_ = s.reclaim(all.Seq)
	return nil
}

// foldJournal makes the rows hold all that has been written.
func (s *Store) foldJournal() error {
	if err := s.resolve(); err != nil || !s.pending.ChangesTree() {
		return err
	}
	return s.checkpoint(new(sink.Batch))
}

// change is a batch in the order of its keys.
type change struct {
	*sink.Batch
	inodes []inodeChange
	fresh  freshBlocks
	frees  bool // it may drop content
}

type inodeChange struct {
	*sink.Inode
	spans []memvfs.Range // the references that start in these are rewritten
}

func plan(b *sink.Batch) *change {
	c := &change{Batch: b, inodes: make([]inodeChange, 0, len(b.Inodes))}
	for _, ino := range slices.Sorted(maps.Keys(b.Inodes)) {
		n := b.Inodes[ino]
		spans := spansOf(n)
		c.inodes = append(c.inodes, inodeChange{n, spans})
		c.frees = c.frees || n.Links == 0 || len(spans) > 0 && spans[len(spans)-1].End() > n.Content.Size()
	}
	c.eachPiece(c.fresh.add)
	return c
}

// spansOf widens an inode's changed ranges to whole pieces, and to the pieces next to them, which
// a write may have cut.
func spansOf(n *sink.Inode) (spans []memvfs.Range) {
	if n.Links == 0 {
		return []memvfs.Range{{Len: memvfs.MaxFileSize}}
	}
	for _, r := range n.Changed() {
		from, to := r.Off, r.End()
		for p := range content.Rope(n.Content).Pieces(r.Off-1, r.Off) {
			from = p.Off
		}
		for p := range content.Rope(n.Content).Pieces(r.End(), r.End()+1) {
			to = p.End()
		}
		if last := len(spans) - 1; last >= 0 && from <= spans[last].End() {
			spans[last].Len = to - spans[last].Off
		} else {
			spans = append(spans, memvfs.Range{Off: from, Len: to - from})
		}
	}
	return spans
}

// eachPiece visits the pieces that the change will refer to or stage.
func (c *change) eachPiece(visit func(content.Piece)) {
	for _, staged := range c.Staged {
		for p := range content.Rope(staged).All() {
			visit(p)
		}
	}
	for _, n := range c.inodes {
		for _, span := range n.spans {
			for p := range content.Rope(n.Content).Pieces(span.Off, span.End()) {
				visit(p)
			}
		}
	}
}

// fold stores the content in bounded transactions, of which the last also switches the metadata.
func (s *Store) fold(c *change) error {
	fresh := s.deduplicate(c.fresh.blocks)
	return s.stage(fresh.blocks, fresh.prints, func(last *extentBatch) error { return s.switchRows(c, last, fresh.twins) })
}

func (s *Store) switchRows(c *change, fresh *extentBatch, twins []twin) error {
	s.generation++
	// A new extent gives the store's reserve away for good, so it may only come with a deletion.
	purpose := Grow
	if c.frees || len(fresh.blocks) == 0 {
		purpose = Free
	}
	return s.update(purpose, func(tx *txn) error {
		w := rowWriter{txn: tx, stored: fresh.ids(), refs: make(map[uint64]int32), indexed: s.parents != nil}
		for _, t := range twins {
			w.stored[t.block] = w.idOf(t.original)
		}
		if err := w.write(c); err != nil { // first, while other cores pack the content
			return err
		}
		if err := s.put(tx, fresh); err != nil {
			return err
		}
		tx.header.generation = s.generation
		if len(c.inodes) > 0 {
			tx.header.nextIno = max(tx.header.nextIno, c.inodes[len(c.inodes)-1].Ino+1)
		}
		if c.Roots != nil {
			tx.header.roots = maps.Clone(c.Roots)
		}
		tx.after = append(tx.after, func() {
			for _, t := range twins {
				s.keeper.Stored(t.block, t.original.ID(), true)
			}
			for _, m := range w.moves {
				s.parents.move(m.dir, m.from, m.to)
			}
			for id, count := range w.refs {
				s.keeper.AddRows(id, count)
			}
			s.pending = batch.New()
			if s.journal != nil {
				s.journal.Rewind()
			}
		})
		return nil
	})
}

// rowWriter turns a change into rows.
type rowWriter struct {
	*txn
	stored  map[*content.Block]uint64 // by this transaction
	refs    map[uint64]int32          // the references that each extent gains or loses
	indexed bool                      // there is an index of parents, which needs the moves
	moves   []entryMove
}

// An entryMove is an entry of dir that goes from one inode to another.
type entryMove struct{ dir, from, to uint64 }

func (w *rowWriter) idOf(b *content.Block) uint64 {
	if id := b.ID(); id != 0 {
		return id
	}
	return w.stored[b]
}

// none is the value of an inode or an entry that is gone: no row, or one that hides the template's.
func (w *rowWriter) none(key []byte) []byte {
	if w.template.get(key) != nil {
		return []byte{}
	}
	return nil
}

func (w *rowWriter) write(c *change) error {
	known := w.header.nextIno // later inodes have no rows yet, which saves looking
	for _, n := range c.inodes {
		if err := w.inode(n, n.Ino < known); err != nil {
			return err
		}
	}
	names := slices.SortedFunc(maps.Keys(c.Entries), func(a, b sink.Name) int {
		return cmp.Or(cmp.Compare(a.Parent, b.Parent), strings.Compare(a.Name, b.Name))
	})
	for _, name := range names {
		key := entryKey(name)
		old, err := w.old(key, name.Parent < known)
		if err != nil {
			return err
		}
		var body []byte
		ino := c.Entries[name]
		if ino == 0 {
			body = w.none(key)
		} else {
			body = w.value(func(e *encoder) { e.uint(ino) })
		}
		if w.indexed {
			w.moves = append(w.moves, entryMove{name.Parent, entryIno(old), ino})
		}
		if err := w.set(key, old, body); err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(c.Notes)) {
		if err := w.replace(noteKey(key), slices.Clip(c.Notes[key])); err != nil {
			return err
		}
	}
	return nil
}

func (w *rowWriter) old(key []byte, mayExist bool) ([]byte, error) {
	if !mayExist {
		return nil, nil
	}
	return readRow(w, key)
}

func (w *rowWriter) inode(n inodeChange, mayExist bool) error {
	key := inodeKey(n.Ino)
	old, err := w.old(key, mayExist)
	if err != nil {
		return err
	}
	var body []byte
	if n.Links > 0 {
		body = w.value(func(e *encoder) { e.inode(&n.Inode.Inode) })
	} else {
		body = w.none(key)
	}
	if err := w.set(key, old, body); err != nil {
		return err
	}
	if old == nil && w.template.get(key) != nil { // an inode of the store's own has all its references there
		n.spans = []memvfs.Range{{Len: n.Content.Size()}}
	}
	for _, span := range n.spans {
		var rows []refRow
		if old != nil {
			rows, err = w.takeRefs(n.Ino, span)
			if err != nil {
				return err
			}
		}
		if err := w.putRefs(n, span, rows); err != nil {
			return err
		}
	}
	return nil
}

type refRow struct {
	off  int64
	body []byte
}

// takeRefs returns the rows of an inode's references that start in span, which no longer count.
func (w *rowWriter) takeRefs(ino uint64, span memvfs.Range) (rows []refRow, _ error) {
	var damage error
	err := w.Scan(Tree, refKey(ino, span.Off), func(key, value []byte) bool {
		if len(key) != refKeySize || key[0] != inodePrefix || numberOf(key) != ino {
			return false
		}
		off := binary.BigEndian.Uint64(key[inodeKeySize:])
		if off >= uint64(span.End()) {
			return false
		}
		body, intact := unseal(key, value)
		d := decoder{rest: body}
		w.refs[d.ref().extent]--
		if !intact || !d.done() {
			damage = sink.Damaged("a reference of inode %d fails its checksum", ino)
		}
		rows = append(rows, refRow{int64(off), body})
		return damage == nil
	})
	if err != nil {
		return nil, err
	}
	return rows, damage
}

// putRefs writes the references of a span in place of rows. One that has not changed costs no write.
func (w *rowWriter) putRefs(n inodeChange, span memvfs.Range, rows []refRow) error {
	var gone []refRow
	for p := range content.Rope(n.Content).Pieces(span.Off, span.End()) {
		var old []byte
		for ; len(rows) > 0 && rows[0].off <= p.Off; rows = rows[1:] {
			if rows[0].off == p.Off {
				old = rows[0].body
			} else {
				gone = append(gone, rows[0])
			}
		}
		r := ref{extent: w.idOf(p.Block), extentSize: p.Block.Size(), start: p.Start, len: p.Len}
		w.refs[r.extent]++
		if err := w.set(refKey(n.Ino, p.Off), old, w.value(func(e *encoder) { e.ref(r) })); err != nil {
			return err
		}
	}
	// Last first: taking the first of a page's rows moves all the others.
	for _, row := range slices.Backward(append(gone, rows...)) {
		if err := w.set(refKey(n.Ino, row.off), row.body, nil); err != nil {
			return err
		}
	}
	return nil
}
