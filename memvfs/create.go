package memvfs

import (
	"errors"
	"io/fs"
	"strings"
	"syscall"
)

// Mkdir makes a directory.
func (fsys *FS) Mkdir(name string, perm fs.FileMode) error {
	return pathError("mkdir", name, fsys.change(func() error { return fsys.mkdir(name, perm) }))
}

// MkdirAll makes a directory and any missing parents, in one commit.
func (fsys *FS) MkdirAll(name string, perm fs.FileMode) error {
	return pathError("mkdir", name, fsys.change(func() error {
		return fsys.tree.atomically(func() error { return fsys.mkdirAll(name, perm) })
	}))
}

// Symlink makes newname a symlink to oldname.
func (fsys *FS) Symlink(oldname, newname string) error {
	return linkError("symlink", oldname, newname, fsys.change(func() error {
		if err := checkPath(oldname); err != nil {
			return err
		}
		var p place
		if err := fsys.findFree(&p, newname); err != nil {
			return err
		}
		return fsys.create(&p, Inode{Mode: fs.ModeSymlink | fs.ModePerm, Target: oldname}, nil)
	}))
}

// Link makes newname a hard link to oldname, which is not followed if it is a symlink.
func (fsys *FS) Link(oldname, newname string) error {
	return linkError("link", oldname, newname, fsys.change(func() error {
		var from, to place
		if err := fsys.find(&from, oldname, noFollow); err != nil {
			return err
		}
		if err := fsys.findFree(&to, newname); err != nil {
			return err
		}
		return fsys.link(&from, &to)
	}))
}

// change runs step as one commit.
func (fsys *FS) change(step func() error) error {
	if err := fsys.begin(); err != nil {
		return err
	}
	defer fsys.end()
	return step()
}

// findFree resolves the name for a new link or symlink.
func (fsys *FS) findFree(p *place, name string) error {
	switch err := fsys.resolve(p, name, asEntry); {
	case err != nil:
		return err
	case p.node != nil:
		return syscall.EEXIST
	case p.slash || len(p.name) > MaxNameLen:
		return p.missing()
	}
	return nil
}

func (fsys *FS) mkdir(name string, perm fs.FileMode) error {
	var p place
	if err := fsys.resolve(&p, name, asEntry); err != nil {
		return err
	}
	if p.node != nil {
		return syscall.EEXIST
	}
	return fsys.create(&p, Inode{Mode: fs.ModeDir | perm&modeBits}, nil)
}

func (fsys *FS) mkdirAll(name string, perm fs.FileMode) error {
	var p place
	err := fsys.find(&p, name, follow)
	switch {
	case err == nil && p.node.dir != nil:
		return nil
	case err == nil:
		return syscall.ENOTDIR
	case len(name) > MaxPathLen || errors.Is(err, fs.ErrPermission):
		return err
	}
	if i := strings.LastIndexByte(strings.TrimRight(name, "/"), '/'); i > 0 {
		if err := fsys.mkdirAll(name[:i], perm); err != nil {
			return err
		}
	}
	err = fsys.mkdir(name, perm)
	if errors.Is(err, syscall.EEXIST) && fsys.find(&p, name, noFollow) == nil && p.node.dir != nil {
		return nil // it ends in "." or ".."
	}
	return err
}

// mayAdd says whether a new name can be made at p.
func (fsys *FS) mayAdd(p *place) error {
	if p.dir.Links == 0 {
		return syscall.ENOENT
	}
	if len(p.name) > MaxNameLen || len(p.dir.dir.path())+1+len(p.name) > MaxPathLen {
		return syscall.ENAMETOOLONG
	}
	if err := fsys.mayChange(p.dir.dir.path()); err != nil || fsys.tree.checkName == nil {
		return err
	}
	return fsys.tree.checkName(p.name)
}

// create makes an inode with the mode, content and target of like at the free place p.
// A nil mtime is the commit's time.
func (fsys *FS) create(p *place, like Inode, mtime *int64) error {
	t := fsys.tree
	if err := fsys.mayAdd(p); err != nil {
		return err
	}
	if t.entries >= t.maxEntries {
		return syscall.ENOSPC
	}
	if err := t.mayGrowPaths(p.dir.dir.pathLen(p.name), 1); err != nil {
		return err
	}
	if err := t.account(&Content{}, &like.Content, Range{Len: like.Content.Size()}); err != nil {
		return err
	}
	n := t.newNode(like.Mode, p.dir.root)
	n.Content, n.Target = like.Content, like.Target
	if mtime != nil {
		n.Mtime = *mtime
	}
	t.addName(p, n)
	if t.heard() {
		t.emitEntry(kindOf(n.Mode), p.path(), p.link).Changed.Len = n.Content.Size()
	}
	return nil
}

func (fsys *FS) link(from, to *place) error {
	t := fsys.tree
	if from.node.root != to.dir.root {
		return syscall.EXDEV
	}
	if err := fsys.mayAdd(to); err != nil {
		return err
	}
	if from.node.dir != nil {
		return syscall.EPERM
	}
	// Otherwise a link in a writable directory would make a read-only file writable.
	if err := fsys.mayChange(from.dir.dir.path()); err != nil {
		return err
	}
	if err := fsys.mayChange(from.path()); err != nil {
		return err
	}
	switch {
	case from.node.Links >= MaxLinks:
		return syscall.EMLINK
	case t.entries >= t.maxEntries:
		return syscall.ENOSPC
	}
	if err := t.mayGrowPaths(to.dir.dir.pathLen(to.name), 1); err != nil {
		return err
	}
	t.addName(to, from.node)
	if t.heard() {
		t.emitEntry(kindOf(from.node.Mode), to.path(), to.link)
	}
	return nil
}

// addName gives n the name at p, and updates p.
func (t *tree) addName(p *place, n *node) {
	// The copy lets go of the caller's path.
	p.node, p.link = n, n.newLink(p.dir, strings.Clone(p.name))
	t.attach(p.link)
	t.countName(p.link, 1)
}

// countName updates the counts and times for a name that was added (1) or removed (-1).
func (t *tree) countName(l *link, delta int) {
	t.touch(l.parent)
	if l.parent.dir.datedAt != t.now {
		l.parent.Mtime = t.now
	}
	t.touch(l.node)
	l.node.Links += uint32(delta)
	if l.node.dir != nil {
		l.parent.Links += uint32(delta)
	}
	t.entries += int64(delta)
}
