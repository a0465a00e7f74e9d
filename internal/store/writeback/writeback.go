// Package writeback writes a tree's commits behind its back to a store.
package writeback

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	defaultMaxDirtyBytes = 256 << 20
	writeDelay           = 50 * time.Millisecond // lets changes merge, and leaves half of the promised 100 ms spare
	eagerBytes           = 4 << 20               // so much is worth writing at once, while more is on its way
	longestRetryWait     = 5 * time.Second
)

// Options configure a sink. The zero value of each field is its default.
type Options struct {
	// MaxDirtyBytes is how much may wait to be stored before writers wait too, or get ENOSPC
	// while the store is failing. Default 256 MiB.
	MaxDirtyBytes int64
	// Logger is told when the store fails and when it heals. Default slog.Default().
	Logger *slog.Logger
	// After calls f once, after d, and not before it returns itself. Default time.AfterFunc.
	After func(d time.Duration, f func())
	// Unpaced holds no writer back for the sake of flushes, so that the caller decides where batches end.
	Unpaced bool
	// Stored, if not nil, is called after each write to the store. It must not wait.
	Stored func()
	// Flushed, if not nil, ends each flush of the tree, once the store has all of it.
	Flushed func(context.Context) error
}

// Sink is a [memvfs.VfsMutationSink] and a [memvfs.Throttle] over a store.
//
// Commits are folded into one dirty batch. A drain takes that whole batch and writes it as one
// atomic step, so the store always holds the tree as of some commit. One drain runs at a time,
// outside mu, on the goroutine of a timer or of a flush; flushes that arrive meanwhile share the
// next. A batch that fails goes back in front of the dirty one.
//
// A step needs room for its new content beside all that it drops. So a batch that drops much is cut
// off before more is written, and goes ahead as a step of its own.
//
// A flush waits for every earlier change, but not for staged content. See pace.go for how that wait
// is kept short.
type Sink struct {
	store  sink.Store
	keeper *content.Keeper // set by Load; nil if the store keeps content in memory
	roots  []string        // set by Load
	opts   Options
	full   atomic.Bool // pending bytes are over the limit; spares Admit the lock
	pace   pace

	mu         sync.Mutex
	dirty      *batch.Folder
	dirtySince int64  // when dirty got its first change, or 0
	changes    uint64 // counts what was added to any batch
	durable    uint64 // how many of those are stored
	drains     uint64
	running    *drain
	ahead      *drain // cut off, and next to run; dirty is then not empty
	crowded    bool   // the last drain served several flushes
	lastError  error
	retry      *backoff.ExponentialBackOff
	timer      uint64 // the one that counts; earlier ones do nothing when they fire
	armed      bool
	hurried    bool
	closed     bool
}

type drain struct {
	number  uint64
	folder  *batch.Folder
	bytes   int64
	since   int64
	changes uint64
	shared  bool
	done    chan struct{}
	err     error
}

// New returns a sink that writes to store. Nil options are the defaults.
func New(store sink.Store, opts *Options) *Sink {
	s := &Sink{store: store, dirty: batch.NewFolder()}
	if opts != nil {
		s.opts = *opts
	}
	s.opts.MaxDirtyBytes = cmp.Or(s.opts.MaxDirtyBytes, defaultMaxDirtyBytes)
	if s.opts.After == nil {
		s.opts.After = func(d time.Duration, f func()) { time.AfterFunc(d, f) }
	}
	s.retry = backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(writeDelay), backoff.WithMaxInterval(longestRetryWait), backoff.WithMaxElapsedTime(0))
	return s
}

// Of returns the sink of a session's tree, or nil if the tree has another or none.
func Of(fsys *memvfs.FS) *Sink {
	s, _ := plumbing.Of(fsys).Sink().(*Sink)
	return s
}

// After calls f after d, on the timers that the sink itself uses.
func (s *Sink) After(d time.Duration, f func()) { s.opts.After(d, f) }

