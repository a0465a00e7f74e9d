package fusefs

import (
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// add runs a step that makes a name, and looks the name up.
func (f *fileSystem) add(parent uint64, name string, out *fuse.EntryOut, step func(parent *node) error) fuse.Status {
	return f.with(parent, func(n *node) error {
		if err := step(n); err != nil {
			return err
		}
		return f.find(n, name, out)
	})
}

func (f *fileSystem) create(at name, flag int, mode uint32, out *fuse.EntryOut) fuse.Status {
	return f.with(at.parent, func(n *node) error {
		file, err := n.dir.OpenFile(at.base, os.O_RDWR|os.O_CREATE|memvfs.OpenNoFollow|flag, posix.ModeFromBits(mode))
		if err != nil {
			return err
		}
		return f.enter(at, file, file.Inode(), out)
	})
}

// Create may find a file that was made elsewhere since the kernel looked, so the flags still count.
func (f *fileSystem) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	return f.create(name{in.NodeId, base}, int(in.Flags)&(os.O_EXCL|os.O_TRUNC), in.Mode, &out.EntryOut)
}

func (f *fileSystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	switch in.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return f.create(name{in.NodeId, base}, os.O_EXCL, in.Mode, out)
	case unix.S_IFIFO, unix.S_IFSOCK:
		return f.with(in.NodeId, func(n *node) error { return f.makeSpecial(n, base, in.Mode, out) })
	}
	return fuse.EPERM
}

func (f *fileSystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.add(in.NodeId, name, out, func(n *node) error { return n.dir.Mkdir(name, posix.ModeFromBits(in.Mode)) })
}

func (f *fileSystem) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return f.add(in.NodeId, name, out, func(n *node) error { return n.dir.Symlink(target, name) })
}

func (f *fileSystem) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	old := f.node(in.Oldnodeid)
	if old == nil {
		return fuse.Status(syscall.ENOTCONN)
	}
	return f.add(in.NodeId, name, out, func(n *node) error {
		if isSpecial(old.ino) {
			return f.addSpecial(n, name, func(path string) error { return plumbing.Of(f.specials).LinkFile(old.file, path) })
		}
		return plumbing.Of(n.dir).LinkFile(old.file, name)
	})
}

func (f *fileSystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		if f.hasSpecial(n, name) {
			return f.unlinkSpecial(n, name)
		}
		return n.dir.Unlink(name)
	})
}

func (f *fileSystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		if err := f.checkNoSpecials(n, name); err != nil {
			return err
		}
		return n.dir.Rmdir(name)
	})
}

func (f *fileSystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	if in.Flags&^unix.RENAME_NOREPLACE != 0 {
		return fuse.EINVAL
	}
	replace := in.Flags == 0
	return f.with(in.NodeId, func(from *node) error {
		to := f.node(in.Newdir)
		if to == nil {
			return syscall.ENOTCONN
		}
		if f.hasSpecial(from, oldName) {
			return f.renameSpecial(from, oldName, to, newName, replace)
		}
		if err := f.checkNoSpecials(to, newName); err != nil {
			return err
		}
		if err := from.dir.RenameAt(oldName, to.dir, newName, replace); err != nil {
			return err
		}
		at := name{to.ino, newName}
		f.dropShadowed(at)
		if info, err := to.dir.Lstat(newName); err == nil && info.IsDir() {
			f.setName(info.Sys().(*memvfs.Stat).Ino, at)
		}
		return nil
	})
}
