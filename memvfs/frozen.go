package memvfs

import (
	"io/fs"
	"path"
)

// List returns the entry at name and those beneath it as they are at one moment, sorted and
// parents first. A symlink is listed, not followed, unless name ends in a slash. depth 0 is the
// entry alone, 1 adds its children, and -1 has no limit. A guarded view leaves out what it may
// not read.
//
// To read the entries' content at leisure, call [FS.Pin] first.
func (fsys *FS) List(name string, depth int) ([]Entry, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, noFollow); err != nil {
		return nil, pathError("lstat", name, err)
	}
	return fsys.list(&p, depth), nil
}

func (fsys *FS) list(p *place, depth int) []Entry {
	entries := append(make([]Entry, 0, 1+p.node.count(depth)), p.entry())
	p.node.walk(depth, func(l *link) {
		if e := l.entry(); fsys.allow(Read, e.Path) == nil {
			entries = append(entries, e)
		}
	})
	return entries
}

// count is the number of links that walk would visit.
func (n *node) count(depth int) int {
	if n.dir == nil || depth == 0 {
		return 0
	}
	count := len(n.dir.children)
	if n.Links > 2 { // it has subdirectories
		for _, l := range n.dir.list() {
			count += l.node.count(depth - 1)
		}
	}
	return count
}

// Frozen is a read-only copy of a tree at one moment. It shares the tree's content, which stays
// readable, and so takes room in the store, until Close.
type Frozen struct {
	*FS
	unpin func()
}

// Freeze copies the tree in time proportional to its entries.
func (fsys *FS) Freeze() (*Frozen, error) {
	unpin := fsys.Pin()
	entries, err := fsys.List("/", -1)
	if err != nil {
		unpin()
		return nil, err
	}
	return NewFrozen(entries, unpin)
}

// NewFrozen returns a read-only tree of entries, which are as List("/", -1) gives them. Its Close
// calls release, and so does a failure.
func NewFrozen(entries []Entry, release func()) (*Frozen, error) {
	fsys, err := fromEntries(entries)
	if err != nil {
		release()
		return nil, err
	}
	return &Frozen{FS: fsys, unpin: release}, nil
}

// Close lets the store reuse the space of content that only this copy held.
func (f *Frozen) Close() error {
	f.unpin()
	return nil
}

func fromEntries(entries []Entry) (*FS, error) {
	b := NewBuilder(nil)
	for _, e := range entries {
		var err error
		if b.nodes.get(e.Ino) == nil {
			err = b.Add(e.Meta(), e.Content, e.Target)
		}
		if err == nil && b.nodes.get(e.Parent) != nil {
			err = b.Attach(e.Parent, path.Base(e.Path), e.Ino)
		}
		if err != nil {
			return nil, &fs.PathError{Op: "freeze", Path: e.Path, Err: err}
		}
	}
	if err := b.Graft("/", rootIno); err != nil {
		return nil, err
	}
	fsys := b.Build()
	return fsys, fsys.Seal()
}
