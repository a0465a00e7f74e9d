package transfer

import (
	"fmt"
	"math"
	"sync/atomic"
	"syscall"
	"time"
)

// A Lease holds a pin for as long as its client shows signs of life.
type Lease struct {
	limit  time.Duration
	timer  *time.Timer
	unpin  func()
	lapsed atomic.Bool
}

// NewLease never lapses if limit is 0.
func NewLease(limit time.Duration, unpin func()) *Lease {
	if limit == 0 {
		limit = math.MaxInt64
	}
	l := &Lease{limit: limit, unpin: unpin}
	l.timer = time.AfterFunc(limit, func() {
		l.lapsed.Store(true)
		unpin()
	})
	return l
}

// Renew is a sign of life. It fails if the pin has been let go already.
func (l *Lease) Renew() error {
	if l.lapsed.Load() {
		return fmt.Errorf("the client stalled for over %v: %w", l.limit, syscall.ETIMEDOUT)
	}
	l.timer.Reset(l.limit)
	return nil
}

// End lets go of the pin.
func (l *Lease) End() {
	l.timer.Stop()
	l.unpin()
}
