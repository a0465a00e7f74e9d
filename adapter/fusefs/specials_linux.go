package fusefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// FIFOs and sockets, the special files, are only names: the kernel carries their data. A tree
// cannot hold them, so each mount has a second tree, with the file /PARENT/NAME for each. Its node
// id is that file's inode number plus firstSpecial, and its size tells its type.
const (
	firstSpecial = 1 << 62
	maxSpecials  = 1 << 16
	socketSize   = 1
)

func isSpecial(ino uint64) bool { return ino >= firstSpecial }

func specialsDir(parent uint64) string { return fmt.Sprint("/", parent) }

func specialPath(at name) string { return specialsDir(at.parent) + "/" + at.base }

// asSpecial returns the special file that an inode of the second tree stands for.
func asSpecial(inode memvfs.Inode) memvfs.Inode {
	inode.Ino += firstSpecial
	if inode.Size() == socketSize {
		inode.Mode |= fs.ModeSocket
	} else {
		inode.Mode |= fs.ModeNamedPipe
	}
	inode.Content = memvfs.Content{}
	return inode
}

// hasSpecial reports whether a name is a special file. The tree's own entries come first.
func (f *fileSystem) hasSpecial(parent *node, base string) bool {
	if !f.anySpecial.Load() {
		return false
	}
	_, err := f.specials.Lstat(specialPath(name{parent.ino, base}))
	return err == nil && !parent.has(base)
}

func (n *node) has(base string) bool {
	_, err := n.dir.Lstat(base)
	return err == nil
}

// specialsIn lists a directory's special files.
func (f *fileSystem) specialsIn(ino uint64) []memvfs.Entry {
	if !f.anySpecial.Load() {
		return nil
	}
	entries, err := f.specials.List(specialsDir(ino), 1)
	if err != nil {
		return nil
	}
	return entries[1:]
}

// addSpecial runs step, which gives a special file a name in the second tree.
func (f *fileSystem) addSpecial(parent *node, base string, step func(path string) error) error {
	if err := parent.mayChange(); err != nil {
		return err
	}
	if err := f.specials.MkdirAll(specialsDir(parent.ino), 0o700); err != nil {
		return err
	}
	f.anySpecial.Store(true)
	return step(specialPath(name{parent.ino, base}))
}

func (f *fileSystem) makeSpecial(parent *node, base string, mode uint32, out *fuse.EntryOut) error {
	if parent.has(base) {
		return syscall.EEXIST
	}
	err := f.addSpecial(parent, base, func(path string) error {
		file, err := f.specials.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, posix.ModeFromBits(mode))
		if err != nil {
			return err
		}
		defer file.Close()
		if mode&unix.S_IFMT == unix.S_IFSOCK {
			return file.Truncate(socketSize)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return f.find(parent, base, out)
}

func (f *fileSystem) unlinkSpecial(parent *node, base string) error {
	if err := parent.mayChange(); err != nil {
		return err
	}
	return f.specials.Unlink(specialPath(name{parent.ino, base}))
}

func (f *fileSystem) renameSpecial(from *node, oldBase string, to *node, newBase string, replace bool) error {
	if err := from.mayChange(); err != nil {
		return err
	}
	if !replace && to.has(newBase) {
		return syscall.EEXIST
	}
	return f.addSpecial(to, newBase, func(path string) error {
		if err := to.dir.Unlink(newBase); err != nil && !errors.Is(err, syscall.ENOENT) {
			return err
		}
		return f.specials.Rename(specialPath(name{from.ino, oldBase}), path)
	})
}

// dropShadowed removes a special file whose name the tree has taken.
func (f *fileSystem) dropShadowed(at name) {
	if !f.anySpecial.Load() {
		return
	}
	if parent := f.node(at.parent); parent != nil && parent.has(at.base) {
		_ = f.specials.Unlink(specialPath(at)) // there is seldom one
	}
}

// checkNoSpecials refuses to remove or replace a directory that only the tree takes for empty.
func (f *fileSystem) checkNoSpecials(parent *node, base string) error {
	if !f.anySpecial.Load() {
		return nil
	}
	info, err := parent.dir.Lstat(base)
	if err == nil && len(f.specialsIn(info.Sys().(*memvfs.Stat).Ino)) > 0 {
		return syscall.ENOTEMPTY
	}
	return nil
}

// dropOrphans removes the special files of a node that the kernel has forgotten, if it is a
// directory that is gone.
func (f *fileSystem) dropOrphans(n *node) {
	if n.dir != nil && f.anySpecial.Load() && n.file.Inode().Links == 0 {
		_ = f.specials.RemoveAll(specialsDir(n.ino)) // nothing makes that fail
	}
}
