package writeback

import (
	"io/fs"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	pacedBytes  = 1 << 20
	pacedWindow = int64(time.Second)
)

// pace keeps flushes quick beside a bulk writer. A flush has to wait for all that came before it. So
// while someone flushes regularly, whoever fills the dirty batch past pacedBytes waits for a drain.
// The tree does not say who that is. The next caller pays, who is mostly the busiest writer.
type pace struct {
	flushes [2]int64 // the times of the last two, the older first; guarded by Sink.mu
	owed    atomic.Bool
}

func (p *pace) flushedLocked(now int64) { p.flushes = [2]int64{p.flushes[1], now} }

func (p *pace) grewLocked(dirtyBytes, now int64) {
	if dirtyBytes > pacedBytes && now-p.flushes[0] < pacedWindow {
		p.owed.Store(true)
	}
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
