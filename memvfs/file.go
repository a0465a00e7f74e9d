package memvfs

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// File is an open file or directory, with the I/O methods of os.File. It keeps its file through
// rename, replacement and removal. It is safe for concurrent use.
type File struct {
	fsys *FS
	name string
	flag int
	node *node

	mu      sync.RWMutex
	closed  bool
	offset  int64
	listing []fs.DirEntry // what ReadDir has yet to return; nil before the first call

	// Guarded by tree.mu: the file's name at the last change, so that each record need not build it.
	at      place
	dirPath string
}

// Name is the name that the file was opened with.
func (f *File) Name() string { return f.name }

// Close closes the file. It does not flush.
func (f *File) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return pathError("close", f.name, fs.ErrClosed)
	}
	f.closed = true
	t, n := f.fsys.tree, f.node
	t.mu.RLock()
	last := n.handles.Add(-1) == 0 && n.Links == 0
	t.mu.RUnlock()
	if last {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.freeUnnamed(n)
	}
	return nil
}

// whileOpen runs step unless the file is closed.
func (f *File) whileOpen(op string, step func() error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.closed {
		return pathError(op, f.name, fs.ErrClosed)
	}
	return pathError(op, f.name, step())
}

func (f *File) inode() Inode {
	f.fsys.tree.mu.RLock()
	defer f.fsys.tree.mu.RUnlock()
	return f.node.Inode
}

// place returns where the file is now: under the name that it was opened with while that lasts.
func (f *File) place() *place {
	l := f.at.link
	if l == nil || l.prev == nil {
		l = f.node.names
	}
	if l != nil && (l != f.at.link || l.parent.dir.path() != f.dirPath) {
		f.at = place{dir: l.parent, name: l.name, link: l, node: f.node, known: l.path()}
		f.dirPath = l.parent.dir.path()
	}
	return &f.at
}

// Stat describes the file.
func (f *File) Stat() (info fs.FileInfo, err error) {
	err = f.whileOpen("stat", func() error {
		inode := f.inode()
		info = inode.Info(path.Base(f.name))
		return nil
	})
	return info, err
}

// Read implements [io.Reader].
func (f *File) Read(buf []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.readLocked(buf, f.offset)
	f.offset += int64(n)
	if n > 0 && errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(buf []byte, off int64) (int, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.readLocked(buf, off)
}

func (f *File) readLocked(buf []byte, off int64) (int, error) {
	switch {
	case f.closed:
		return 0, pathError("read", f.name, fs.ErrClosed)
	case off < 0:
		return 0, pathError("read", f.name, syscall.EINVAL)
	case len(buf) == 0:
		return 0, nil
	case f.flag&accessMode == os.O_WRONLY:
		return 0, pathError("read", f.name, syscall.EBADF)
	case f.node.dir != nil:
		return 0, pathError("read", f.name, syscall.EISDIR)
	}
	current := f.inode().Content
	for {
		n, err := current.ReadAt(buf, off)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		tried := current
		current = f.inode().Content
		if current == tried || !errors.Is(err, content.ErrReleased) {
			return n, pathError("read", f.name, err)
		}
	}
}

// WriteTo implements [io.WriterTo].
func (f *File) WriteTo(w io.Writer) (int64, error) {
	return content.Copy(w, struct{ io.Reader }{f})
}

// ReadFrom implements [io.ReaderFrom].
func (f *File) ReadFrom(r io.Reader) (int64, error) { return content.Copy(f, r) }

// Write implements [io.Writer]. One call is one commit: it writes all of data or nothing.
func (f *File) Write(data []byte) (int, error) {
	f.mu.Lock()
	end, err := f.writeLocked(data, f.offset)
	if err == nil && len(data) > 0 {
		f.offset = end
	}
	f.mu.Unlock()
	return f.wrote(data, err)
}

// WriteString is Write for a string.
func (f *File) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

// WriteAt implements [io.WriterAt]. As in package os, it is an error with O_APPEND.
func (f *File) WriteAt(data []byte, off int64) (int, error) {
	if off < 0 || f.flag&os.O_APPEND != 0 {
		return 0, pathError("write", f.name, syscall.EINVAL)
	}
	if len(data) == 0 {
		return 0, nil
	}
	f.mu.RLock()
	_, err := f.writeLocked(data, off)
	f.mu.RUnlock()
	return f.wrote(data, err)
}

func (f *File) writeLocked(data []byte, off int64) (end int64, err error) {
	if f.closed {
		return 0, fs.ErrClosed
	}
	if f.flag&accessMode == os.O_RDONLY {
		return 0, syscall.EBADF
	}
	t := f.fsys.tree
	large := t.copyIfLarge(data)
	if err := f.fsys.begin(); err != nil {
		return 0, err
	}
	defer f.fsys.end()
	if t.sealed {
		return 0, syscall.EROFS
	}
	if f.flag&os.O_APPEND != 0 {
		off = f.node.Content.Size()
	}
	return off + int64(len(data)), t.writeAt(f.place(), off, data, large)
}

func (f *File) wrote(data []byte, err error) (int, error) {
	if err != nil {
		return 0, pathError("write", f.name, err)
	}
	if f.flag&os.O_SYNC != 0 {
		err = f.fsys.Flush(context.Background())
	}
	return len(data), pathError("write", f.name, err)
}

// Seek implements [io.Seeker]. On a directory it starts the listing again.
func (f *File) Seek(offset int64, whence int) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return 0, pathError("seek", f.name, fs.ErrClosed)
	}
	base := int64(-1) // for an unknown whence
	switch whence {
	case io.SeekStart:
		base = 0
	case io.SeekCurrent:
		base = f.offset
	case io.SeekEnd:
		base = f.inode().Content.Size()
	}
	if base < 0 || base+offset < 0 {
		return 0, pathError("seek", f.name, syscall.EINVAL)
	}
	f.offset, f.listing = base+offset, nil
	return f.offset, nil
}

// Truncate cuts the file to size, or extends it with a hole. The offset stays.
func (f *File) Truncate(size int64) error {
	return f.whileOpen("truncate", func() error {
		if size < 0 || f.flag&accessMode == os.O_RDONLY {
			return syscall.EINVAL
		}
		t := f.fsys.tree
		f.fsys.lock()
		defer f.fsys.end()
		if t.sealed {
			return syscall.EROFS
		}
		return t.truncate(f.place(), size)
	})
}

// Chmod is [FS.Chmod] on the open file.
func (f *File) Chmod(mode fs.FileMode) error {
	return f.changeInode("chmod", func(p *place) { f.fsys.tree.setMeta(p, mode, p.node.Mtime) })
}

// Chtimes is [FS.Chtimes] on the open file.
func (f *File) Chtimes(_, mtime time.Time) error {
	return f.changeInode("chtimes", func(p *place) { f.fsys.tree.setMtime(p, mtime) })
}

func (f *File) changeInode(op string, step func(*place)) error {
	return f.whileOpen(op, func() error {
		return f.fsys.change(func() error {
			p := f.place()
			if err := f.fsys.mayChange(p.path()); err != nil {
				return err
			}
			step(p)
			return nil
		})
	})
}

// Sync returns nil once every change made to the tree before the call is durable, whichever
// file it was made to. It works on directories too.
func (f *File) Sync() error {
	// The flush runs outside f.mu, so that writes through this handle go on meanwhile.
	if err := f.whileOpen("sync", func() error { return nil }); err != nil {
		return err
	}
	return pathError("sync", f.name, f.fsys.Flush(context.Background()))
}

// Datasync is Sync: metadata costs nothing extra to flush.
func (f *File) Datasync() error { return f.Sync() }
