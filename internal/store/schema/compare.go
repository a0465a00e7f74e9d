package schema

import (
	"errors"
	"maps"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrCompareWhole says that two states can only be compared by listing both whole.
var ErrCompareWhole = errors.New("the states have no layers between them")

// Compare lists two snapshots as ReadSnapshot does, but leaves out subtrees that are the same in
// both, unless they hold one of the paths. Where it lists one name of a file it lists all. An empty
// name is the tree as it has been written so far. Its cost follows what has changed since the older.
func (s *Store) Compare(from, to string, paths []string) (old, new []memvfs.Entry, err error) {
	return s.compare(from, to, func(path string) bool { return plumbing.AboveAny(path, paths) })
}

// ReadSnapshotPart is ReadSnapshot, but may leave out each path that is not wanted, with all beneath
// it. Where it lists one name of a file it lists all. Like Compare, it may fail with ErrCompareWhole.
func (s *Store) ReadSnapshotPart(name string, wanted func(path string) bool) ([]memvfs.Entry, error) {
	entries, _, err := s.compare(name, name, wanted)
	return entries, err
}

func (s *Store) compare(from, to string, wanted func(path string) bool) (old, new []memvfs.Entry, err error) {
	if err := s.fetchBodies(toRead(from, to)); err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	rows, err := s.comparable(from, to)
	if err != nil {
		return nil, nil, err
	}
	over, changed, err := s.layersBetween(rows)
	if err != nil {
		return nil, nil, err
	}
	if err := s.readParents(); err != nil {
		return nil, nil, err
	}
	m := &marks{indexes: []parentIndex{s.parents, s.template.parents(), parentsOf(over[0]), parentsOf(over[1])}, set: make(map[uint64]bool)}
	for _, r := range changed {
		m.mark(numberOf(r.Key))
	}
	var listings [][]memvfs.Entry
	err = s.kv.View(func(r Reader) (err error) {
		states := []*state{s.newState(r, rows[0], over[0])}
		if from != to {
			states = append(states, s.newState(r, rows[1], over[1]))
		}
		listings, err = m.list(states, wanted)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, listing := range listings {
		s.lend(listing)
	}
	return listings[0], listings[len(listings)-1], nil
}

// comparable finds two snapshots that have layers and the same roots. Nil stands for the tree.
func (s *Store) comparable(from, to string) (rows [2]*snapshot, err error) {
	if err := s.readCatalog(); err != nil {
		return rows, err
	}
	if from == "" || to == "" {
		if s.pending.ChangesTree() && (!s.writable || s.foldJournal() != nil) {
			return rows, ErrCompareWhole
		}
	}
	roots := [2]map[string]uint64{s.header.roots, s.header.roots}
	for i, name := range []string{from, to} {
		if name == "" {
			continue
		}
		rows[i], err = s.findSnapshot(name)
		if err != nil {
			return rows, err
		}
		roots[i] = rows[i].roots // none for a manifest
	}
	if len(roots[0]) == 0 || !maps.Equal(roots[0], roots[1]) {
		return rows, ErrCompareWhole
	}
	return rows, nil
}

// layersBetween returns what lies over the rows in each of two states, and the rows that differ between them.
func (s *Store) layersBetween(rows [2]*snapshot) (over [2]layer.Layer, changed layer.Layer, err error) {
	var depths [2]int
	for i, row := range rows {
		if row != nil {
			depths[i] = len(s.catalog.layered) - slices.Index(s.catalog.layered, row)
		}
	}
	newer, older := min(depths[0], depths[1]), max(depths[0], depths[1])
	if older == 0 {
		return over, nil, nil
	}
	layers, err := s.readLayers(s.catalog.layered[len(s.catalog.layered)-older])
	if err != nil {
		return over, nil, err
	}
	later, changed := layer.Merge(layers[:newer]...), layer.Merge(layers[newer:]...)
	for i, depth := range depths {
		over[i] = later
		if depth > newer {
			over[i] = layer.Merge(later, changed)
		}
	}
	return over, changed, nil
}

// A parentIndex has, for each inode, the directory of each of its names.
type parentIndex map[uint64][]uint64

func parentsOf(rows layer.Layer) parentIndex {
	entries := rows.Under([]byte{entryPrefix})
	index := make(parentIndex, len(entries))
	for _, r := range entries {
		index.move(numberOf(r.Key), 0, entryIno(r.Value))
	}
	return index
}

// move notes that an entry of a directory goes from one inode to another. 0 is none.
func (x parentIndex) move(dir, from, to uint64) {
	if i := slices.Index(x[from], dir); i >= 0 {
		x[from] = slices.Delete(x[from], i, i+1)
	}
	if len(x[from]) == 0 {
		delete(x, from)
	}
	if to != 0 {
		x[to] = append(x[to], dir)
	}
}

// readParents makes the index of the store's own entries, which checkpoints then keep up to date.
func (s *Store) readParents() error {
	if s.parents != nil {
		return nil
	}
	return s.kv.View(func(r Reader) error {
		entries, err := readRange(r, []byte{entryPrefix}, []byte{entryPrefix + 1})
		if err == nil {
			s.parents = parentsOf(entries)
		}
		return err
	})
}

// marks are the inodes that may differ between two states, and the directories above them in either.
type marks struct {
	indexes []parentIndex
	set     map[uint64]bool
}

func (m *marks) mark(ino uint64) {
	for next := []uint64{ino}; len(next) > 0; {
		ino, next = next[len(next)-1], next[:len(next)-1]
		if m.set[ino] {
			continue
		}
		m.set[ino] = true
		for _, index := range m.indexes {
			next = append(next, index[ino]...)
		}
	}
}

// list lists one or two states where they are marked or wanted. It starts again if it meets a file that may have
// names which it has passed over.
func (m *marks) list(states []*state, wanted func(path string) bool) ([][]memvfs.Entry, error) {
	skip := func(p *place) bool {
		if states[0].above[p.ino[0]] != nil {
			return false
		}
		return p.ino[0] == p.ino[len(states)-1] && !m.set[p.ino[0]] && !wanted(p.path)
	}
	for {
		listings, err := list(states, skip)
		if err != nil {
			return nil, err
		}
		marked := len(m.set)
		for _, listing := range listings {
			for i := range listing {
				if e := &listing[i]; !e.Mode.IsDir() && m.names(e.Ino) > 1 {
					m.mark(e.Ino)
				}
			}
		}
		if len(m.set) == marked {
			return listings, nil
		}
	}
}

// names is at least the number of an inode's names in either state.
func (m *marks) names(ino uint64) (count int) {
	for _, index := range m.indexes {
		count += len(index[ino])
	}
	return count
}
