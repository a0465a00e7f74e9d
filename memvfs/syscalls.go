package memvfs

import (
	"io/fs"
	"os"
	"syscall"
)

// This file has what Linux offers beyond package os, for a server that is asked about inodes and
// directories instead of paths. [File.At] gives the directories.

func (fsys internals) OpenEntry(name string) (*File, error) {
	return fsys.openExisting(name, os.O_RDONLY, func(p *place) error { return fsys.find(p, name, noFollow) })
}

// Inode returns the state of the open file.
func (f *File) Inode() Inode { return f.inode() }

func (internals) OpenWriter(f *File, flag int) (w *File, err error) {
	err = f.whileOpen("open", func() error {
		f.fsys.tree.mu.Lock()
		defer f.fsys.tree.mu.Unlock()
		p, err := f.placeThat(func(p *place) error { return f.fsys.mayChange(p.path()) })
		if err != nil {
			return err
		}
		flag = os.O_WRONLY | flag&os.O_APPEND
		if !f.node.Mode.IsRegular() {
			flag = os.O_RDONLY // only its mode and time can change
		}
		w = &File{fsys: f.fsys, name: f.name, flag: flag, at: *p}
		w.hold()
		return nil
	})
	return w, err
}

// placeThat returns one of the file's names that passes check, or else the first error.
func (f *File) placeThat(check func(*place) error) (*place, error) {
	err := check(f.place())
	if err == nil {
		return &f.at, nil
	}
	f.fsys.tree.loadNames(f.node)
	for l := f.node.names; l != nil; l = l.next {
		if p := (&place{dir: l.parent, name: l.name, link: l, node: f.node}); check(p) == nil {
			return p, nil
		}
	}
	return nil, err
}

// Extend is Truncate, but leaves alone a file that is at least this long.
func (f *File) Extend(size int64) error {
	return f.whileOpen("fallocate", func() error {
		return f.fsys.change(func() error {
			switch {
			case f.flag&accessMode == os.O_RDONLY:
				return syscall.EBADF
			case f.fsys.tree.sealed:
				return syscall.EROFS
			case size <= f.node.Content.Size():
				return nil
			}
			return f.fsys.tree.truncate(f.place(), size)
		})
	})
}

func (fsys internals) LinkFile(f *File, newname string) error {
	return f.whileOpen("link", func() error {
		return fsys.change(func() error {
			var to place
			if err := fsys.findFree(&to, newname); err != nil {
				return err
			}
			if f.fsys.tree != fsys.tree {
				return syscall.EXDEV
			}
			if f.node.Links == 0 {
				return syscall.ENOENT
			}
			from, err := f.placeThat(func(p *place) error { return fsys.mayChange(p.dir.dir.path()) })
			if err != nil {
				return err
			}
			return fsys.link(from, &to)
		})
	})
}

// Unlink is Remove for anything but a directory, which is EISDIR.
func (fsys *FS) Unlink(name string) error {
	return pathError("unlink", name, fsys.removeIf(name, 0, syscall.EISDIR))
}

// Rmdir is Remove for a directory. Anything else is ENOTDIR.
func (fsys *FS) Rmdir(name string) error {
	return pathError("rmdir", name, fsys.removeIf(name, fs.ModeDir, syscall.ENOTDIR))
}

func (fsys *FS) removeIf(name string, dirBit fs.FileMode, otherwise error) error {
	fsys.lock()
	defer fsys.end()
	var p place
	if fsys.find(&p, name, asEntry) == nil && p.node.Mode&fs.ModeDir != dirBit {
		return otherwise
	}
	return fsys.removeOne(name)
}

// RenameAt is Rename with a relative newpath starting where those of dest do, as for renameat2(2).
// Unless replace is set, an existing newpath is EEXIST. dest gives nothing else: the guard is that
// of fsys.
func (fsys *FS) RenameAt(oldpath string, dest *FS, newpath string, replace bool) error {
	return linkError("rename", oldpath, newpath, fsys.change(func() error {
		if dest.tree != fsys.tree {
			return syscall.EXDEV
		}
		var from, to place
		if err := fsys.resolve(&from, oldpath, asEntry); err != nil {
			return err
		}
		there := *fsys
		there.start = dest.start
		if err := there.resolve(&to, newpath, asEntry); err != nil {
			return err
		}
		if !replace && from.node != nil && to.node != nil {
			return syscall.EEXIST
		}
		return fsys.rename(&from, &to)
	}))
}
