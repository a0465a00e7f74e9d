package fusefs

import (
	"context"
	"math"
	"path"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

var everything = memvfs.Range{Len: math.MaxInt64}

// A staleSet is what the kernel has cached and someone else has changed.
//
// Telling the kernel can wait for a request in progress, so the subscriber only merges records into
// the set, and another goroutine empties it. The subscriber thus keeps up and needs no overflow,
// which could not be repaired: nothing lists the absent names that the kernel has cached.
type staleSet struct {
	files        *fileSystem
	subscription *memvfs.Subscription
	wake         chan struct{}
	closed       chan struct{}
	close        func()

	mu   sync.Mutex
	next staleBatch
}

type staleBatch struct {
	names   map[name]struct{}
	inodes  map[uint64]staleInode
	waiters []waiter
}

type name struct {
	parent uint64
	base   string
}

type staleInode struct {
	content memvfs.Range // its attributes are stale even if this is empty
	name    name         // one of its names, if known
}

// A waiter is closed when the batch that it is in has reached the kernel.
type waiter chan struct{}

func newStaleSet(files *fileSystem) (s *staleSet, err error) {
	s = &staleSet{files: files, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	s.close = sync.OnceFunc(func() {
		s.subscription.Close()
		close(s.closed)
	})
	s.subscription, err = files.tree.Subscribe(s.addCommit, &memvfs.SubscribeOptions{MaxCommits: math.MaxInt, MaxBytes: math.MaxInt64})
	return s, err
}

func (s *staleSet) addCommit(c memvfs.Commit) {
	if c.Origin == s.files {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w, ok := c.Origin.(waiter); ok {
		s.next.waiters = append(s.next.waiters, w)
		s.signal()
	}
	for i := range c.Records {
		switch r := &c.Records[i]; {
		case r.Carried:
		case r.EntryChanged:
			s.addNameLocked(&r.Entry)
			for j := range r.Unlinked {
				s.addNameLocked(&r.Unlinked[j])
			}
		default:
			s.addInodeLocked(r.Ino, staleInode{content: r.Changed, name: nameOf(&r.Entry)})
		}
	}
}

func nameOf(e *memvfs.Entry) name { return name{parent: e.Parent, base: path.Base(e.Path)} }

func (s *staleSet) addNameLocked(e *memvfs.Entry) {
	var content memvfs.Range
	if e.Mode.IsDir() {
		content = everything // its listing has ".."
	}
	s.addInodeLocked(e.Ino, staleInode{content: content})
	if s.addInodeLocked(e.Parent, staleInode{content: everything}) {
		if s.next.names == nil {
			s.next.names = make(map[name]struct{})
		}
		s.next.names[nameOf(e)] = struct{}{}
	}
}

func (s *staleSet) addInode(ino uint64, content memvfs.Range) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addInodeLocked(ino, staleInode{content: content})
}

func (s *staleSet) addInodeLocked(ino uint64, added staleInode) (known bool) {
	n := s.files.node(ino)
	if n == nil {
		return false
	}
	if s.next.inodes == nil {
		s.next.inodes = make(map[uint64]staleInode)
	}
	if earlier := s.next.inodes[ino].content; earlier.Len > 0 {
		start := min(earlier.Off, added.content.Off)
		added.content = memvfs.Range{Off: start, Len: max(earlier.End(), added.content.End()) - start}
	}
	s.next.inodes[ino] = added
	s.signal()
	return true
}

func (s *staleSet) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// wait returns once the kernel has heard of all that was committed before the call.
func (s *staleSet) wait(ctx context.Context) error {
	heard := make(waiter)
	s.subscription.Mark(heard)
	select {
	case <-heard:
	case <-s.closed:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// notify tells the kernel of each batch, until close.
func (s *staleSet) notify(kernel *fuse.Server) {
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		s.mu.Lock()
		batch := s.next
		s.next = staleBatch{}
		s.mu.Unlock()
		batch.send(kernel)
	}
}

// send drops names first. That takes the parent's lock in the kernel, so it waits for any lookup
// or listing that is under way and would otherwise cache what it read before the change. A call
// fails if the kernel has nothing to drop.
func (b staleBatch) send(kernel *fuse.Server) {
	for name := range b.names {
		kernel.EntryNotify(name.parent, name.base)
	}
	for ino, stale := range b.inodes {
		off, length := stale.content.Off, stale.content.Len
		if length == 0 {
			off = -1 // attributes only
		}
		if kernel.InodeNotify(ino, off, length) == fuse.ENOENT && stale.name.parent != 0 {
			// The reply that introduces the inode may still be on its way.
			kernel.EntryNotify(stale.name.parent, stale.name.base)
			kernel.InodeNotify(ino, off, length)
		}
	}
	for _, w := range b.waiters {
		close(w)
	}
}
