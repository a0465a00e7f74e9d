package fusefs

import (
	"io/fs"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// firstStandIn is where the node ids of stand-ins begin. No inode of a tree gets that far.
const firstStandIn = 1 << 63

// A script is what the replayer's thread is told in place of the truth, for one system call. The
// kernel may cache none of it, so any other thread asks again.
type script struct {
	mu      sync.Mutex
	entries map[name]*scriptedEntry
	setAttr func() // runs in the next SETATTR, with the inode locked
}

// A scriptedEntry is what a lookup finds. The zero value is nothing.
type scriptedEntry struct {
	ino      uint64 // if the kernel does not know it, a stand-in takes its place
	mode     fs.FileMode
	unlinked bool // the call takes this name from the inode, which has lost it already in the tree
	used     bool // the kernel has not gone by its cache
}

func (s *script) set(entries map[name]*scriptedEntry, setAttr func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries, s.setAttr = entries, setAttr
}

func (s *script) use(at name) (scriptedEntry, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[at]
	if e == nil {
		return scriptedEntry{}, false
	}
	e.used = true
	return *e, true
}

// confirm refuses a call that would remove from the kernel what is really there.
func (s *script) confirm(names ...name) fuse.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, at := range names {
		if e := s.entries[at]; e == nil || !e.used {
			return fuse.Status(syscall.EAGAIN)
		}
	}
	return fuse.OK
}

func (s *script) takeSetAttr() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	step := s.setAttr
	s.setAttr = nil
	return step
}

func (r *replayer) sent(in *fuse.InHeader) bool { return in.Pid == r.thread.id }

// standIn describes an inode that exists only in the kernel, and only for a moment.
func (r *replayer) standIn(mode fs.FileMode, out *fuse.EntryOut) fuse.Status {
	out.NodeId = firstStandIn + r.standIns.Add(1)
	r.fill(&memvfs.Inode{Ino: out.NodeId, Mode: mode.Type() | 0o700, Links: 1}, 0, &out.Attr)
	return fuse.OK
}

func (r *replayer) Lookup(cancel <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	if !r.sent(in) {
		return r.fileSystem.Lookup(cancel, in, base, out)
	}
	at := name{in.NodeId, base}
	e, scripted := r.script.use(at)
	switch {
	case !scripted:
		return r.with(in.NodeId, func(parent *node) error { return r.findAndMove(parent, base, out) })
	case e.ino == 0:
		return fuse.ENOENT
	}
	n := r.retain(e.ino)
	if n == nil {
		return r.standIn(e.mode, out)
	}
	out.NodeId = n.ino
	r.describe(n, false, &out.Attr)
	if e.unlinked {
		out.Nlink++
	}
	return fuse.OK
}

// findAndMove is find, but lets the kernel move a directory that is in transit to the name.
func (r *replayer) findAndMove(parent *node, base string, out *fuse.EntryOut) error {
	file, err := plumbing.Of(parent.dir).OpenEntry(base)
	if err != nil {
		return err
	}
	at := name{parent.ino, base}
	n := r.remember(at, file, file.Inode())
	if n == nil {
		return syscall.ENOTCONN
	}
	if known := r.nameOf(n); n.dir != nil && known != at && known != inTransit {
		r.Forget(n.ino, 1)
		return syscall.ESTALE // it has only just come here
	}
	r.introduce(n, out)
	return nil
}

func (r *replayer) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if !r.sent(&in.InHeader) {
		return r.fileSystem.SetAttr(cancel, in, out)
	}
	if in.NodeId >= firstStandIn {
		r.fill(&memvfs.Inode{Ino: in.NodeId, Links: 1}, 0, &out.Attr)
		return fuse.OK
	}
	return r.with(in.NodeId, func(n *node) error {
		if step := r.script.takeSetAttr(); step != nil {
			step()
		}
		out.AttrValid = r.describe(n, false, &out.Attr)
		return nil
	})
}

func (r *replayer) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if r.sent(&in.InHeader) {
		in.Flags = syscall.O_RDONLY // it writes nothing, so no guard need allow it
	}
	return r.fileSystem.Open(cancel, in, out)
}

func (r *replayer) Create(cancel <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	if !r.sent(&in.InHeader) {
		return r.fileSystem.Create(cancel, in, base, out)
	}
	return r.standIn(0, &out.EntryOut)
}

func (r *replayer) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	if !r.sent(&in.InHeader) {
		return r.fileSystem.Mkdir(cancel, in, base, out)
	}
	return r.standIn(fs.ModeDir, out)
}

func (r *replayer) Symlink(cancel <-chan struct{}, in *fuse.InHeader, target, base string, out *fuse.EntryOut) fuse.Status {
	if !r.sent(in) {
		return r.fileSystem.Symlink(cancel, in, target, base, out)
	}
	return r.standIn(fs.ModeSymlink, out)
}

func (r *replayer) Unlink(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if !r.sent(in) {
		return r.fileSystem.Unlink(cancel, in, base)
	}
	return r.script.confirm(name{in.NodeId, base})
}

func (r *replayer) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if !r.sent(in) {
		return r.fileSystem.Rmdir(cancel, in, base)
	}
	return r.script.confirm(name{in.NodeId, base})
}

func (r *replayer) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	if !r.sent(&in.InHeader) {
		return r.fileSystem.Rename(cancel, in, oldBase, newBase)
	}
	return r.script.confirm(name{in.NodeId, oldBase}, name{in.Newdir, newBase})
}
