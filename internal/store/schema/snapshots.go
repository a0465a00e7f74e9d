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

	"github.com/vfsmirror/vfsmirror/internal/store/storeerr"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Snapshot is a tree as it was at one moment.
type Snapshot struct {
	Name     string
	Time     time.Time
	Entries  int64
	Bytes    int64 // of its files, each once, holes aside
	OwnBytes int64 // of content that only it holds, as stored: what deleting it would free
}

// snapshot is a row of the catalog. Since that says which extents each snapshot holds, no extent
// needs a stored count, and taking a snapshot writes nothing but its manifest.
type snapshot struct {
	Snapshot
	manifest idRun
	holds    idSet // the manifest's extents too
}

// catalog is read on first need, so that snapshots cost Load nothing.
type catalog struct {
	snapshots map[string]snapshot
	held      idSet // by any of them
}

func (c *catalog) holdings() []idSet {
	sets := make([]idSet, 0, len(c.snapshots))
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
	e.idSet(idSet{s.manifest})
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
	if s.extents == nil {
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
			damage = storeerr.Damaged("snapshot %q cannot be read", name)
		}
	})
	s.catalog.held = unite(s.catalog.holdings()...)
	err = cmp.Or(err, damage)
	s.catalogRead = err == nil
	return err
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
	seen := make(transfer.FirstNames)
	for i := range entries {
		if seen.Earlier(&entries[i], entries[i].Path) != "" {
			continue
		}
		content := entries[i].Content
		row.Bytes += content.Allocated()
		for p := range content.Pieces(0, content.Size()) {
			fresh.add(p)
		}
	}
	err := s.stage(fresh.blocks, whenUnpinned, func(last *parcel) error { return s.putAlone(last, whenUnpinned) })
	if err != nil {
		return Snapshot{}, err
	}

	manifest, named := encodeManifest(entries)
	content, err := s.backing.Claim(memvfs.NewContent(manifest))
	if err != nil {
		return Snapshot{}, err
	}
	fresh = freshBlocks{}
	for p := range content.Pieces(0, content.Size()) {
		fresh.add(p)
	}
	row.manifest = idRun{s.nextExtent, s.nextExtent + uint64(len(fresh.blocks))}
	row.holds = union(append(named, row.manifest))
	return row.Snapshot, s.stage(fresh.blocks, whenUnpinned, func(last *parcel) error { return s.addSnapshot(row, last) })
}

func (s *Store) addSnapshot(row snapshot, manifest *parcel) error {
	s.journalOK = false // a frame must not outlive this transaction, should damage take it
	return s.update(Grow, func(tx *txn) error {
		tx.after = append(tx.after, func() {
			s.catalog.snapshots[row.Name] = row
			s.catalog.held = unite(s.catalog.held, row.holds)
		})
		return cmp.Or(
			s.put(tx, manifest, whenUnpinned),
			tx.replace(Notes, snapshotKey(row.Name), tx.value(func(e *encoder) { e.snapshot(&row) })))
	})
}

// DeleteSnapshot forgets a snapshot. What only it held is deleted by a later checkpoint, or Close.
func (s *Store) DeleteSnapshot(name string) error {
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
	return s.update(Free, func(tx *txn) error {
		tx.after = append(tx.after, func() {
			delete(s.catalog.snapshots, name)
			s.catalog.held = unite(s.catalog.holdings()...)
			for id := range row.holds.without(s.catalog.held) {
				if s.extents.get(id).block == nil {
					s.doomed = append(s.doomed, id)
					continue
				}
				x := s.extents.slot(id)
				x.viewed = true
				if x.refs == 0 {
					s.unused[x.block] = whenUnpinned
				}
			}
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
	var inTree idSet
	for i := range tree {
		for p := range tree[i].Content.Pieces(0, tree[i].Content.Size()) {
			id := p.Block.ID()
			inTree = inTree.extend(idRun{id, id + 1})
		}
	}
	shared := union(append(overlap(s.catalog.holdings()), inTree...))
	list := make([]Snapshot, 0, len(s.catalog.snapshots))
	err := s.kv.View(func(r Reader) error {
		for _, row := range s.catalog.sorted() {
			for id := range row.holds.without(shared) {
				// Damaged content takes no room here: it must not hide the snapshots that could replace it.
				size, err := r.Size(Extents, extentKey(id))
				if err != nil && !errors.Is(err, storeerr.ErrDamaged) {
					return err
				}
				if id < row.manifest.first || id >= row.manifest.end {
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
// the tree's, and stays readable while the tree is pinned.
func (s *Store) ReadSnapshot(name string) ([]memvfs.Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	row, err := s.findSnapshot(name)
	if err != nil {
		return nil, err
	}
	return s.readManifest(row)
}

func (s *Store) readManifest(row snapshot) ([]memvfs.Entry, error) {
	manifest := make([]byte, 0, min(row.manifest.end-row.manifest.first, 64)*memvfs.BlockSize)
	for id := row.manifest.first; id < row.manifest.end; id++ {
		var err error
		manifest, err = s.AppendBlock(manifest, id, memvfs.BlockSize)
		if err != nil {
			return nil, err
		}
	}
	return s.decodeManifest(manifest)
}
