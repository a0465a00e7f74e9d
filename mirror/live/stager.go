package live

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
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

// A stager sends the content of one commit to the store ahead of it.
type stager struct {
	*local
	lease *lease // nil until something is staged
	bytes transfer.ByteCap
}

func (l *local) newStager() *stager {
	return &stager{local: l, bytes: transfer.ByteCap{Max: l.m.FS().Usage().MaxBytes}}
}

func (s *stager) stage(c memvfs.Content) (memvfs.Content, error) {
	if err := s.bytes.Add(c); err != nil {
		return c, err
	}
	// Small input stays in memory, so it may take any time, and if it fails the store is untouched.
	if s.bytes.Used <= transfer.ChunkSize {
		return c, nil
	}
	if s.lease == nil {
		s.lease = newLease(s.opts.StallLimit, s.m.FS().Pin())
	}
	if err := s.lease.renew(); err != nil {
		return c, err
	}
	return s.m.Stage(c)
}

// readAll returns the rest of r.
func (s *stager) readAll(ctx context.Context, r io.Reader) (all memvfs.Content, _ error) {
	var buf bytes.Buffer
	for ; ; buf.Reset() {
		if _, err := buf.ReadFrom(io.LimitReader(r, transfer.ChunkSize)); err != nil {
			return all, err
		}
		chunk := memvfs.NewContent(buf.Bytes())
		if buf.Len() < transfer.ChunkSize {
			return all.Splice(all.Size(), chunk), s.finish(ctx)
		}
		chunk, err := s.stage(chunk)
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return all, err
		}
		all = all.Splice(all.Size(), chunk)
	}
}

// finish says whether the commit may go ahead.
func (s *stager) finish(ctx context.Context) error {
	if s.lease == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return s.lease.renew()
}

func (s *stager) close() {
	if s.lease != nil {
		s.lease.end()
	}
}
