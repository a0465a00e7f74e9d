package memvfs

import (
	"io/fs"
	"syscall"
)

// WriteContent is [FS.WriteFile] for content that need not fit in memory. It is shared, not copied.
func (fsys *FS) WriteContent(name string, c Content, perm fs.FileMode) error {
	return fsys.placeContent(name, c, perm, fsys.tree.replaceContent)
}

// AppendContent is [FS.AppendFile] for content that need not fit in memory. It is shared, not copied.
func (fsys *FS) AppendContent(name string, c Content, perm fs.FileMode) error {
	return fsys.placeContent(name, c, perm, func(p *place, tail Content) error {
		old := p.node.Content
		switch {
		case tail.Size() == 0:
			return nil
		case old.Size() > MaxFileSize-tail.Size():
			return syscall.EFBIG
		}
		return fsys.tree.setContent(p, old.Splice(old.Size(), tail), Range{Off: old.Size(), Len: tail.Size()}, true)
	})
}

// placeContent creates a file with c, or calls update if there is one.
func (fsys *FS) placeContent(name string, c Content, perm fs.FileMode, update func(*place, Content) error) error {
	t := fsys.tree
	if c.Size() > MaxFileSize {
		return pathError("write", name, syscall.EFBIG)
	}
	c, err := t.localize(c)
	if err != nil {
		return pathError("read", name, err)
	}
	return pathError("write", name, fsys.change(func() error {
		var p place
		if err := fsys.findWritable(&p, name); err != nil {
			return err
		}
		c, err := t.adopt(c, p.dir)
		if err != nil {
			return err
		}
		if p.node == nil {
			return fsys.create(&p, Inode{Mode: perm & modeBits, Content: c}, nil)
		}
		return update(&p, c)
	}))
}

// localize reads the part of c that lies in other stores. It comes before the lock is taken.
func (t *tree) localize(c Content) (Content, error) {
	local, err := t.keeper.Localize(c.rope())
	return Content(local), err
}

// adopt prepares content that was localized for a file in dir. It does no I/O.
func (t *tree) adopt(c Content, dir *node) (Content, error) {
	claimed, err := t.keeperOf(dir).Claim(c.rope())
	return Content(claimed), err
}