// Record implements [memvfs.VfsMutationSink].
func (s *Sink) Record(c memvfs.Commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shouldCutLocked() && slices.ContainsFunc(c.Records, storesContent) {
		s.ahead = s.cutLocked()
	}
	if s.dirty.Fold(&c) {
		s.changedLocked(c.Time)
		s.pace.grewLocked(s.dirty.Bytes, c.Time)
	}
	if noter, ok := c.Origin.(Noter); ok {
		s.setNotesLocked(noter.Notes())
	}
}

func storesContent(r memvfs.Record) bool { return r.Changed.Len > 0 && !r.Volatile }

func (s *Sink) shouldCutLocked() bool { return s.dirty.Freed() >= eagerBytes && s.ahead == nil }

// FoldsByInode spares the sink the records of what a directory carries along.
func (*Sink) FoldsByInode() {}

// BorrowsRecords implements [memvfs.Borrower].
func (*Sink) BorrowsRecords() {}

// Stage queues content that a later commit will use, and returns it in the form that the commit
// must take. The open pins keep it until then. It waits as a writer does.
func (s *Sink) Stage(c memvfs.Content) (memvfs.Content, error) {
	if s.keeper == nil || c.Allocated() == 0 {
		return c, nil
	}
	staged, err := s.keeper.Stage(content.Rope(c))
	if err != nil {
		return memvfs.Content{}, err
	}
	for p := range staged.All() { // one by one, so that pacing can end a batch inside c
		if err := s.makeRoom(s.Status().LastError != nil); err != nil {
			return memvfs.Content{}, err
		}
		s.stagePiece(p)
	}
	return memvfs.Content(staged), nil
}

func (s *Sink) stagePiece(p content.Piece) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shouldCutLocked() {
		s.ahead = s.cutLocked()
	}
	s.dirty.Stage(memvfs.Content(content.Rope{}.WithPiece(p)))
	now := time.Now().UnixNano()
	s.dirtyLocked(now)
	s.pace.grewLocked(s.dirty.Bytes, now)
}

func (s *Sink) changedLocked(now int64) {
	s.changes++
	s.dirtyLocked(now)
}

func (s *Sink) dirtyLocked(now int64) {
	if s.dirtySince == 0 {
		s.dirtySince = now
	}
	s.planLocked()
}

// planLocked sees to it that a drain will come for what is dirty.
func (s *Sink) planLocked() {
	if full := s.pendingLocked() > s.opts.MaxDirtyBytes; full != s.full.Load() {
		s.full.Store(full)
	}
	switch {
	case s.dirtySince == 0 || s.running != nil: // the end of a drain plans again
	case s.lastError != nil:
		if !s.armed {
			s.armLocked(s.retry.NextBackOff())
		}
	case s.pendingLocked() >= min(eagerBytes, s.opts.MaxDirtyBytes/2) && !s.hurried:
		s.armLocked(0)
		s.hurried = true
	case !s.armed:
		s.armLocked(min(writeDelay, writeDelay-time.Since(time.Unix(0, s.dirtySince))))
	}
}

func (s *Sink) armLocked(wait time.Duration) {
	s.timer++
	s.armed = true
	timer := s.timer
	s.opts.After(wait, func() {
		s.mu.Lock()
		if timer != s.timer {
			s.mu.Unlock()
			return
		}
		s.armed, s.hurried = false, false
		if s.dirtySince == 0 || s.running != nil || s.closed {
			s.mu.Unlock()
			return
		}
		d := s.startLocked()
		s.mu.Unlock()
		s.run(d)
	})
}

func (s *Sink) pendingLocked() int64 { return s.dirty.Bytes + s.ahead.size() + s.running.size() }

func (d *drain) size() int64 {
	if d == nil {
		return 0
	}
	return d.bytes
}

// cutLocked takes the dirty batch, for a drain that is yet to start.
func (s *Sink) cutLocked() *drain {
	d := &drain{folder: s.dirty, bytes: s.dirty.Bytes, since: s.dirtySince, changes: s.changes, done: make(chan struct{})}
	s.dirty, s.dirtySince = s.dirty.Next(), 0
	s.pace.owed.Store(false)
	return d
}

