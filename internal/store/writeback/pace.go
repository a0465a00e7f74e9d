package writeback

import (
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pacedBytes  = 3 << 20 // less leaves the writer mostly the fixed cost of a checkpoint, and more is felt by a flush
	pacedWindow = int64(time.Second)
)

// pace keeps flushes quick beside a bulk writer. A flush has to wait for all that came before it. So
// while someone flushes regularly, whoever fills the dirty batch past pacedBytes waits for a drain.
// The tree does not say who that is. The next caller pays, who is mostly the busiest writer.
type pace struct {
	owed atomic.Bool

	// Guarded by Sink.mu.
	flushing int   // flushes that are under way
	ended    int64 // when the last one ended
	regular  bool  // the last one began soon after another
}

// recentLocked counts a slow flush until its end. If the pace lapsed meanwhile, the backlog would
// grow, and make every later flush slow too.
func (p *pace) recentLocked(now int64) bool { return p.flushing > 0 || now-p.ended < pacedWindow }

func (p *pace) grewLocked(dirtyBytes, now int64) {
	if dirtyBytes > pacedBytes && p.regular && p.recentLocked(now) {
		p.owed.Store(true)
	}
}

func (s *Sink) flushBeginsLocked() {
	s.pace.regular = s.pace.recentLocked(time.Now().UnixNano())
	s.pace.flushing++
}

func (s *Sink) flushEnds() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pace.flushing--
	s.pace.ended = time.Now().UnixNano()
}

// Admit implements [memvfs.Throttle].
func (s *Sink) Admit() error {
	if !s.full.Load() && !s.pace.owed.Load() {
		return nil
	}
	if s.Status().LastError == nil {
		_ = s.makeRoom(false) // a failure matters only if it leaves no room
	}
	if s.full.Load() && s.Status().LastError != nil {
		return syscall.ENOSPC // bare, as from the kernel; a flush and Status give the cause
	}
	return nil
}

// makeRoom waits for a drain if one is owed or anyway is set, and for more while the limit is passed.
func (s *Sink) makeRoom(anyway bool) error {
	if s.pace.owed.Swap(false) || anyway || s.full.Load() {
		if err := s.Drain(); err != nil {
			return err
		}
	}
	for range 2 { // the one that was cut off, and the dirty batch
		if !s.full.Load() {
			break
		}
		if err := s.Drain(); err != nil {
			return err
		}
	}
	return nil
}

// Drain waits for the drain that is running, or else runs one, which takes staged content too.
func (s *Sink) Drain() error {
	s.mu.Lock()
	d, closed := s.running, s.closed
	idle := d == nil && !closed && s.dirtySince != 0
	if idle {
		d = s.startLocked()
	}
	s.mu.Unlock()
	switch {
	case closed:
		return fs.ErrClosed
	case d == nil:
		return nil
	case idle:
		s.run(d)
	}
	<-d.done
	return d.err
}
