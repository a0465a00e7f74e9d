package fusefs

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// nextWriteWait is how long a truncation is left to be settled by a write, as most are.
const nextWriteWait = 10 * time.Millisecond

func unixMode(mode fs.FileMode) uint32 {
	bits := posix.ModeBits(mode)
	switch mode.Type() {
	case fs.ModeDir:
		return bits | unix.S_IFDIR
	case fs.ModeSymlink:
		return bits | unix.S_IFLNK
	case fs.ModeNamedPipe:
		return bits | unix.S_IFIFO
	case fs.ModeSocket:
		return bits | unix.S_IFSOCK
	}
	return bits | unix.S_IFREG
}

// describe returns for how many seconds the kernel may keep the attributes. wait is for
// [view.stat], and is set unless the request has the inode locked or comes from the notifier.
func (f *fileSystem) describe(n *node, wait bool, out *fuse.Attr) (seconds uint64) {
	if n.view == nil {
		inode := n.file.Inode()
		if isSpecial(n.ino) {
			inode = asSpecial(inode)
		}
		f.fill(&inode, inode.Size(), out)
		return cacheSeconds
	}
	inode, size, behind := n.view.stat(wait)
	f.fill(&inode, size, out)
	if behind {
		f.notifier.addInode(n.ino, staleInode{})
	}
	if behind || inode.Links == 0 { // no record tells of a change to a file with no name
		return 0
	}
	if !n.view.readers.untrack() {
		return 0
	}
	return cacheSeconds
}

func (f *fileSystem) fill(inode *memvfs.Inode, size int64, out *fuse.Attr) {
	*out = fuse.Attr{
		Ino: inode.Ino, Mode: unixMode(inode.Mode), Nlink: inode.Links, Owner: f.owner,
		Size: uint64(size), Blocks: uint64(inode.Content.Allocated()+511) / 512, Blksize: content.BlockSize,
	}
	mtime, ctime := time.Unix(0, inode.Mtime), time.Unix(0, inode.Ctime)
	out.SetTimes(&mtime, &mtime, &ctime)
}

func (f *fileSystem) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		out.AttrValid = f.describe(n, true, &out.Attr)
		if n.view != nil && in.Flags()&fuse.FUSE_GETATTR_FH != 0 { // as a read asks
			n.view.readers.add(in.Pid)
		}
		return nil
	})
}

// change runs step on a handle that may change the inode.
func (f *fileSystem) change(ino uint64, flag int, step func(*node, *memvfs.File) error) fuse.Status {
	return f.with(ino, func(n *node) error {
		w, err := plumbing.OpenWriter(n.file, flag)
		if err != nil {
			return err
		}
		defer w.Close()
		return step(n, w)
	})
}

func (f *fileSystem) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	// The tree has one owner. Root's chown is let pass, or tar and cp -a would fail for root.
	uid, setUID := in.GetUID()
	gid, setGID := in.GetGID()
	if f.owner.Uid != 0 && (setUID && uid != f.owner.Uid || setGID && gid != f.owner.Gid) {
		return fuse.EPERM
	}
	return f.change(in.NodeId, 0, func(n *node, w *memvfs.File) error {
		if err := f.setAttr(n, w, in); err != nil {
			return err
		}
		out.AttrValid = f.describe(n, false, &out.Attr)
		return nil
	})
}

func (f *fileSystem) setAttr(n *node, w *memvfs.File, in *fuse.SetAttrIn) error {
	size, setSize := in.GetSize()
	if setSize {
		if err := f.truncate(n, w, int64(size)); err != nil {
			return err
		}
	}
	if mode, ok := in.GetMode(); ok {
		if err := w.Chmod(posix.ModeFromBits(mode)); err != nil {
			return err
		}
	}
	if in.Valid&fuse.FATTR_KILL_SUIDGID != 0 {
		if err := f.dropPrivileges(w); err != nil {
			return err
		}
	}
	mtime, setMtime := in.GetMTime()
	if !setMtime {
		return nil
	}
	// Pages that were changed through a mapping would come later, and bring a time of their own.
	// During a truncation the kernel sends none, and would wait for ever if told to.
	if n.view != nil && !setSize {
		f.drop(n.ino, everything)
	}
	return w.Chtimes(mtime, mtime)
}

func (f *fileSystem) truncate(n *node, w *memvfs.File, size int64) error {
	if err := w.Truncate(size); err != nil {
		return err
	}
	before, filled := n.view.truncated(size)
	if filled { // by a change made elsewhere
		f.clear(n, func() { f.dropDuringTruncation(n, from(before)) })
		f.grow(n, size)
	}
	if n.view.isCut() {
		time.AfterFunc(nextWriteWait, func() {
			if n.view.isCut() { // only the inode's lock tells that the kernel has taken in the reply
				f.notifier.addInode(n.ino, staleInode{lock: true})
			}
		})
	}
	return nil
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
	defer f.notifier.addInode(inode.Ino, staleInode{}) // the reply to a write has no attributes
	return w.Chmod(mode)
}

// Access goes by what would happen: the guard decides on writing, and the mode only on executing.
func (f *fileSystem) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	return f.with(in.NodeId, func(n *node) error {
		if in.Mask&unix.W_OK != 0 {
			if err := n.mayChange(); err != nil {
				return err
			}
		}
		if in.Mask&unix.X_OK != 0 && n.dir == nil && n.file.Inode().Mode&0o111 == 0 {
			return syscall.EACCES
		}
		return nil
	})
}

func (n *node) mayChange() error {
	w, err := plumbing.OpenWriter(n.file, 0)
	if err != nil {
		return err
	}
	return w.Close()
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
