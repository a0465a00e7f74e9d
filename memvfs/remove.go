package memvfs

import (
	"errors"
	"slices"
	"strings"
	"syscall"
)

// Remove removes a file, a symlink or an empty directory.
func (fsys *FS) Remove(name string) error {
	fsys.lock() // not begin: a removal must not wait for the room that it makes
	defer fsys.end()
	return pathError("remove", name, fsys.removeOne(name))
}

// RemoveAll removes name and all beneath it, in one commit. A missing name is no error, and one
// that ends in ".." is EINVAL.
func (fsys *FS) RemoveAll(name string) error {
	fsys.lock()
	defer fsys.end()
	return pathError("RemoveAll", name, fsys.removeAll(name))
}

func (fsys *FS) removeOne(name string) error {
	var p place
	if err := fsys.find(&p, name, asEntry); err != nil {
		return err
	}
	switch p.name {
	case ".":
		return syscall.EINVAL
	case "..":
		return syscall.ENOTEMPTY
	}
	if err := fsys.mayRemove(&p); err != nil {
		return err
	}
	if p.node.dir != nil && !p.node.dir.isEmpty() {
		return syscall.ENOTEMPTY
	}
	fsys.tree.remove(&p)
	return nil
}

func (fsys *FS) removeAll(name string) error {
	if trimmed := strings.TrimRight(name, "/"); trimmed != "" {
		name = trimmed
	}
	var p place
	switch err := fsys.find(&p, name, asEntry); {
	case errors.Is(err, syscall.ENOENT):
		return nil
	case err != nil:
		return err
	case p.name == "." || p.name == "..":
		return syscall.EINVAL
	}
	return fsys.removeTree(&p)
}

func (fsys *FS) removeTree(p *place) error {
	if err := fsys.mayRemove(p); err != nil {
		return err
	}
	if err := fsys.mayChangeBeneath(p.node, p.path()); err != nil {
		return err
	}
	fsys.tree.remove(p)
	return nil
}

// mayRemove says whether the name at p can be taken away.
func (fsys *FS) mayRemove(p *place) error {
	if err := fsys.mayChange(p.dir.dir.path()); err != nil {
		return err
	}
	if fsys.tree.holdsRoot(p.node) {
		return syscall.EBUSY
	}
	return nil
}

// mayChangeBeneath asks the guard about all that is under n, as if n were at path.
func (fsys *FS) mayChangeBeneath(n *node, path string) (err error) {
	if fsys.guard != nil {
		n.walk(func(l *link) {
			if err == nil {
				err = fsys.guard(Write, path+l.path()[len(n.dir.path()):])
			}
		})
	}
	return err
}

// remove takes away the name at p with all beneath it, and leaves p free.
func (t *tree) remove(p *place) {
	beneath := t.empty(p.node)
	t.unlink(p.link)
	if t.heard() {
		t.emitEntry(KindRemove, p.path(), p.link).Unlinked = beneath
	}
	p.node, p.link = nil, nil
}

// empty removes all beneath top, children first, and lists it if anyone is to hear of it.
func (t *tree) empty(top *node) (removed []Entry) {
	if top.dir == nil {
		return nil
	}
	var dirs []*node
	top.eachDir(func(n *node) {
		n.dir.load()
		dirs = append(dirs, n)
	})
	for _, dir := range slices.Backward(dirs) {
		for _, l := range dir.dir.children {
			l = dir.own(l)
			t.unlink(l)
			if t.heard() {
				removed = append(removed, l.entry())
			}
		}
	}
	return removed
}

func (l *link) entry() Entry { return Entry{Path: l.path(), Parent: l.parent.Ino, Inode: l.node.Inode} }

// unlink removes one name of a file, or the name of an empty directory.
func (t *tree) unlink(l *link) {
	if l.node.dir != nil {
		l.node.dir.load() // so that the tree forgets where it came from
	}
	t.detach(l)
	t.countName(l, -1)
	switch n := l.node; {
	case n.dir != nil:
		n.Links = 0
	case n.Links == 0 && n.handles.Load() == 0:
		t.free(n)
	}
}
