// Package aferofs makes a [memvfs.FS] an [afero.Fs].
//
// It behaves as afero.OsFs does on Linux, so unlike afero.MemMapFs it makes no missing parents.
// Its files are *memvfs.File, whose Sync is the tree's.
//
// So make os.TempDir() in the tree before calling afero.TempFile with no directory. There is no umask,
// and Chown changes nothing.
package aferofs

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// New returns fsys as an afero.Fs, which is also an [afero.Symlinker].
func New(fsys *memvfs.FS) afero.Fs { return adapter{fsys} }

type adapter struct{ tree *memvfs.FS }

var _ afero.Symlinker = adapter{}

// slash undoes filepath.Join, which afero and its users build names with.
func slash(name string) string { return filepath.ToSlash(name) }

// file keeps a nil pointer from becoming an interface that is not nil.
func file(f *memvfs.File, err error) (afero.File, error) {
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (adapter) Name() string { return "vfsmirror" }

func (a adapter) Create(name string) (afero.File, error) { return file(a.tree.Create(slash(name))) }
func (a adapter) Open(name string) (afero.File, error)   { return file(a.tree.Open(slash(name))) }
func (a adapter) Stat(name string) (fs.FileInfo, error)  { return a.tree.Stat(slash(name)) }
func (a adapter) Remove(name string) error               { return a.tree.Remove(slash(name)) }
func (a adapter) RemoveAll(name string) error            { return a.tree.RemoveAll(slash(name)) }
func (a adapter) Rename(from, to string) error           { return a.tree.Rename(slash(from), slash(to)) }

func (a adapter) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	return file(a.tree.OpenFile(slash(name), flag, perm))
}

func (a adapter) Mkdir(name string, perm fs.FileMode) error { return a.tree.Mkdir(slash(name), perm) }

func (a adapter) MkdirAll(name string, perm fs.FileMode) error {
	return a.tree.MkdirAll(slash(name), perm)
}

func (a adapter) Chmod(name string, mode fs.FileMode) error { return a.tree.Chmod(slash(name), mode) }

func (a adapter) Chtimes(name string, atime, mtime time.Time) error {
	return a.tree.Chtimes(slash(name), atime, mtime)
}

// Chown changes nothing, as the tree has one owner. It fails where it would fail on a disk.
func (a adapter) Chown(name string, uid, gid int) error {
	if _, err := a.Stat(name); err != nil {
		return err
	}
	if os.Getuid() != 0 && (uid != -1 && uid != os.Getuid() || gid != -1 && gid != os.Getgid()) {
		return &fs.PathError{Op: "chown", Path: name, Err: syscall.EPERM}
	}
	return nil
}

func (a adapter) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := a.tree.Lstat(slash(name))
	return info, true, err
}

func (a adapter) SymlinkIfPossible(target, name string) error {
	return a.tree.Symlink(slash(target), slash(name))
}

func (a adapter) ReadlinkIfPossible(name string) (string, error) { return a.tree.Readlink(slash(name)) }
