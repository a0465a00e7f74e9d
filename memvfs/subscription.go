package memvfs

import (
	"cmp"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
)

const (
	defaultMaxCommits     = 1 << 16
	defaultMaxQueuedBytes = 256 << 20
	maxIdleRoom           = 4096 // commits; what a larger burst took is given back
	recordBytes           = 256  // about what a record takes, content aside
)

// SubscribeOptions narrow and bound a subscription. The zero value is everything from now on.
type SubscribeOptions struct {
	// Path limits the records to those at or beneath it, and those that add or remove a name
	// above it. It is resolved once, and need not exist. Changes elsewhere cost the
	// subscription nothing.
	Path string
	// MustExist refuses a Path that leads nowhere yet.
	MustExist bool
	// Shallow leaves out what lies deeper than the children of Path.
	Shallow bool
	// Existing starts the stream with one commit, with Time 0, that has a record for each entry
	// within reach, so that there is no gap and no overlap between a listing and the changes.
	Existing bool
	// MaxCommits and MaxBytes bound the queue. Past either, it is replaced by one commit with
	// Overflow set. The defaults are 65,536 commits and 256 MiB.
	MaxCommits int
	MaxBytes   int64
}

// A Subscription delivers commits to one handler.
type Subscription struct {
	fsys    *FS
	handler func(Commit)
	opts    SubscribeOptions
	matched []Record     // guarded by tree.mu: its share of the commit being published
	slot    int          // guarded by tree.mu: its index among the subscriptions to its path
	pin     *content.Pin // keeps the content of the queue, and of the commit being delivered
	tracker *tracker     // if it is from Track

	othersOnly bool // leaves out the commits with the origin of fsys

	mu         sync.Mutex
	queue      []Commit
	room       []Commit // what queue is part of
	bytes      int64    // of the queue, its first commit aside
	overflowed bool     // the notice is due, and commits are dropped until it is taken
	running    bool
	closed     bool
}

// Subscribe calls handler with each commit, in order, on a goroutine of the subscription's own
// and outside the tree's lock, so it may call the tree. A handler that is slow, blocks or panics
// affects nobody else; a panic is logged with slog (on js, printed). Commits are shared and must not be changed.
// Nil options are the defaults. A guarded view gets only the records that it may read.
func (fsys *FS) Subscribe(handler func(Commit), opts *SubscribeOptions) (*Subscription, error) {
	return fsys.newSubscription(handler, opts).start()
}

func (s *Subscription) start() (*Subscription, error) {
	t := s.fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	var p place
	var err error
	s.opts.Path, err = s.resolve(&p, cmp.Or(s.opts.Path, "/"))
	if err != nil {
		return nil, err
	}
	s.pin = t.keeper.PinQueue(s.opts.MaxBytes)
	t.subscribers.add(s)
	if s.opts.Existing {
		s.enqueue(Commit{Seq: t.seq, Records: s.existing(&p)})
	}
	return s, nil
}

func (fsys *FS) newSubscription(handler func(Commit), opts *SubscribeOptions) *Subscription {
	s := &Subscription{fsys: fsys, handler: handler}
	if opts != nil {
		s.opts = *opts
	}
	s.opts.MaxCommits = cmp.Or(s.opts.MaxCommits, defaultMaxCommits)
	s.opts.MaxBytes = cmp.Or(s.opts.MaxBytes, defaultMaxQueuedBytes)
	return s
}

func (s *Subscription) resolve(p *place, name string) (string, error) {
	resolved, err := s.fsys.resolveLoosely(p, name)
	if err == nil && s.opts.MustExist {
		err = s.fsys.find(new(place), name, follow)
	}
	return resolved, pathError("watch", name, err)
}

func (s *Subscription) existing(p *place) []Record {
	if p.node == nil {
		return nil
	}
	depth := -1
	if s.opts.Shallow {
		depth = 1
	}
	entries := s.fsys.list(p, depth)
	records := make([]Record, len(entries))
	for i, e := range entries {
		durable := slices.ContainsFunc(s.fsys.tree.roots, func(root string) bool { return Within(e.Path, root) })
		records[i] = Record{Entry: e, Kind: kindOf(e.Mode), EntryChanged: true, Volatile: !durable}
	}
	return records
}

func (internals) Mark(s *Subscription, origin any) {
	t := s.fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, open := t.subscribers.all[s]; open {
		s.enqueue(Commit{Seq: t.seq, Origin: origin})
	}
}

// Close ends the subscription and drops its queue. It does not wait for a commit that has already
// left the queue, so the handler may call it. Closing twice is fine.
func (s *Subscription) Close() {
	t := s.fsys.tree
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers.remove(s)
	s.pin.Release()
	if s.tracker != nil {
		s.tracker.closeLocked()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed, s.queue, s.room = true, nil, nil
}

func commitBytes(c *Commit) (bytes int64) {
	for i := range c.Records {
		r := &c.Records[i]
		bytes += recordBytes*int64(1+len(r.Unlinked)) + min(r.Changed.Len, r.Content.Allocated())
	}
	return bytes
}

func (s *Subscription) enqueue(c Commit) {
	bytes := commitBytes(&c)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.overflowed:
		return
	case len(s.queue) > 0 && (len(s.queue) >= s.opts.MaxCommits || s.bytes > s.opts.MaxBytes):
		s.overflowLocked()
		return
	}
	if len(s.queue) > 0 { // one commit of any size is no sign of falling behind
		s.bytes += bytes
	}
	if len(s.queue) == cap(s.queue) {
		s.makeRoomLocked()
	}
	s.queue = append(s.queue, c)
	s.pin.Extend(c.Seq)
	if !s.running {
		s.running = true
		go s.deliver()
	}
}

// makeRoomLocked moves the queue back over the commits that have left it, or else to twice the room.
func (s *Subscription) makeRoomLocked() {
	if 2*len(s.queue) >= len(s.room) {
		s.room = make([]Commit, max(1, 2*len(s.queue), 2*len(s.room)))
	}
	waiting := s.queue
	s.queue = append(s.room[:0], waiting...)
	clear(waiting)
}

func (s *Subscription) overflowLocked() {
	s.overflowed, s.queue, s.room, s.bytes = true, nil, nil, 0
}

// deliver runs while there is something to deliver, so an idle subscription has no goroutine.
func (s *Subscription) deliver() {
	for c, ok := s.next(); ok; c, ok = s.next() {
		s.call(c)
	}
}

func (s *Subscription) next() (c Commit, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.queue) > 0 && !s.pin.Advance(s.queue[0].Seq) {
		s.overflowLocked() // the handler was so slow that the store has let the queue's content go
	}
	if len(s.queue) == 0 {
		expired := s.pin.Clear()
		overflowed := s.overflowed || expired
		s.overflowed = false
		if overflowed && !s.closed {
			return Commit{Overflow: true}, true
		}
		s.running = false
		if len(s.room) > maxIdleRoom {
			s.queue, s.room = nil, nil
		}
		return c, false
	}
	c, s.queue[0] = s.queue[0], Commit{}
	if len(s.queue) == 1 {
		s.queue = s.queue[:0]
	} else {
		s.queue = s.queue[1:]
		s.bytes -= commitBytes(&s.queue[0])
	}
	return c, true
}

func (s *Subscription) call(c Commit) {
	returned := false
	defer func() {
		if cause := recover(); cause != nil {
			logs.Log(nil, slog.LevelError, "memvfs: subscriber panicked", "panic", cause, "stack", string(debug.Stack()))
		} else if !returned { // runtime.Goexit
			go s.deliver()
		}
	}()
	s.handler(c)
	returned = true
}
