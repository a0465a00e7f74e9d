package fusefs

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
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
	kernel     *fuse.Server
	notifier   *notifier
	appends    appendHold

	specials   *memvfs.FS // see firstSpecial
	anySpecial atomic.Bool

	mu    sync.RWMutex
	nodes map[uint64]*node // by inode number; nil once closed
}

// A node keeps its inode alive, with or without a name, until the kernel forgets it.
type node struct {
	ino     uint64
	file    *memvfs.File
	lookups uint64 // guarded by fileSystem.mu

	// Of a directory:
	dir     *memvfs.FS // starts at the inode
	name    name       // guarded by fileSystem.mu: where the kernel has it
	listing atomic.Pointer[[]fuse.DirEntry]

	// Of a regular file:
	view *view
}

// A name is an entry of a directory.
type name struct {
	parent uint64
	base   string
}

func newFileSystem(tree *memvfs.FS) (*fileSystem, error) {
	f := &fileSystem{
		RawFileSystem: fuse.NewDefaultRawFileSystem(),
		restricted:    plumbing.Of(tree).Restricted(),
		owner:         fuse.Owner{Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())},
		specials:      memvfs.New(&memvfs.Options{MaxEntries: maxSpecials}),
		nodes:         make(map[uint64]*node),
	}
	f.tree = tree.WithOrigin(f)
	root, err := plumbing.Of(f.tree).OpenEntry("/")
	if err != nil {
		return nil, err
	}
	f.remember(name{}, root, root.Inode())
	f.notifier, err = newNotifier(f)
	if err != nil {
		root.Close()
		return nil, err
	}
	return f, nil
}

// Init runs before the first request.
func (f *fileSystem) Init(kernel *fuse.Server) { f.kernel = kernel }

// close lets go of the tree. It may be called twice.
func (f *fileSystem) close() {
	f.notifier.close()
	f.mu.Lock()
	nodes := f.nodes
	f.nodes = nil
	f.mu.Unlock()
	for _, n := range nodes {
		n.file.Close()
		f.appends.end(n.ino)
	}
}

func newNode(at name, file *memvfs.File, inode *memvfs.Inode) *node {
	n := &node{ino: inode.Ino, file: file}
	switch {
	case inode.Mode.IsDir():
		n.dir, _ = file.At() // fails only for other types
		n.name = at
	case inode.Mode.IsRegular():
		n.view = &view{file: file, content: inode.Content, size: inode.Size(), mtime: inode.Mtime}
	}
	return n
}

// node returns nil for an inode that the kernel does not know.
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
		if n.view != nil {
			inos = append(inos, ino)
		}
	}
	return inos
}

// with runs step on the node that a request names.
func (f *fileSystem) with(ino uint64, step func(*node) error) fuse.Status {
	if ino >= firstStandIn { // a program has come upon it, and the kernel will look the name up again
		return fuse.Status(syscall.ESTALE)
	}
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

// remember counts one lookup of an inode, and takes over its handle. It returns nil once closed.
func (f *fileSystem) remember(at name, file *memvfs.File, inode memvfs.Inode) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.nodes == nil {
		file.Close()
		return nil
	}
	n := f.nodes[inode.Ino]
	if n == nil {
		n = newNode(at, file, &inode)
		f.nodes[n.ino] = n
	} else {
		file.Close()
	}
	n.lookups++
	return n
}

// retain counts one more lookup of an inode. It returns nil if the kernel does not know it.
func (f *fileSystem) retain(ino uint64) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[ino]
	if n != nil {
		n.lookups++
	}
	return n
}

// nameOf returns where the kernel has a directory.
func (f *fileSystem) nameOf(dir *node) name {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return dir.name
}

// setName notes where the kernel has an inode, which matters if it is a directory.
func (f *fileSystem) setName(ino uint64, at name) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := f.nodes[ino]; n != nil && n.dir != nil {
		n.name = at
	}
}

// inTransit is the name of a directory while the kernel may have it in either of two places.
var inTransit = name{}

// errMoving hides a directory under its new name until the notifier has moved it in the kernel. A
// lookup would move it too, but gives ESTALE whenever the locks for that are taken.
var errMoving = errors.New("the directory is being moved")

// enter answers a request that found or made a file under a name. It takes over the handle.
func (f *fileSystem) enter(at name, file *memvfs.File, inode memvfs.Inode, out *fuse.EntryOut) error {
	n := f.remember(at, file, inode)
	if n == nil {
		return syscall.ENOTCONN
	}
	if n.dir != nil && f.nameOf(n) != at {
		f.Forget(n.ino, 1)
		f.notifier.locate(n.ino)
		return errMoving
	}
	f.introduce(n, out)
	return nil
}

func (f *fileSystem) introduce(n *node, out *fuse.EntryOut) {
	out.NodeId, out.EntryValid = n.ino, cacheSeconds
	out.AttrValid = f.describe(n, true, &out.Attr)
}

// find looks a name up for the kernel.
func (f *fileSystem) find(parent *node, base string, out *fuse.EntryOut) error {
	at := name{parent.ino, base}
	if f.hasSpecial(parent, base) {
		file, err := plumbing.Of(f.specials).OpenEntry(specialPath(at))
		if err != nil {
			return err
		}
		return f.enter(at, file, asSpecial(file.Inode()), out)
	}
	file, err := plumbing.Of(parent.dir).OpenEntry(base)
	if err != nil {
		return err
	}
	return f.enter(at, file, file.Inode(), out)
}

func (f *fileSystem) Lookup(_ <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	return f.with(in.NodeId, func(parent *node) error {
		err := f.find(parent, base, out)
		switch {
		case errors.Is(err, errMoving):
			return syscall.ENOENT
		case errors.Is(err, syscall.ENOENT):
			out.EntryValid = cacheSeconds // node id 0 is an absence that may be cached
			return nil
		}
		return err
	})
}

func (f *fileSystem) Forget(ino, lookups uint64) {
	n := f.uncount(ino, lookups)
	if n != nil {
		f.dropOrphans(n)
		n.file.Close()
		f.appends.end(ino)
	}
}

// uncount takes back lookups of an inode. If none is left, it removes the node and returns it.
func (f *fileSystem) uncount(ino, lookups uint64) *node {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.nodes[ino]
	if n == nil {
		return nil
	}
	n.lookups -= lookups
	if n.lookups > 0 {
		return nil
	}
	delete(f.nodes, ino)
	return n
}
