package memvfs

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// WriteFile gives a file this content, creating it with perm if need be. It is one commit, so
// nobody sees the file empty or half written.
func (fsys *FS) WriteFile(name string, data []byte, perm fs.FileMode) error {
	c := Content(content.New(data, fsys.tree.keeper))
	if err := fsys.begin(); err != nil {
		return pathError("write", name, err)
	}
	defer fsys.end()
	var p place
	if err := fsys.findWritable(&p, name); err != nil {
		return pathError("open", name, err)
	}
	c.disownIfVolatile(p.dir)
	if p.node == nil {
		return pathError("open", name, fsys.create(&p, Inode{Mode: perm & modeBits, Content: c}, nil))
	}
	return pathError("write", name, fsys.tree.replaceContent(&p, c))
}

// AppendFile adds data to the end of a file, creating it with perm if need be, in one commit.
func (fsys *FS) AppendFile(name string, data []byte, perm fs.FileMode) error {
	t := fsys.tree
	large := t.copyIfLarge(data)
	if err := fsys.begin(); err != nil {
		return pathError("write", name, err)
	}
	defer fsys.end()
	var p place
	if err := fsys.findWritable(&p, name); err != nil {
		return pathError("open", name, err)
	}
	if p.node == nil {
		return pathError("open", name, fsys.create(&p, Inode{Mode: perm & modeBits, Content: t.copyFor(p.dir, data, large)}, nil))
	}
	return pathError("write", name, t.writeAt(&p, p.node.Content.Size(), data, large))
}

// Truncate cuts a file to size, or extends it with a hole.
func (fsys *FS) Truncate(name string, size int64) error {
	if size < 0 {
		return pathError("truncate", name, syscall.EINVAL)
	}
	fsys.lock() // not begin: this adds no data
	defer fsys.end()
	var p place
	err := fsys.find(&p, name, follow)
	if err == nil {
		err = fsys.mayWrite(&p)
	}
	if err == nil && size != p.node.Content.Size() {
		err = fsys.tree.truncate(&p, size)
	}
	return pathError("truncate", name, err)
}

// Chmod sets the permission, setuid, setgid and sticky bits, following symlinks.
func (fsys *FS) Chmod(name string, mode fs.FileMode) error {
	return fsys.changeInode("chmod", name, follow, func(p *place) { fsys.tree.setMeta(p, mode, p.node.Mtime) })
}

// Chtimes sets the modification time, following symlinks. A zero mtime leaves it as it is. The
// access time is not kept.
func (fsys *FS) Chtimes(name string, _, mtime time.Time) error {
	return fsys.changeInode("chtimes", name, follow, func(p *place) { fsys.tree.setMtime(p, mtime) })
}

// Lchtimes is Chtimes on a symlink itself.
func (fsys *FS) Lchtimes(name string, _, mtime time.Time) error {
	return fsys.changeInode("lchtimes", name, noFollow, func(p *place) { fsys.tree.setMtime(p, mtime) })
}

func (fsys *FS) changeInode(op, name string, last lastName, step func(*place)) error {
	return pathError(op, name, fsys.change(func() error {
		var p place
		if err := fsys.find(&p, name, last); err != nil {
			return err
		}
		if err := fsys.mayChange(p.path()); err != nil {
			return err
		}
		step(&p)
		return nil
	}))
}

// findWritable resolves a file that is to be written or created.
func (fsys *FS) findWritable(p *place, name string) error {
	if err := fsys.resolve(p, name, creatable); err != nil || p.node == nil {
		return err
	}
	return fsys.mayWrite(p)
}

func (fsys *FS) mayWrite(p *place) error {
	if p.node.dir != nil {
		return syscall.EISDIR
	}
	return fsys.mayChange(p.path())
}

// copyIfLarge copies data before the lock is taken, if copying it under the lock would stall others.
func (t *tree) copyIfLarge(data []byte) Content {
	if len(data) < content.BlockSize {
		return Content{}
	}
	return Content(content.New(data, t.keeper))
}

// copyFor returns data as content for a file in or at n. large is from copyIfLarge.
func (t *tree) copyFor(n *node, data []byte, large Content) Content {
	if large.Size() == 0 {
		return Content(content.New(data, t.keeperOf(n)))
	}
	large.disownIfVolatile(n)
	return large
}

// disownIfVolatile corrects blocks, still private, that were made before their place was known.
func (c Content) disownIfVolatile(n *node) {
	if n.root == volatile {
		c.rope().Disown()
	}
}

func (t *tree) writeAt(p *place, off int64, data []byte, large Content) error {
	old, size := p.node.Content, int64(len(data))
	written := Range{Off: off, Len: size}
	switch {
	case size == 0:
		return nil
	case off > MaxFileSize-size:
		return syscall.EFBIG
	case off != old.Size() || large.Size() > 0:
		return t.setContent(p, old.Splice(off, t.copyFor(p.node, data, large)), written, off == old.Size())
	case t.bytes+size > t.maxBytes: // before the last block grows in vain
		return syscall.ENOSPC
	default:
		return t.setContent(p, Content(old.rope().Append(data, t.keeperOf(p.node))), written, true)
	}
}

func (t *tree) truncate(p *place, size int64) error {
	if size > MaxFileSize {
		return syscall.EFBIG
	}
	old := p.node.Content
	low, high := min(size, old.Size()), max(size, old.Size())
	return t.setContent(p, old.Resize(size), Range{Off: low, Len: high - low}, false)
}

func (t *tree) replaceContent(p *place, c Content) error {
	return t.setContent(p, c, Range{Len: max(c.Size(), p.node.Content.Size())}, false)
}

func (t *tree) setContent(p *place, c Content, changed Range, appended bool) error {
	n := p.node
	if err := t.account(&n.Content, &c, changed); err != nil {
		return err
	}
	t.touch(n)
	n.Content, n.Mtime = c, t.now
	t.noteFragments(n)
	t.emitChange(p, KindWrite, changed, appended)
	return nil
}

func (t *tree) setMtime(p *place, mtime time.Time) {
	if !mtime.IsZero() {
		t.setMeta(p, p.node.Mode, NewMeta(0, mtime).mtime())
	}
}

func (t *tree) setMeta(p *place, mode fs.FileMode, mtime int64) {
	n := p.node
	mode = n.Mode.Type() | mode&modeBits
	if mode == n.Mode && mtime == n.Mtime {
		return
	}
	t.touch(n)
	n.Mode, n.Mtime = mode, mtime
	t.emitChange(p, KindChmod, Range{}, false)
}
