package schema

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Snapshot is a tree as it was at one moment.
type Snapshot struct {
	Name     string
	Time     time.Time
	Entries  int64
	Bytes    int64 // of its files, each once, holes aside
	OwnBytes int64 // of content that only it holds, as stored: what deleting it would free
}

// A SnapshotStore is a store that has snapshots, as a [Store] does.
type SnapshotStore interface {
	CreateSnapshot(name string, at time.Time, entries []memvfs.Entry) (Snapshot, error)
	DeleteSnapshot(name string) error
	Snapshots(tree []memvfs.Entry) ([]Snapshot, error)
	ReadSnapshot(name string) ([]memvfs.Entry, error)
}

// snapshot is a row of the catalog. Since that says which extents each snapshot holds, no extent
// needs a stored count, and taking a snapshot writes nothing but its manifest.
type snapshot struct {
	Snapshot
	manifest content.IDRun
	holds    content.IDSet // the manifest's extents too
}

// catalog is read on first need, so that snapshots cost Load nothing.
type catalog struct {
	snapshots map[string]snapshot
	held      content.IDSet // by any of them
}

func (c *catalog) holdings() []content.IDSet {
	sets := make([]content.IDSet, 0, len(c.snapshots))
	for _, s := range c.snapshots {
		sets = append(sets, s.holds)
	}
	return sets
}

func snapshotKey(name string) []byte { return append([]byte{snapshotPrefix}, name...) }

func (e *encoder) snapshot(s *snapshot) {
	e.int(s.Time.UnixNano())
	e.size(s.Entries)
	e.size(s.Bytes)
	e.idSet(content.IDSet{s.manifest})
	e.idSet(s.holds)
}

func (d *decoder) snapshot(name string, nextExtent uint64) (s snapshot) {
	s.Name, s.Time = name, time.Unix(0, d.int())
	s.Entries, s.Bytes = d.size(math.MaxInt64), d.size(math.MaxInt64)
	if manifest := d.idSet(nextExtent); len(manifest) == 1 {
		s.manifest = manifest[0]
	} else {
		d.fail()
	}
	s.holds = d.idSet(nextExtent)
	return s
}

// readCatalog leaves in s.catalog what it could read, even with an error.
func (s *Store) readCatalog() error {
	if !s.loaded {
		return fs.ErrClosed
	}
	if err := s.resolve(); err != nil || s.catalogRead {
		return err
	}
	s.catalog = catalog{snapshots: make(map[string]snapshot)}
	var damage error
	err := s.scanNotes([]byte{snapshotPrefix}, func(name string, body []byte) {
		d := decoder{rest: body}
		if row := d.snapshot(name, cmp.Or(s.nextExtent, math.MaxInt64)); d.done() {
			s.catalog.snapshots[name] = row
		} else {
			damage = sink.Damaged("snapshot %q cannot be read", name)
		}
	})
	if err != nil {
		return err
	}
	if damage != nil {
		return damage
	}
	s.catalogRead = true
	s.setHeld(content.Unite(s.catalog.holdings()...))
	return nil
}

func (s *Store) setHeld(held content.IDSet) {
	s.catalog.held = held
	s.keeper.SetSnapshots(held)
}

func (s *Store) findSnapshot(name string) (snapshot, error) {
	if err := s.readCatalog(); err != nil {
		return snapshot{}, err
	}
	row, ok := s.catalog.snapshots[name]
	if !ok {
		return row, noSnapshot(name)
	}
	return row, nil
}

type noSnapshot string

func (name noSnapshot) Error() string { return fmt.Sprintf("there is no snapshot %q", string(name)) }
func (noSnapshot) Unwrap() error      { return syscall.ENOENT }

