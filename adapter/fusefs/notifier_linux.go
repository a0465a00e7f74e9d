package fusefs

import (
	"context"
	"path"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// eventsPerRound is how many events are raised before the caches get their turn again.
const eventsPerRound = 32

// A notifier tells the kernel, and the watchers on the mount, of changes made elsewhere.
//
// Telling the kernel can wait for a request in progress, so the subscriber only merges records into
// a batch, and another goroutine sends it. The subscriber thus keeps up and needs no overflow,
// which could not be repaired: nothing lists the absent names that the kernel has cached.
type notifier struct {
	files        *fileSystem
	replayer     *replayer
	subscription *memvfs.Subscription
	wake         chan struct{}
	closed       chan struct{}
	close        func()

	mu     sync.Mutex
	next   batch
	events eventQueue
}

// A batch is what the kernel has cached and someone else has changed.
type batch struct {
	names   map[name]struct{}
	inodes  map[uint64]staleInode
	waiters []waiter
}

type staleInode struct {
	content memvfs.Range // its attributes are stale even if this is empty
	name    name         // one of its names, if known
	lock    bool         // see fileSystem.catchUp
}

// A waiter is done when its batch has reached the kernel, and the events up to seq have been raised.
type waiter struct {
	done chan struct{}
	seq  uint64
}

func newNotifier(files *fileSystem) (*notifier, error) {
	s := &notifier{files: files, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	thread, err := startThread(s.closed)
	if err != nil {
		return nil, err
	}
	s.replayer = &replayer{fileSystem: files, thread: thread, root: -1}
	s.subscription, err = plumbing.Of(files.tree).SubscribeToOthers(s.addCommit)
	if err != nil {
		close(s.closed)
		return nil, err
	}
	s.close = sync.OnceFunc(func() {
		s.subscription.Close()
		close(s.closed)
	})
	return s, nil
}

func (s *notifier) addCommit(c memvfs.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch mark := c.Origin.(type) {
	case waiter:
		mark.seq = s.events.lastAwaited
		s.next.waiters = append(s.next.waiters, mark)
		s.signal()
	case event:
		s.addEventLocked(mark)
	}
	for e := range eventsOf(c.Records) {
		s.addEventLocked(e)
	}
	for i := range c.Records {
		s.addRecordLocked(&c.Records[i])
	}
}

func (s *notifier) addRecordLocked(r *memvfs.Record) {
	switch {
	case r.Carried:
	case !r.EntryChanged:
		s.addInodeLocked(r.Ino, staleInode{content: r.Changed, name: nameOf(&r.Entry)})
	case r.Moved && r.Kind == memvfs.KindRemove && r.Mode.IsDir():
		// The name stays until the move is replayed, so that a working directory always has a path.
		s.addInodeLocked(r.Parent, staleInode{content: everything})
	default:
		s.addNameLocked(&r.Entry)
		for i := range r.Unlinked {
			s.addNameLocked(&r.Unlinked[i])
		}
	}
}

func nameOf(e *memvfs.Entry) name { return name{parent: e.Parent, base: path.Base(e.Path)} }

func (s *notifier) addNameLocked(e *memvfs.Entry) {
	var content memvfs.Range
	if e.Mode.IsDir() {
		content = everything // its listing has ".."
	}
	s.addInodeLocked(e.Ino, staleInode{content: content})
	if s.files.node(e.Parent) == nil {
		return
	}
	s.addInodeLocked(e.Parent, staleInode{content: everything})
	if s.next.names == nil {
		s.next.names = make(map[name]struct{})
	}
	s.next.names[nameOf(e)] = struct{}{}
}

func (s *notifier) addInode(ino uint64, added staleInode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addInodeLocked(ino, added)
}

func (s *notifier) addInodeLocked(ino uint64, added staleInode) {
	if s.files.node(ino) == nil {
		return
	}
	if s.next.inodes == nil {
		s.next.inodes = make(map[uint64]staleInode)
	}
	stale := s.next.inodes[ino]
	stale.content = span(stale.content, added.content)
	stale.lock = stale.lock || added.lock
	if added.name.parent != 0 {
		stale.name = added.name
	}
	s.next.inodes[ino] = stale
	s.signal()
}

// addEventLocked drops an event that nobody can be waiting for: a watch keeps its inode in the kernel.
func (s *notifier) addEventLocked(e event) {
	for _, ino := range [...]uint64{e.at.parent, e.from.parent, e.ino, e.replaced} {
		if s.files.node(ino) != nil {
			s.events.push(e)
			s.signal()
			return
		}
	}
}

// locate has the kernel find a directory where it is now, after the changes so far.
func (s *notifier) locate(ino uint64) {
	plumbing.Mark(s.subscription, event{op: opLocate, ino: ino})
}

func (s *notifier) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// wait returns once the kernel has heard of all that was committed before the call.
func (s *notifier) wait(ctx context.Context) error {
	w := waiter{done: make(chan struct{})}
	plumbing.Mark(s.subscription, w)
	select {
	case <-w.done:
	case <-s.closed:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// run works until close. dir and device are those of the mount.
func (s *notifier) run(dir string, device uint64) {
	s.replayer.dir, s.replayer.device = dir, device
	var waiters []waiter
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		s.mu.Lock()
		b, events := s.next, s.events.take(eventsPerRound)
		s.next = batch{}
		raised, more := s.events.progress()
		s.mu.Unlock()

		s.send(b)
		for _, e := range events {
			s.replayer.raise(e)
		}
		s.replayer.leave() // before the waiters go on, and perhaps unmount
		waiters = release(append(waiters, b.waiters...), raised)
		if more {
			s.signal()
		}
	}
}

// release ends the waits for events up to seq, and returns the rest.
func release(waiters []waiter, seq uint64) []waiter {
	for len(waiters) > 0 && waiters[0].seq <= seq {
		close(waiters[0].done)
		waiters = waiters[1:]
	}
	return waiters
}

// send drops names first. That takes the parent's lock in the kernel, so it waits for any lookup
// or listing that is under way and would otherwise cache what it read before the change. A call
// fails if the kernel has nothing to drop.
func (s *notifier) send(b batch) {
	f := s.files
	for at := range b.names {
		f.dropShadowed(at)
		f.kernel.EntryNotify(at.parent, at.base)
	}
	for ino, stale := range b.inodes { // so that the waits for their readers run at the same time
		if n := f.node(ino); n != nil && n.view != nil && n.view.isStale(stale.content) {
			f.track(n)
		}
	}
	for ino, stale := range b.inodes {
		if stale.name.parent != 0 && f.drop(ino, memvfs.Range{}) == fuse.ENOENT {
			// The reply that introduces the inode may still be on its way.
			f.kernel.EntryNotify(stale.name.parent, stale.name.base)
		}
		if n := f.node(ino); n != nil && n.view != nil {
			f.catchUp(n, stale.content, stale.lock)
		} else {
			f.drop(ino, stale.content)
		}
	}
}
