package memvfs

import (
	"io/fs"
	"syscall"
)

// WriteContent is [FS.WriteFile] for content that need not fit in memory. It is shared, not copied.
func (fsys *FS) WriteContent(name string, c Content, perm fs.FileMode) error {
	_, err := internals{fsys}.Put(name, c, perm, false, nil)
	return err
}

// AppendContent is [FS.AppendFile] for content that need not fit in memory. It is shared, not copied.
func (fsys *FS) AppendContent(name string, c Content, perm fs.FileMode) error {
	_, err := internals{fsys}.Put(name, c, perm, true, nil)
	return err
}

func (t *tree) appendContent(p *place, tail Content) error {
	old := p.node.Content
	switch {
	case tail.Size() == 0:
		return nil
	case old.Size() > MaxFileSize-tail.Size():
		return syscall.EFBIG
	}
	return t.setContent(p, old.Splice(old.Size(), tail), Range{Off: old.Size(), Len: tail.Size()}, true)
}

func (fsys internals) Put(name string, c Content, perm fs.FileMode, atEnd bool, expect *Version) (made Version, _ error) {
	t := fsys.tree
	if c.Size() > MaxFileSize {
		return made, pathError("write", name, syscall.EFBIG)
	}
	c, err := t.localize(c)
	if err != nil {
		return made, pathError("read", name, err)
	}
	err = fsys.change(func() error {
		var p place
		if err := fsys.findWritable(&p, name); err != nil {
			return err
		}
		if expect != nil && *expect != p.version() {
			return ErrChanged
		}
		c, err := t.adopt(c, p.dir)
		switch {
		case err != nil:
		case p.node == nil:
			err = fsys.create(&p, Inode{Mode: perm & modeBits, Content: c}, nil)
		case atEnd:
			err = t.appendContent(&p, c)
		default:
			err = t.replaceContent(&p, c)
		}
		made = p.version()
		return err
	})
	return made, pathError("write", name, err)
}

func (p *place) version() Version {
	if p.node == nil {
		return Version{}
	}
	return Version{Ino: p.node.Ino, Ctime: p.node.Ctime}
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
