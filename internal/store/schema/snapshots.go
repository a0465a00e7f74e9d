package schema

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A SnapshotStore is a store that has snapshots, as a [Store] does.
type SnapshotStore interface {
	CreateSnapshot(name string, at time.Time) (Snapshot, error)
	DeleteSnapshot(name string) error
	Snapshots() ([]Snapshot, error)
	ReadSnapshot(name string) ([]memvfs.Entry, error)
	ReadSnapshotPart(name string, wanted func(path string) bool) ([]memvfs.Entry, error)
	Compare(from, to string, paths []string) (old, new []memvfs.Entry, err error)
}

// CreateSnapshot gives a name to the tree as it has been written so far.
func (s *Store) CreateSnapshot(name string, at time.Time) (Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return Snapshot{}, syscall.EROFS
	}
	if err := s.readCatalog(); err != nil {
		return Snapshot{}, err
	}
	if s.catalog.snapshots[name] != nil {
		return Snapshot{}, fmt.Errorf("snapshot %q: %w", name, syscall.EEXIST)
	}
	if err := s.foldJournal(); err != nil {
		return Snapshot{}, err
	}
	h := &s.header
	row := &snapshot{
		Snapshot: Snapshot{Name: name, Time: at, Entries: h.totals.entries + int64(len(waysTo(h.roots))), Bytes: h.totals.bytes},
		number:   1, nextIno: h.nextIno, treeSum: h.sums[treeRows], roots: h.roots,
	}
	s.journalOK = false // a frame must not outlive this transaction, should damage take it
	previous := s.catalog.newest()
	if previous == nil {
		return row.Snapshot, s.update(Grow, func(tx *txn) error { return s.addSnapshot(tx, row) })
	}
	row.number = previous.number + 1
	undo, err := s.readLayer(previous)
	if err != nil {
		return Snapshot{}, err
	}
	return row.Snapshot, s.setLayer(previous, undo, Grow, func(tx *txn) error {
		if err := tx.replaceUndo(undo, nil); err != nil {
			return err
		}
		return s.addSnapshot(tx, row)
	})
}

func (s *Store) addSnapshot(tx *txn, row *snapshot) error {
	tx.header.snapshotIno = row.nextIno
	tx.after = append(tx.after, func() {
		c := &s.catalog
		if previous := c.newest(); previous != nil {
			c.bodies = content.Unite(c.bodies, previous.holds)
		}
		c.snapshots[row.Name], c.layered, c.undo = row, append(c.layered, row), nil
		s.tellKeeper()
	})
	return tx.putSnapshot(row)
}

func (tx *txn) putSnapshot(row *snapshot) error {
	return tx.replace(snapshotKey(row.Name), tx.value(func(e *encoder) { e.snapshot(row) }))
}

// setLayer stores rows as the body of a snapshot. The transaction that names it also runs then.
func (s *Store) setLayer(row *snapshot, rows layer.Layer, purpose Purpose, then func(*txn) error) error {
	var fresh freshBlocks
	for p := range content.New(rows.Encode(), s.keeper).All() {
		fresh.add(p)
	}
	changed := *row
	changed.body = content.IDRun{First: s.nextExtent, End: s.nextExtent + uint64(len(fresh.blocks))}
	changed.holds = content.Union(append(extentsOf(rows), changed.body))
	return s.stage(fresh.blocks, nil, func(last *extentBatch) error {
		return s.update(purpose, func(tx *txn) error {
			tx.after = append(tx.after, func() { *row = changed })
			if err := s.put(tx, last); err != nil {
				return err
			}
			if err := tx.putSnapshot(&changed); err != nil {
				return err
			}
			return then(tx)
		})
	})
}

// replaceUndo makes the undo section, which stands for the layer old, stand for new.
func (tx *txn) replaceUndo(old, new layer.Layer) error {
	for _, r := range slices.Backward(old) { // taking the first of a page's rows moves all the others
		if _, stays := new.Get(r.Key); stays {
			continue
		}
		if err := tx.replace(prefixed(undoPrefix, r.Key), nil); err != nil {
			return err
		}
	}
	for _, r := range new {
		if err := tx.replace(prefixed(undoPrefix, r.Key), former(r.Value)); err != nil {
			return err
		}
	}
	return nil
}

// DeleteSnapshot forgets a snapshot. What only it held is deleted by a later checkpoint, or Close.
func (s *Store) DeleteSnapshot(name string) error {
	if err := s.fetchBodies(toDelete(name)); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	row, err := s.findSnapshot(name)
	if err != nil {
		return err
	}
	if !s.writable {
		return syscall.EROFS
	}
	s.journalOK = false // the next write is a checkpoint, which frees the space
	forget := func(tx *txn) error {
		tx.after = append(tx.after, func() {
			delete(s.catalog.snapshots, name)
			s.catalog.sum()
			s.tellKeeper()
		})
		return tx.replace(snapshotKey(name), nil)
	}
	previous, newest := s.catalog.before(row), row == s.catalog.newest()
	if previous == nil && !newest {
		return s.update(Free, forget)
	}
	own, merged, err := s.mergeInto(previous, row)
	if err != nil {
		return err
	}
	if !newest {
		return s.setLayer(previous, merged, Free, forget)
	}
	reopen := func(tx *txn) error {
		tx.after = append(tx.after, func() { s.catalog.undo = extentsOf(merged) })
		tx.header.snapshotIno = 0
		if previous != nil {
			tx.header.snapshotIno = previous.nextIno
		}
		if err := tx.replaceUndo(own, merged); err != nil {
			return err
		}
		return forget(tx)
	}
	if previous == nil {
		return s.update(Free, reopen)
	}
	return s.setLayer(previous, nil, Free, reopen)
}

// before returns the snapshot whose layer lies over row's, or nil.
func (c *catalog) before(row *snapshot) *snapshot {
	if i := slices.Index(c.layered, row); i > 0 {
		return c.layered[i-1]
	}
	return nil
}

// mergeInto returns the layer of row, and the layer that previous needs once row is gone.
func (s *Store) mergeInto(previous, row *snapshot) (own, merged layer.Layer, err error) {
	own, err = s.readLayer(row)
	if err != nil || previous == nil {
		return own, nil, err
	}
	earlier, err := s.readLayer(previous)
	if err != nil {
		return nil, nil, err
	}
	return own, layer.Merge(rowsBelow(previous.nextIno, own), earlier), nil
}

// rowsBelow returns the rows that can have existed when the next inode was nextIno.
func rowsBelow(nextIno uint64, rows layer.Layer) layer.Layer {
	return slices.DeleteFunc(slices.Clone(rows), func(r layer.Row) bool { return !existedBelow(nextIno, r.Key) })
}

// ReadSnapshot lists a snapshot: the roots, all beneath them, and the directories above them, which
// have no links. Its content shares blocks with the tree's, and the open pins keep it.
func (s *Store) ReadSnapshot(name string) ([]memvfs.Entry, error) {
	if err := s.fetchBodies(toRead(name)); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	row, err := s.findSnapshot(name)
	if err != nil {
		return nil, err
	}
	entries, err := s.listSnapshot(row, nil)
	s.lend(entries)
	return entries, err
}

func (s *Store) lend(entries []memvfs.Entry) {
	for i := range entries {
		s.keeper.Lend(content.Rope(entries[i].Content))
	}
}
