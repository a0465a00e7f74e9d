package fusefs

import (
	"os"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// add runs a step that makes a name, and looks the name up.
func (f *fileSystem) add(parent uint64, name string, out *fuse.EntryOut, step func(dir *memvfs.FS) error) fuse.Status {
	return f.with(parent, func(n *node) error {
		if err := step(n.dir); err != nil {
			return err
		}
		return f.find(n, name, out)
	})
}

func (f *fileSystem) create(parent uint64, name string, flag int, mode uint32, out *fuse.EntryOut) fuse.Status {
	return f.with(parent, func(n *node) error {
		file, err := n.dir.OpenFile(name, os.O_RDWR|os.O_CREATE|memvfs.OpenNoFollow|flag, posix.ModeFromBits(mode))
		if err == nil {
			f.remember(file, out)
		}
		return err
	})
}

// Create may find a file that was made elsewhere since the kernel looked, so the flags still count.
func (f *fileSystem) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	return f.create(in.NodeId, name, int(in.Flags)&(os.O_EXCL|os.O_TRUNC), in.Mode, &out.EntryOut)
}

func (f *fileSystem) Mknod(_ <-chan struct{}, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if in.Mode&unix.S_IFMT != unix.S_IFREG {
		return fuse.EPERM
	}
	return f.create(in.NodeId, name, os.O_EXCL, in.Mode, out)
}

func (f *fileSystem) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.add(in.NodeId, name, out, func(dir *memvfs.FS) error { return dir.Mkdir(name, posix.ModeFromBits(in.Mode)) })
}

func (f *fileSystem) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return f.add(in.NodeId, name, out, func(dir *memvfs.FS) error { return dir.Symlink(target, name) })
}

func (f *fileSystem) Link(_ <-chan struct{}, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	return f.add(in.NodeId, name, out, func(dir *memvfs.FS) error {
		old := f.node(in.Oldnodeid)
		if old == nil {
			return syscall.ENOTCONN
		}
		return dir.LinkFile(old.file, name)
	})
}

func (f *fileSystem) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.with(in.NodeId, func(n *node) error { return n.dir.Unlink(name) })
}

func (f *fileSystem) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return f.with(in.NodeId, func(n *node) error { return n.dir.Rmdir(name) })
}

func (f *fileSystem) Rename(_ <-chan struct{}, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	if in.Flags&^unix.RENAME_NOREPLACE != 0 {
		return fuse.EINVAL
	}
	return f.with(in.NodeId, func(from *node) error {
		to := f.node(in.Newdir)
		if to == nil {
			return syscall.ENOTCONN
		}
		return from.dir.RenameAt(oldName, to.dir, newName, in.Flags == 0)
	})
}
