package memvfs

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

// Resolve returns the clean absolute path that name leads to, with symlinks followed as far as
// it exists.
func (fsys *FS) Resolve(name string) (string, error) {
	fsys.tree.rlock()
	defer fsys.tree.mu.RUnlock()
	resolved, err := fsys.resolveLoosely(new(place), name)
	return resolved, pathError("resolve", name, err)
}

// Stat describes the named file, following symlinks.
func (fsys *FS) Stat(name string) (fs.FileInfo, error) { return fsys.stat("stat", name, follow) }

// Lstat describes the named file, or the symlink itself.
func (fsys *FS) Lstat(name string) (fs.FileInfo, error) { return fsys.stat("lstat", name, noFollow) }

func (fsys *FS) stat(op, name string, last lastName) (fs.FileInfo, error) {
	fsys.tree.rlock()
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
	fsys.tree.rlock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, follow); err != nil {
		return Entry{}, pathError("stat", name, err)
	}
	fsys.tree.lend(p.node)
	return p.entry(), nil
}

// lend has the pins keep n's content, which is about to be handed out.
func (t *tree) lend(n *node) {
	if t.keeper.MustLend() {
		t.keeper.Lend(n.Content.rope())
	}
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
	fsys.tree.rlock()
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
	fsys.tree.rlock()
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
	links := d.peek().list()
	if fsys.guard != nil {
		links = slices.DeleteFunc(slices.Clone(links), func(l *link) bool { return fsys.guard(Read, d.join(l.name)) != nil })
	}
	infos, entries := make([]info, len(links)), make([]fs.DirEntry, len(links))
	for i, l := range links {
		entries[i] = infos[i].describe(&l.node.Inode, l.name)
	}
	return entries
}

// ReadFile returns a file's content, or EFBIG past [MaxReadFileSize].
func (fsys *FS) ReadFile(name string) ([]byte, error) {
	var tried Content
	for {
		current, err := fsys.contentOf(name)
		if err != nil {
			return nil, err
		}
		data, err := current.Bytes()
		if err == nil || current == tried || !errors.Is(err, content.ErrReleased) {
			return data, pathError("read", name, err)
		}
		tried = current
	}
}

func (fsys *FS) contentOf(name string) (Content, error) {
	fsys.tree.rlock()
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

// List returns the entry at name and those beneath it as they are at one moment, sorted and
// parents first. A symlink is listed, not followed, unless name ends in a slash. depth 0 is the
// entry alone, 1 adds its children, and -1 has no limit. A guarded view leaves out what it may
// not read.
//
// To read the entries' content at leisure, call [FS.Pin] first.
func (fsys *FS) List(name string, depth int) ([]Entry, error) {
	fsys.tree.rlock()
	defer fsys.tree.mu.RUnlock()
	var p place
	if err := fsys.find(&p, name, noFollow); err != nil {
		return nil, pathError("lstat", name, err)
	}
	return fsys.list(&p, depth), nil
}

func (fsys *FS) list(p *place, depth int) []Entry {
	entries := append(make([]Entry, 0, 1+p.node.count(depth)), p.entry())
	fsys.tree.lend(p.node)
	p.node.eachEntry(depth, func(path string, l *link) {
		if fsys.allow(Read, path) == nil {
			fsys.tree.lend(l.node)
			entries = append(entries, Entry{Path: path, Parent: l.parent.Ino, Inode: l.node.Inode})
		}
	})
	return entries
}