// CreateSnapshot stores a listing of the whole tree under a new name. The tree must have been
// pinned before it was listed, and flushed after.
func (s *Store) CreateSnapshot(name string, at time.Time, entries []memvfs.Entry) (Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.writable {
		return Snapshot{}, syscall.EROFS
	}
	if err := s.readCatalog(); err != nil {
		return Snapshot{}, err
	}
	if _, taken := s.catalog.snapshots[name]; taken {
		return Snapshot{}, fmt.Errorf("snapshot %q: %w", name, syscall.EEXIST)
	}

	// Content that only the journal has, or that was overwritten before any write, is no extent yet.
	row := snapshot{Snapshot: Snapshot{Name: name, Time: at, Entries: int64(len(entries) - 1)}}
	var fresh freshBlocks
	seen := make(filecopy.FirstNames)
	for i := range entries {
		if seen.Earlier(&entries[i], entries[i].Path) != "" {
			continue
		}
		row.Bytes += entries[i].Content.Allocated()
		for p := range content.Rope(entries[i].Content).All() {
			fresh.add(p)
		}
	}
	err := s.stage(fresh.blocks, func(last *extentBatch) error { return s.putAlone(last) })
	if err != nil {
		return Snapshot{}, err
	}

	manifest, named := encodeManifest(entries)
	stored := content.New(manifest, s.keeper)
	fresh = freshBlocks{}
	for p := range stored.All() {
		fresh.add(p)
	}
	row.manifest = content.IDRun{First: s.nextExtent, End: s.nextExtent + uint64(len(fresh.blocks))}
	row.holds = content.Union(append(named, row.manifest))
	return row.Snapshot, s.stage(fresh.blocks, func(last *extentBatch) error { return s.addSnapshot(row, last) })
}

func (s *Store) addSnapshot(row snapshot, manifest *extentBatch) error {
	s.journalOK = false // a frame must not outlive this transaction, should damage take it
	return s.update(Grow, func(tx *txn) error {
		tx.after = append(tx.after, func() {
			s.catalog.snapshots[row.Name] = row
			s.setHeld(content.Unite(s.catalog.held, row.holds))
		})
		if err := s.put(tx, manifest); err != nil {
			return err
		}
		return tx.replace(Notes, snapshotKey(row.Name), tx.value(func(e *encoder) { e.snapshot(&row) }))
	})
}

// DeleteSnapshot forgets a snapshot. What only it held is deleted by a later checkpoint, or Close.
func (s *Store) DeleteSnapshot(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.findSnapshot(name); err != nil {
		return err
	}
	if !s.writable {
		return syscall.EROFS
	}
	s.journalOK = false // the next write is a checkpoint, which frees the space
	return s.update(Free, func(tx *txn) error {
		tx.after = append(tx.after, func() {
			delete(s.catalog.snapshots, name)
			s.setHeld(content.Unite(s.catalog.holdings()...))
		})
		return tx.replace(Notes, snapshotKey(name), nil)
	})
}

// Snapshots lists the snapshots, oldest first. tree is a listing of the tree as it is now, which
// the rows may be behind.
func (s *Store) Snapshots(tree []memvfs.Entry) ([]Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.readCatalog(); err != nil {
		return nil, err
	}
	var inTree content.IDSet
	for i := range tree {
		for p := range content.Rope(tree[i].Content).All() {
			inTree = inTree.Add(p.Block.ID())
		}
	}
	shared := content.Union(append(content.Overlap(s.catalog.holdings()), inTree...))
	list := make([]Snapshot, 0, len(s.catalog.snapshots))
	err := s.kv.View(func(r Reader) error {
		for _, row := range s.catalog.sorted() {
			for id := range row.holds.Without(shared) {
				// Damaged content takes no room here: it must not hide the snapshots that could replace it.
				size, err := r.Size(Extents, extentKey(id))
				if err != nil && !errors.Is(err, sink.ErrDamaged) {
					return err
				}
				if id < row.manifest.First || id >= row.manifest.End {
					row.OwnBytes += int64(max(0, size-extentOverhead))
				}
			}
			list = append(list, row.Snapshot)
		}
		return nil
	})
	return list, err
}

func (c *catalog) sorted() []snapshot {
	return slices.SortedFunc(maps.Values(c.snapshots), func(a, b snapshot) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name))
	})
}

// ReadSnapshot returns the listing that a snapshot was made from. Its content shares blocks with
// the tree's, and the open pins keep it.
func (s *Store) ReadSnapshot(name string) ([]memvfs.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	row, err := s.findSnapshot(name)
	if err != nil {
		return nil, err
	}
	entries, err := s.readManifest(row)
	for i := range entries {
		s.keeper.Lend(content.Rope(entries[i].Content))
	}
	return entries, err
}

func (s *Store) readManifest(row snapshot) ([]memvfs.Entry, error) {
	manifest := make([]byte, 0, min(row.manifest.End-row.manifest.First, 64)*content.BlockSize)
	for id := row.manifest.First; id < row.manifest.End; id++ {
		var err error
		manifest, err = s.AppendBlock(manifest, id, content.BlockSize)
		if err != nil {
			return nil, err
		}
	}
	return s.decodeManifest(manifest)
}
