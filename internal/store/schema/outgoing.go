package schema

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// Outgoing is a push in the making: how the store's rows, as of one commit, differ from those that
// it last sent. Writing goes on meanwhile.
type Outgoing struct {
	// Rows lack the chunks of Extents. Unless they are Whole, they lie over what was sent before.
	Rows  layer.Layer
	Whole bool
	// Extents are those that the repository needs for them, in order. They are kept until Close.
	Extents []uint64

	store  *Store
	header header // as of that commit

	// Guarded by store.mu.
	held      content.IDSet
	overtaken map[string][]byte // the former values of the rows that have changed since
}

// Unsent reports whether anything that has been written is yet to be sent. It never waits.
func (s *Store) Unsent() bool { return s.unsent.Load() }

// Outgoing starts a push of what has been written so far. With all, it assumes that the repository
// has nothing. Only one can be open.
func (s *Store) Outgoing(all bool) (*Outgoing, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return nil, syscall.EROFS
	}
	if s.sending != nil {
		return nil, fmt.Errorf("another push is under way: %w", syscall.EBUSY)
	}
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	if err := s.foldJournal(); err != nil {
		return nil, err
	}
	o := &Outgoing{store: s, header: s.header, Whole: all || s.header.sentIno == 0, overtaken: make(map[string][]byte)}
	if err := s.kv.View(o.read); err != nil {
		return nil, err
	}
	s.sending = o
	o.holdLocked(o.Extents)
	return o, nil
}

func (o *Outgoing) read(r Reader) (err error) {
	if o.Whole {
		o.Rows, err = allRows(r)
	} else {
		o.Rows, err = changedRows(r, o.header.sentIno)
	}
	if err != nil {
		return err
	}
	needed, err := extentsNamed(o.Rows, o.header.nextExtent)
	if err != nil {
		return err
	}
	if o.Whole { // what is only in the old place must come along, even if just a reader still uses it
		for extent := range o.Rows.Chunks() {
			if !slices.Contains(o.store.garbage, extent) {
				needed = needed.Add(extent)
			}
		}
		needed = content.Union(needed)
		o.Rows = slices.DeleteFunc(o.Rows, func(r layer.Row) bool { return r.Key[0] == layer.ChunkPrefix })
	}
	o.Rows = layer.Merge(o.Rows, layer.Layer{o.header.sharedRow()})
	for extent := range needed.Without(nil) {
		if o.store.template.hasExtent(extent) {
			continue
		}
		chunk, err := readRow(r, layer.ChunkKey(extent))
		if err != nil {
			return err
		}
		if chunk == nil || o.Whole {
			o.Extents = append(o.Extents, extent)
		}
	}
	return nil
}

// allRows returns every row that travels.
func allRows(r Reader) (all layer.Layer, _ error) {
	for _, section := range []section{treeRows, noteRows, undoRows, chunkRows} {
		rows, err := readSection(r, section)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(rows, func(r layer.Row) bool { return !travels(r.Key) })...)
	}
	return all, nil
}

// changedRows returns the rows that have changed since the last push, and those of younger inodes.
func changedRows(r Reader, sentIno uint64) (layer.Layer, error) {
	kept, err := readSection(r, unsentRows)
	if err != nil {
		return nil, err
	}
	changed := formerRows(kept)
	for i := range changed {
		body, err := readRow(r, changed[i].Key)
		if err != nil {
			return nil, err
		}
		changed[i].Value = bytes.Clone(body)
	}
	for _, prefix := range []byte{inodePrefix, entryPrefix} {
		young, err := readRange(r, numberKey(prefix, sentIno, 0), []byte{prefix + 1})
		if err != nil {
			return nil, err
		}
		changed = layer.Merge(changed, young)
	}
	return changed, nil
}

// extentsNamed returns the extents that rows of the tree and of the snapshots need.
func extentsNamed(rows layer.Layer, nextExtent uint64) (content.IDSet, error) {
	runs := slices.Concat(extentsOf(rows), extentsOf(formerRows(rows.Under([]byte{undoPrefix}))))
	for _, r := range rows.Under([]byte{snapshotPrefix}).Present() {
		row, err := decodeSnapshot(r, nextExtent)
		if err != nil {
			return nil, err
		}
		runs = append(runs, row.holds...)
	}
	return content.Union(runs), nil
}

func (o *Outgoing) holdLocked(extents []uint64) {
	var more content.IDSet
	for _, extent := range extents {
		more = more.Add(extent)
	}
	o.held = content.Unite(o.held, content.Union(more))
	o.store.tellKeeper()
}

// Chunks returns the rows of all the chunks that the store still uses.
func (o *Outgoing) Chunks() (layer.Layer, error) {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	return o.store.readSection(chunkRows)
}

// Resend adds extents that the repository has to Extents, but for those that have been deleted since.
func (o *Outgoing) Resend(extents []uint64) {
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resolve() != nil {
		return
	}
	_ = s.kv.View(func(r Reader) error { // what cannot be looked up stays where it is
		for _, extent := range extents {
			chunk, _ := readRow(r, layer.ChunkKey(extent))
			if chunk != nil && !slices.Contains(s.garbage, extent) {
				o.Extents = append(o.Extents, extent)
			}
		}
		return nil
	})
	slices.Sort(o.Extents)
	o.Extents = slices.Compact(o.Extents)
	o.holdLocked(o.Extents)
}

// AppendExtent appends the bytes of one of Extents to dst. It may be called from any goroutine.
func (o *Outgoing) AppendExtent(dst []byte, id uint64) ([]byte, error) {
	return o.store.AppendBlock(dst, id, content.BlockSize)
}

// Sent records, durably, that the repository has the rows together with chunks, which are those of
// Extents. From now on the store has this link, and reads its chunks with from.
func (o *Outgoing) Sent(chunks layer.Layer, link Link, from Chunks) error {
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return syscall.EROFS
	}
	if err := s.resolve(); err != nil {
		return err
	}
	unsent, err := s.readSection(unsentRows)
	if err != nil {
		return err
	}
	return s.update(Free, func(tx *txn) error {
		tx.after = append(tx.after, func() { s.setChunks(from) })
		h := &tx.header
		h.link, h.sentIno = link, o.header.nextIno
		h.unsent = len(o.overtaken) > 0 || h.nextIno > h.sentIno
		for _, r := range slices.Backward(unsent) {
			if err := tx.write(r.Key, r.Value, nil); err != nil {
				return err
			}
		}
		if err := tx.writeRows(chunks); err != nil {
			return err
		}
		return tx.writeRows(o.unsentRows())
	})
}

// unsentRows are what the unsent section must hold once the push is the last one.
func (o *Outgoing) unsentRows() layer.Layer {
	var rows []layer.Row
	for key, value := range o.overtaken {
		rows = append(rows, layer.Row{Key: prefixed(unsentPrefix, []byte(key)), Value: value})
	}
	return layer.Sorted(rows)
}

// overtake notes the former values of rows that a transaction has changed. The first of a key counts.
func (o *Outgoing) overtake(rows []layer.Row) {
	for _, r := range rows {
		if o.overtaken[string(r.Key)] == nil {
			o.overtaken[string(r.Key)] = r.Value
		}
	}
}

// Close ends the push, whether or not it was sent.
func (o *Outgoing) Close() {
	s := o.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sending == o {
		s.sending = nil
		s.tellKeeper()
	}
}
