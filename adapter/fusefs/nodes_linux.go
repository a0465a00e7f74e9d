package fusefs

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// cacheSeconds is how long the kernel may trust an answer. It is told of every change.
const cacheSeconds = 24 * 60 * 60

// A fileSystem answers the kernel. It keeps nothing per open file, only a node for each inode
// that the kernel knows, so the kernel need not report opens and closes.
type fileSystem struct {
	fuse.RawFileSystem // ENOSYS for the rest, which makes the kernel stop asking

	tree       *memvfs.FS
	restricted bool
	owner      fuse.Owner
	stale      *staleSet

	mu    sync.RWMutex
	nodes map[uint64]*node // by inode number; nil once closed
}

// A node keeps its inode alive, with or without a name, until the kernel forgets it.
type node struct {
	file    *memvfs.File
	dir     *memvfs.FS // starts at the inode, if it is a directory
	lookups uint64     // guarded by fileSystem.mu
	listing atomic.Pointer[[]fuse.DirEntry]
}

func newFileSystem(tree *memvfs.FS) (*fileSystem, error) {
	f := &fileSystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		restricted:    tree.Restricted(),
		owner:         fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
		nodes:         make(map[uint64]*node),
	}
	f.tree = tree.WithOrigin(f)
	root, err := f.tree.OpenEntry("/")
	if err != nil {
		return nil, err
	}
	f.remember(root, new(fuse.EntryOut))
	f.stale, err = newStaleSet(f)
	if err != nil {
		root.Close()
		return nil, err
	}
	return f, nil
}

// close lets go of the tree. It may be called twice.
func (f *fileSystem) close() {
	f.stale.close()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, n := range f.nodes {
		n.file.Close()
	}
	f.nodes = nil
}

func (f *fileSystem) node(ino uint64) *node {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.nodes[ino]
}

// withContent lists the files that the kernel knows and may have pages of.
func (f *fileSystem) withContent() (inos []uint64) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for ino, n := range f.nodes {
		if n.file.Inode().Content.Size() > 0 {
			inos = append(inos, ino)
		}
	}
	return inos
}

// with runs step on the node that a request names.
func (f *fileSystem) with(ino uint64, step func(*node) error) fuse.Status {
	n := f.node(ino)
	if n == nil {
		return fuse.Status(syscall.ENOTCONN)
	}
	return status(step(n))
}

// status is the errno of an error. A store's may have none, and must not pass for ENOSYS, which
// the kernel takes for success from then on.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok && errno != syscall.ENOSYS {
		return fuse.Status(errno)
	}
	return fuse.EIO
}

// remember counts one lookup of an inode, takes over its handle and describes it in out.
func (f *fileSystem) remember(file *memvfs.File, out *fuse.EntryOut) {
	inode := file.Inode()
	f.mu.Lock()
	n := f.nodes[inode.Ino]
	if n == nil {
		n = &node{file: file}
		if inode.Mode.IsDir() {
			n.dir, _ = file.At() // fails only for other types
		}
	}
	n.lookups++
	kept := f.nodes != nil && n.file == file
	if kept {
		f.nodes[inode.Ino] = n
	}
	f.mu.Unlock()
	// Read again: only from here on does a change count as one that the kernel must hear of.
	f.describe(file.Inode(), &out.Attr)
	out.NodeId, out.EntryValid, out.AttrValid = inode.Ino, cacheSeconds, cacheSeconds
	if !kept {
		file.Close()
	}
}

// find looks a name up for the kernel.
func (f *fileSystem) find(parent *node, name string, out *fuse.EntryOut) error {
	file, err := parent.dir.OpenEntry(name)
	if err == nil {
		f.remember(file, out)
	}
	return err
}

func (f *fileSystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	code := f.with(in.NodeId, func(parent *node) error { return f.find(parent, name, out) })
	if code == fuse.ENOENT { // node id 0 is an absence that may be cached
		out.EntryValid = cacheSeconds
		return fuse.OK
	}
	return code
}

func (f *fileSystem) Forget(ino, lookups uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.nodes[ino]; n != nil {
		n.lookups -= lookups
		if n.lookups == 0 {
			delete(f.nodes, ino)
			n.file.Close()
		}
	}
}
