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
		case tail.size == 0:
			return nil
		case old.size > MaxFileSize-tail.size:
			return syscall.EFBIG
		}
		return fsys.tree.setContent(p, old.Splice(old.size, tail), Range{Off: old.size, Len: tail.size}, true)
	})
}

// placeContent creates a file with c, or calls update if there is one.
func (fsys *FS) placeContent(name string, c Content, perm fs.FileMode, update func(*place, Content) error) error {
	t := fsys.tree
	if c.size > MaxFileSize {
		return pathError("write", name, syscall.EFBIG)
	}
	c, err := rehome(c, nil, func(b *Block) bool { return b.backing != nil && b.backing != t.backing })
	if err != nil {
		return pathError("read", name, err)
	}
	return pathError("write", name, fsys.change(func() error {
		var p place
		if err := fsys.findWritable(&p, name); err != nil {
			return err
		}
		c, shared, err := t.adopt(c, p.dir.root)
		switch {
		case err != nil:
		case p.node == nil:
			err = fsys.create(&p, Inode{Mode: perm & modeBits, Content: c}, nil)
		default:
			err = update(&p, c)
		}
		if err == nil && shared {
			t.hold(p.node)
		}
		return err
	}))
}
