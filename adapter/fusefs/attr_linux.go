package fusefs

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func unixMode(mode fs.FileMode) uint32 {
	bits := posix.ModeBits(mode)
	switch mode.Type() {
	case fs.ModeDir:
		return bits | unix.S_IFDIR
	case fs.ModeSymlink:
		return bits | unix.S_IFLNK
	}
	return bits | unix.S_IFREG
}

func (f *fileSystem) describe(inode memvfs.Inode, out *fuse.Attr) {
	*out = fuse.Attr{
		Ino: inode.Ino, Mode: unixMode(inode.Mode), Nlink: inode.Links, Owner: f.owner,
		Size: uint64(inode.Size()), Blocks: uint64(inode.Content.Allocated()+511) / 512, Blksize: memvfs.BlockSize,
	}
	mtime, ctime := time.Unix(0, inode.Mtime), time.Unix(0, inode.Ctime)
	out.SetTimes(&mtime, &mtime, &ctime)
}

func (f *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		f.describe(n.file.Inode(), &out.Attr)
		out.AttrValid = cacheSeconds
		return nil
	})
}

// change runs step on a handle that may change the inode.
func (f *fileSystem) change(ino uint64, flag int, step func(*memvfs.File) error) fuse.Status {
	return f.with(ino, func(n *node) error {
		w, err := n.file.OpenWriter(flag)
		if err != nil {
			return err
		}
		defer w.Close()
		return step(w)
	})
}

func (f *fileSystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	// The tree has one owner. Root's chown is let pass, or tar and cp -a would fail for root.
	uid, setUID := in.GetUID()
	gid, setGID := in.GetGID()
	if f.owner.Uid != 0 && (setUID && uid != f.owner.Uid || setGID && gid != f.owner.Gid) {
		return fuse.EPERM
	}
	return f.change(in.NodeId, 0, func(w *memvfs.File) (err error) {
		if size, ok := in.GetSize(); ok {
			err = w.Truncate(int64(size))
		}
		if mode, ok := in.GetMode(); ok && err == nil {
			err = w.Chmod(posix.ModeFromBits(mode))
		}
		if in.Valid&fuse.FATTR_KILL_SUIDGID != 0 && err == nil {
			err = f.dropPrivileges(w)
		}
		if mtime, ok := in.GetMTime(); ok && err == nil {
			err = w.Chtimes(mtime, mtime)
		}
		f.describe(w.Inode(), &out.Attr)
		out.AttrValid = cacheSeconds
		return err
	})
}

// dropPrivileges clears the setuid and setgid bits as Linux does when a file is changed. Left to
// the kernel, it would cost a request before each chown.
func (f *fileSystem) dropPrivileges(w *memvfs.File) error {
	const groupExecute = 0o010
	inode := w.Inode()
	mode := inode.Mode &^ fs.ModeSetuid
	if mode&groupExecute != 0 {
		mode &^= fs.ModeSetgid
	}
	if mode == inode.Mode {
		return nil
	}
	defer f.stale.addInode(inode.Ino, memvfs.Range{}) // the reply to a write has no attributes
	return w.Chmod(mode)
}

// Access goes by what would happen: the guard decides on writing, and the mode only on executing.
func (f *fileSystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	if in.Mask&unix.W_OK != 0 {
		if code := f.mayChange(in.NodeId); !code.Ok() {
			return code
		}
	}
	return f.with(in.NodeId, func(n *node) error {
		if in.Mask&unix.X_OK != 0 && n.dir == nil && n.file.Inode().Mode&0o111 == 0 {
			return syscall.EACCES
		}
		return nil
	})
}

func (f *fileSystem) mayChange(ino uint64) fuse.Status {
	return f.change(ino, 0, func(*memvfs.File) error { return nil })
}

func (f *fileSystem) Readlink(_ <-chan struct{}, in *fuse.InHeader) (target []byte, code fuse.Status) {
	code = f.with(in.NodeId, func(n *node) error {
		target = []byte(n.file.Inode().Target)
		return nil
	})
	return target, code
}

func (f *fileSystem) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	const unit = 4096
	usage := f.tree.Usage()
	free := uint64(max(0, usage.MaxBytes-usage.Bytes)) / unit
	*out = fuse.StatfsOut{
		Bsize: unit, Frsize: unit, NameLen: memvfs.MaxNameLen,
		Blocks: uint64(usage.MaxBytes) / unit, Bfree: free, Bavail: free,
		Files: uint64(usage.MaxEntries), Ffree: uint64(max(0, usage.MaxEntries-usage.Entries)),
	}
	return fuse.OK
}
