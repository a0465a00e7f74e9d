// Package billyfs makes a [memvfs.FS] a [billy.Filesystem], for go-git and other users of go-billy.
//
// As in billy's own file systems, names are cleaned before use, and creating or renaming makes
// missing parents. Files also have the methods of *memvfs.File, such as Sync, in a chroot too.
//
// No name or symlink leads out of a chroot, and an absolute symlink made in one starts at its root.
// Lock excludes the handles of all adapters of one *memvfs.FS, but not programs on a mount. There is no umask.
package billyfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

const parentMode = 0o755

// New returns fsys as a billy.Filesystem, which is also a [billy.Chmod].
func New(fsys *memvfs.FS) billy.Filesystem { return &adapter{tree: fsys, whole: fsys} }

// adapter does its own chroots: those of billy's helper hide Sync, and stat each name of each path.
type adapter struct {
	tree  *memvfs.FS // confined to root
	whole *memvfs.FS // as given to New
	outer *adapter   // that it is a chroot of
	root  string     // clean and absolute, but empty for "/"
}

// locate returns the path in the tree for a name.
func (a *adapter) locate(name string) (string, error) {
	name = filepath.ToSlash(name)
	inside := path.Clean(strings.TrimLeft(name, "/"))
	switch {
	case inside == ".." || strings.HasPrefix(inside, "../"):
		return "", billy.ErrCrossedBoundary
	case inside == ".":
		return a.Root(), nil
	}
	return a.root + "/" + inside, nil
}

// do runs a step on the path for a name.
func (a *adapter) do(name string, step func(string) error) error {
	name, err := a.locate(name)
	if err == nil {
		err = step(name)
	}
	if errors.Is(err, billy.ErrCrossedBoundary) {
		return billy.ErrCrossedBoundary // billy's users compare with ==
	}
	return err
}

// at is do for a step with a result.
func at[T any](a *adapter, name string, step func(string) (T, error)) (result T, err error) {
	err = a.do(name, func(full string) (err error) {
		result, err = step(full)
		return err
	})
	return result, err
}

// create runs a step that makes a name, and again with the name's parents if they were missing.
func (a *adapter) create(name string, step func(string) error) error {
	return a.do(name, func(full string) error {
		err := step(full)
		if errors.Is(err, fs.ErrNotExist) {
			err = a.mkdirAll(path.Dir(full), parentMode)
			if err == nil {
				err = step(full)
			}
		}
		return err
	})
}

func (a *adapter) mkdirAll(full string, perm fs.FileMode) error {
	if _, err := a.tree.Stat(a.Root()); err != nil && a.outer != nil {
		if err := a.outer.mkdirAll(a.Root(), parentMode); err != nil {
			return err
		}
	}
	return a.tree.MkdirAll(full, perm)
}

func (a *adapter) Create(name string) (billy.File, error) {
	return a.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
}

func (a *adapter) Open(name string) (billy.File, error) { return a.OpenFile(name, os.O_RDONLY, 0) }

func (a *adapter) OpenFile(name string, flag int, perm fs.FileMode) (opened billy.File, err error) {
	open := func(full string) (err error) {
		opened, err = a.file(a.tree.OpenFile(full, flag, perm))
		return err
	}
	if flag&os.O_CREATE != 0 {
		err = a.create(name, open)
	} else {
		err = a.do(name, open)
	}
	return opened, err
}

// TempFile takes an empty dir for the root, where a rename out of it is sure to work.
func (a *adapter) TempFile(dir, prefix string) (billy.File, error) {
	if err := a.MkdirAll(dir, parentMode); err != nil {
		return nil, err
	}
	return at(a, dir, func(full string) (billy.File, error) { return a.file(a.tree.CreateTemp(full, prefix+"*")) })
}

func (a *adapter) Stat(name string) (fs.FileInfo, error)  { return at(a, name, a.tree.Stat) }
func (a *adapter) Lstat(name string) (fs.FileInfo, error) { return at(a, name, a.tree.Lstat) }
func (a *adapter) Remove(name string) error               { return a.do(name, a.tree.Remove) }
func (a *adapter) Join(names ...string) string            { return filepath.Join(names...) }

func (a *adapter) Chmod(name string, mode fs.FileMode) error {
	return a.do(name, func(full string) error { return a.tree.Chmod(full, mode) })
}

func (a *adapter) MkdirAll(name string, perm fs.FileMode) error {
	return a.do(name, func(full string) error { return a.mkdirAll(full, perm) })
}

func (a *adapter) Rename(from, to string) error {
	return a.do(from, func(from string) error {
		if _, err := a.tree.Lstat(from); err != nil { // before any parent is made in vain
			return err
		}
		return a.create(to, func(to string) error { return a.tree.Rename(from, to) })
	})
}

func (a *adapter) ReadDir(name string) ([]fs.FileInfo, error) {
	dir, err := at(a, name, a.tree.Open)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdir(0)
}

// Symlink starts an absolute target at the root, and Readlink takes that back.
func (a *adapter) Symlink(target, name string) error {
	target = filepath.ToSlash(target)
	if path.IsAbs(target) {
		target = a.root + target
	}
	return a.create(name, func(full string) error { return a.tree.Symlink(target, full) })
}

func (a *adapter) Readlink(name string) (string, error) {
	target, err := at(a, name, a.tree.Readlink)
	if strings.HasPrefix(target, a.root+"/") {
		target = target[len(a.root):]
	}
	return filepath.FromSlash(target), err
}

func (a *adapter) Root() string {
	if a.root == "" {
		return "/"
	}
	return a.root
}

// Chroot confines to a directory, which need not exist yet. No symlink leads out of it.
func (a *adapter) Chroot(name string) (billy.Filesystem, error) {
	full, err := a.locate(name)
	if err != nil {
		return nil, err
	}
	root, err := a.whole.Resolve(full)
	if err != nil {
		return nil, err
	}
	tree := a.tree.WithGuard(func(_ memvfs.Access, at string) error {
		switch {
		case memvfs.Within(at, root):
			return nil
		case memvfs.Within(root, at): // where a walk to a root that does not exist yet ends
			return syscall.ENOENT
		}
		return billy.ErrCrossedBoundary
	})
	return &adapter{tree: tree, whole: a.whole, outer: a, root: strings.TrimSuffix(full, "/")}, nil
}
