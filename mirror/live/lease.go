package live

import (
	"fmt"
	"math"
	"sync/atomic"
	"syscall"
	"time"
)

// A lease holds a pin for as long as its client shows signs of life.
type lease struct {
	limit  time.Duration
	timer  *time.Timer
	unpin  func()
	lapsed atomic.Bool
}

// newLease never lapses if limit is 0.
func newLease(limit time.Duration, unpin func()) *lease {
	if limit == 0 {
		limit = math.MaxInt64
	}
	l := &lease{limit: limit, unpin: unpin}
	l.timer = time.AfterFunc(limit, func() {
		l.lapsed.Store(true)
		unpin()
	})
	return l
}

func (l *lease) renew() error {
	if l.lapsed.Load() {
		return fmt.Errorf("the client stalled for over %v: %w", l.limit, syscall.ETIMEDOUT)
	}
	l.timer.Reset(l.limit)
	return nil
}

func (l *lease) end() {
	l.timer.Stop()
	l.unpin()
}
