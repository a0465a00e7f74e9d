package memvfs

import "syscall"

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
//
// It is asked for Read on every path, whether or not that exists. It is asked for Write on the file
// to change or, to add, remove or rename an entry, on its directory. So listing a readable directory
// shows all its names, and a hard link in a writable place is writable.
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
	view.alias = alias{name: name, target: target}
	return &view
}

func (fsys internals) WithFallbackAlias(name, target string) *FS {
	view := fsys.WithAlias(name, target)
	view.alias.fallback = true
	return view
}

type alias struct {
	name, target string
	fallback     bool
}

// applies reports whether the alias stands for this name in the top directory.
func (a alias) applies(top *node, name string, absolute bool) bool {
	if name != a.name || name == "" {
		return false
	}
	return !a.fallback || absolute && top.dir.children[name] == nil
}

func (fsys *FS) allow(access Access, path string) error {
	if fsys.guard == nil {
		return nil
	}
	return fsys.guard(access, path)
}

func (fsys internals) Restricted() bool {
	fsys.tree.mu.RLock()
	defer fsys.tree.mu.RUnlock()
	return fsys.guard != nil || fsys.tree.sealed
}

// At returns a view in which relative paths start at this directory, wherever it moves, as they
// do for openat(2). The view outlives the handle.
func (f *File) At() (*FS, error) {
	if f.node.dir == nil {
		return nil, pathError("chdir", f.name, syscall.ENOTDIR)
	}
	view := *f.fsys
	view.start = f.node
	return &view, nil
}
