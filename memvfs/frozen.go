package memvfs

import (
	"io/fs"
	"path"
)

// Frozen is a read-only copy of a tree at one moment. It shares the tree's content, which stays
// readable, and so takes room in the store, until Close.
type Frozen struct {
	*FS
	unpin func()
}

// Freeze copies the tree in time proportional to its entries.
func (fsys *FS) Freeze() (*Frozen, error) {
	entries, unpin, err := internals{fsys}.ListPinned("/", -1)
	if err != nil {
		return nil, err
	}
	return internals{}.NewFrozen(entries, unpin)
}

func (internals) NewFrozen(entries []Entry, release func()) (*Frozen, error) {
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
		if b.nodes.Get(e.Ino) == nil {
			err = b.Add(e.Meta(), e.Content, e.Target)
		}
		if err == nil && b.nodes.Get(e.Parent) != nil {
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