func (s *Sink) startLocked() *drain {
	d := s.ahead
	if d == nil {
		d = s.cutLocked()
	}
	s.drains++
	s.running, s.ahead, d.number = d, nil, s.drains
	return d
}

// startFlushLocked is startLocked for a drain that leaves staged content to the next.
func (s *Sink) startFlushLocked() *drain {
	d := s.startLocked()
	d.folder.LeaveStaged(s.dirty)
	d.bytes = d.folder.Bytes
	if len(s.dirty.Staged) > 0 {
		s.dirtyLocked(d.since)
	}
	return d
}

func (s *Sink) run(d *drain) {
	d.err = s.store.Write(d.folder.Finish())

	s.mu.Lock()
	before := s.lastError
	s.running, s.lastError, s.crowded = nil, d.err, d.shared
	if d.err == nil {
		s.durable = d.changes
	} else {
		if s.ahead != nil {
			d.folder.Merge(s.ahead.folder.Finish())
		}
		d.folder.Merge(s.dirty.Finish())
		d.folder.Unstage() // it is only a hint, and whoever staged it may have given up
		s.dirty, s.dirtySince, s.ahead = d.folder, d.since, nil
	}
	if (d.err == nil) != (before == nil) {
		s.retry.Reset()
		s.timer++
		s.armed, s.hurried = false, false
	}
	s.planLocked()
	s.mu.Unlock()

	switch {
	case d.err != nil && before == nil:
		logs.Log(s.opts.Logger, slog.LevelError, "vfsmirror: cannot write to the store; changes stay queued", "error", d.err)
	case d.err == nil && before != nil:
		logs.Log(s.opts.Logger, slog.LevelInfo, "vfsmirror: writing to the store again")
	}
	if d.err == nil && s.opts.Stored != nil {
		s.opts.Stored()
	}
	close(d.done)
}

// Flush implements [memvfs.VfsMutationSink].
func (s *Sink) Flush(ctx context.Context) error {
	if err := s.FlushStore(ctx); err != nil || s.opts.Flushed == nil {
		return err
	}
	return s.opts.Flushed(ctx)
}

// FlushStore is Flush without [Options].Flushed. While the store is failing, it tries once, at once.
func (s *Sink) FlushStore(ctx context.Context) error {
	s.mu.Lock()
	wanted, earlier := s.changes, s.drains
	if s.durable < wanted && !s.opts.Unpaced {
		s.flushBeginsLocked()
		defer s.flushEnds()
	}
	for yielded := false; s.durable < wanted; s.mu.Lock() {
		d := s.running
		switch {
		case s.closed:
			s.mu.Unlock()
			return fs.ErrClosed
		case d != nil:
			d.shared = true
			s.mu.Unlock()
		case s.crowded && !yielded:
			// The writers that the last drain woke are about to flush again. Let them join this one.
			s.mu.Unlock()
			runtime.Gosched()
			yielded = true
			continue
		default:
			d = s.startFlushLocked()
			s.mu.Unlock()
			if ctx.Done() == nil {
				s.run(d)
			} else {
				go s.run(d)
			}
		}
		select {
		case <-d.done:
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), s.Status().LastError)
		}
		// An older drain says nothing about the store now, and one that was cut off may lack the removal that makes room.
		if d.err != nil && d.number > earlier && d.changes >= wanted {
			return d.err
		}
	}
	s.mu.Unlock()
	return nil
}

// Status says how far the store is behind.
func (s *Sink) Status() sink.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := sink.Status{PendingBytes: s.pendingLocked(), LastError: s.lastError}
	since := s.dirtySince
	if d := cmp.Or(s.running, s.ahead); d != nil {
		since = d.since
	}
	if since != 0 {
		status.Lag = max(0, time.Since(time.Unix(0, since)))
	}
	return status
}

// Close stops writing, waits for a write that is under way, and closes the store. What was not
// flushed is lost.
func (s *Sink) Close() error {
	s.mu.Lock()
	s.closed = true
	d := s.running
	s.mu.Unlock()
	if d != nil {
		<-d.done
	}
	return s.store.Close()
}
