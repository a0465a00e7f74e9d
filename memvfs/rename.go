package memvfs

import (
	"slices"
	"syscall"
)

// Rename moves oldpath to newpath as rename(2) does: unlike os.Rename, it lets a directory
// replace an empty one.
func (fsys *FS) Rename(oldpath, newpath string) error {
	if err := fsys.begin(); err != nil {
		return linkError("rename", oldpath, newpath, err)
	}
	defer fsys.end()
	var from, to place
	err := fsys.resolve(&from, oldpath, asEntry)
	if err == nil {
		err = fsys.resolve(&to, newpath, asEntry)
	}
	if err == nil {
		err = fsys.rename(&from, &to)
	}
	return linkError("rename", oldpath, newpath, err)
}

// rename makes its checks in the kernel's order, which decides the errno when several apply.
func (fsys *FS) rename(from, to *place) error {
	switch {
	case from.dir.root != to.dir.root:
		return syscall.EXDEV
	case !from.isEntry() || !to.isEntry():
		return syscall.EBUSY
	case from.node == nil:
		return from.missing()
	case len(to.name) > MaxNameLen || to.dir.Links == 0:
		return to.missing()
	case from.node.dir == nil && (from.slash || to.slash):
		return syscall.ENOTDIR
	case from.node.dir != nil && Within(to.dir.dir.path(), from.node.dir.path()):
		return syscall.EINVAL
	case to.node != nil && to.node.dir != nil && Within(from.dir.dir.path(), to.node.dir.path()):
		return syscall.ENOTEMPTY
	}
	if err := fsys.mayAdd(to); err != nil {
		return err
	}
	if err := fsys.mayChange(from.dir.dir.path()); err != nil || from.node == to.node {
		return err
	}
	if err := fsys.mayMove(from.node, to); err != nil {
		return err
	}
	if err := fsys.tree.mayLengthen(from, to); err != nil {
		return err
	}
	fsys.tree.move(from, to)
	return nil
}

func (fsys *FS) mayMove(n *node, to *place) error {
	switch old := to.node; {
	case old != nil && n.dir != nil && old.dir == nil:
		return syscall.ENOTDIR
	case old != nil && n.dir == nil && old.dir != nil:
		return syscall.EISDIR
	case n.dir == nil:
		return nil
	case fsys.tree.holdsRoot(n) || old != nil && fsys.tree.holdsRoot(old):
		return syscall.EBUSY
	case old != nil && !old.dir.isEmpty():
		return syscall.ENOTEMPTY
	}
	if err := fsys.mayChangeBeneath(n, n.dir.path()); err != nil {
		return err
	}
	return fsys.mayChangeBeneath(n, to.path())
}

// mayLengthen checks the limits on paths for a move, which makes all those beneath it longer too.
func (t *tree) mayLengthen(from, to *place) error {
	newLen := to.dir.dir.pathLen(to.name)
	growth := newLen - from.dir.dir.pathLen(from.name)
	if growth <= 0 {
		return nil
	}
	check := func(beneath tally) error {
		if newLen+beneath.longest > MaxPathLen {
			return syscall.ENAMETOOLONG
		}
		if newLen+beneath.longest <= pathBytesPerEntry { // a tree that is over the limit may still be tidied
			return nil
		}
		return t.mayGrowPaths(growth*(1+beneath.entries), 0)
	}
	if check(from.node.beneath()) == nil {
		return nil
	}
	from.node.recount() // its longest path may be gone
	return check(from.node.beneath())
}

func (t *tree) move(from, to *place) {
	n, replaced := from.node, to.link
	var oldPath, newPath string
	if t.heard() {
		oldPath, newPath = from.path(), to.path()
	}
	if replaced != nil {
		t.unlink(replaced)
	}
	t.detach(from.link)
	t.countName(from.link, -1)
	t.addName(to, n)
	if !t.heard() {
		return
	}

	t.records = slices.Grow(t.records, 2)
	t.emitEntry(KindRemove, oldPath, from.link).Moved = true
	r := t.emitEntry(kindOf(n.Mode), newPath, to.link)
	r.Moved, r.From = true, oldPath
	if replaced != nil {
		r.Unlinked = []Entry{{Path: newPath, Parent: to.dir.Ino, Inode: replaced.node.Inode}}
	}
	if t.sinkFolds && !t.subscribers.reach(newPath) {
		return
	}
	n.walk(func(l *link) {
		r := t.emitEntry(kindOf(l.node.Mode), l.path(), l)
		r.Moved, r.Carried, r.From = true, true, oldPath+r.Path[len(newPath):]
	})
}
