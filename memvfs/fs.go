package memvfs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Options configure a tree. The zero value of each field is its default.
type Options struct {
	// Sink receives every commit. It may also be a [Throttle] and a [Borrower].
	Sink VfsMutationSink
	// MaxBytes caps the bytes of content, holes aside, with ENOSPC. Default 16 GiB; 1 GiB on js.
	MaxBytes int64
	// MaxEntries caps the number of names with ENOSPC. Default 5 million.
	MaxEntries int64
	// Cache holds content that can be read again from a store. The default is one cache of
	// 512 MiB for the whole process.
	Cache *Cache
}

// FS is a tree of files in memory, or a view of one. It is safe for concurrent use.
//
// Its methods behave as the functions of package os with the same names do on Linux. Errors are
// *fs.PathError or *os.LinkError around a syscall.Errno. Relative paths start at "/". Mode bits
// are kept exactly and never enforced.
type FS struct {
	tree   *tree
	guard  Guard
	origin any
	start  *node // of relative paths; nil for the top
	alias  struct{ name, target string }
}

// New returns an empty tree. Nil options are the defaults.
func New(opts *Options) *FS { return NewBuilder(opts).Build() }

// Access is what an operation wants to do at a path.
type Access uint8

// The kinds of access.
const (
	Read  Access = iota + 1 // to learn what is there; asked of every path
	Write                   // to change the inode there or, for a directory, its entries
)

// A Guard allows an access or returns the error that denies it. The path is clean, absolute and
// free of symlinks. It runs under the tree's lock, so no rename can race it, and it must not call
// the tree.
type Guard func(access Access, path string) error

// WithGuard returns a view in which guard, and any guard of fsys, must allow each operation.
// A handle keeps the access that it was opened with.
func (fsys *FS) WithGuard(guard Guard) *FS {
	view := *fsys
	view.guard = func(access Access, path string) error {
		if err := fsys.allow(access, path); err != nil {
			return err
		}
		return guard(access, path)
	}
	return &view
}

// WithOrigin returns a view whose commits carry origin, so that a subscriber can tell its own
// changes from those of others.
func (fsys *FS) WithOrigin(origin any) *FS {
	view := *fsys
	view.origin = origin
	return &view
}

// WithAlias returns a view in which the top-level entry name, such as "tmp", stands for the clean
// absolute path target, as if it were a symlink that is always followed. A view has one alias.
func (fsys *FS) WithAlias(name, target string) *FS {
	view := *fsys
	if target == "/"+name {
		name = "" // it stands for itself
	}
	view.alias.name, view.alias.target = name, target
	return &view
}

// Resolve returns the clean absolute path that name leads to, with symlinks followed as far as
// it exists.
func (fsys *FS) Resolve(name string) (string, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	resolved, err := fsys.resolveLoosely(new(place), name)
	return resolved, pathError("resolve", name, err)
}

func (fsys *FS) allow(access Access, path string) error {
	if fsys.guard == nil {
		return nil
	}
	return fsys.guard(access, path)
}

// Flush returns nil once every change made before the call is durable. With no sink it does nothing.
func (fsys *FS) Flush(ctx context.Context) error {
	if fsys.tree.sink == nil {
		return nil
	}
	return fsys.tree.sink.Flush(ctx)
}

// Seal makes every later change to the tree fail with EROFS. A guarded view gets EPERM.
func (fsys *FS) Seal() error {
	if fsys.guard != nil {
		return pathError("seal", "/", syscall.EPERM)
	}
	fsys.tree.mu.Lock()
	defer fsys.tree.mu.Unlock()
	fsys.tree.sealed = true
	return nil
}

// Usage is how much of its caps a tree takes.
type Usage struct{ Bytes, MaxBytes, Entries, MaxEntries int64 }

// Usage returns the tree's size and caps.
func (fsys *FS) Usage() Usage {
	t := fsys.tree
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Usage{Bytes: t.bytes, MaxBytes: t.maxBytes, Entries: t.entries, MaxEntries: t.maxEntries}
}

// Stat describes the named file, following symlinks.
func (fsys *FS) Stat(name string) (fs.FileInfo, error) { return fsys.stat("stat", name, follow) }

// Lstat describes the named file, or the symlink itself.
func (fsys *FS) Lstat(name string) (fs.FileInfo, error) { return fsys.stat("lstat", name, noFollow) }

func (fsys *FS) stat(op, name string, last lastName) (fs.FileInfo, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, last); err != nil {
		return nil, pathError(op, name, err)
	}
	if p.known != name || p.link == nil {
		p.name = path.Base(name)
	}
	return p.node.Info(p.name), nil
}

// Lookup returns the entry that a path leads to, following symlinks. Its content is that of
// this moment; see [Content] for how long it can be read.
func (fsys *FS) Lookup(name string) (Entry, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, follow); err != nil {
		return Entry{}, pathError("stat", name, err)
	}
	return p.entry(), nil
}

func (p *place) entry() Entry {
	e := Entry{Path: p.path(), Parent: p.dir.Ino, Inode: p.node.Inode}
	if e.Path == "/" {
		e.Parent = 0
	} else if p.node.dir != nil {
		e.Parent = p.node.dir.parent.Ino
	}
	return e
}

// Readlink returns a symlink's target.
func (fsys *FS) Readlink(name string) (string, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, noFollow); err != nil {
		return "", pathError("readlink", name, err)
	}
	if p.node.Mode&fs.ModeSymlink == 0 {
		return "", pathError("readlink", name, syscall.EINVAL)
	}
	return p.node.Target, nil
}

// ReadDir lists a directory, sorted by name.
func (fsys *FS) ReadDir(name string) ([]fs.DirEntry, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, follow); err != nil {
		return nil, pathError("open", name, err)
	}
	if p.node.dir == nil {
		return nil, pathError("open", name, syscall.ENOTDIR)
	}
	if p.node.Links == 0 {
		return nil, pathError("readdirent", name, syscall.ENOENT)
	}
	return fsys.entries(p.node.dir), nil
}

// entries leaves out what a guarded view may not read, as List does.
func (fsys *FS) entries(d *directory) []fs.DirEntry {
	links := d.list()
	if fsys.guard != nil {
		links = slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return fsys.guard(Read, l.path()) != nil })
	}
	infos, entries := make([]info, len(links)), make([]fs.DirEntry, len(links))
	for i, l := range links {
		entries[i] = infos[i].describe(&l.node.Inode, l.name)
	}
	return entries
}

// ReadFile returns a file's content, or EFBIG past [MaxReadFileSize].
func (fsys *FS) ReadFile(name string) ([]byte, error) {
	for tried := (Content{}); ; {
		content, err := fsys.contentOf(name)
		if err != nil {
			return nil, err
		}
		if data, err := content.Bytes(); err == nil || content == tried || !errors.Is(err, errReleased) {
			return data, pathError("read", name, err)
		}
		tried = content
	}
}

func (fsys *FS) contentOf(name string) (Content, error) {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, follow); err != nil {
		return Content{}, pathError("open", name, err)
	}
	if p.node.dir != nil {
		return Content{}, pathError("read", name, syscall.EISDIR)
	}
	return p.node.Content, nil
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

func linkError(op, oldname, newname string, err error) error {
	if err == nil {
		return nil
	}
	if strings.Contains(newname, "\x00") {
		err = syscall.EINVAL // package os checks both names before the kernel sees either
	}
	return &os.LinkError{Op: op, Old: oldname, New: newname, Err: err}
}
