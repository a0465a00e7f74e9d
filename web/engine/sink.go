//go:build js

package main

import (
	"context"
	"sync"
	"syscall"
	"syscall/js"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

const (
	recordBytes = 256 // about what a record takes, content aside
	// maxSinkBacklog is how much may wait for the host's sink. Writers cannot wait too, so they get ENOSPC.
	maxSinkBacklog = 1 << 30
)

// hostSink is a sink of the caller's own. It gets every record, in order, and never an overflow: a
// record that it fails to take stays first in line, for the next commit or flush to offer again.
type hostSink struct {
	listener js.Value
	turn     sync.Mutex // held while the host has a record or a flush

	queue     []queuedRecord
	bytes     int64
	taken     int // counts the records that have left the queue
	running   bool
	lastError error
}

type queuedRecord struct {
	memvfs.Record
	seq  uint64
	time int64
}

func (r *queuedRecord) bytes() int64 { return recordBytes + min(r.Changed.Len, r.Content.Allocated()) }

func (s *hostSink) Record(c memvfs.Commit) {
	for _, r := range c.Records {
		queued := queuedRecord{r, c.Seq, c.Time}
		s.queue = append(s.queue, queued)
		s.bytes += queued.bytes()
	}
	if !s.running {
		s.running = true
		go s.deliver()
	}
}

func (s *hostSink) deliver() {
	var err error
	for err == nil && len(s.queue) > 0 {
		err = s.offerNext()
	}
	s.running = false
}

func (s *hostSink) offerNext() error {
	s.turn.Lock()
	defer s.turn.Unlock()
	if len(s.queue) == 0 {
		return nil
	}
	next := s.queue[0]
	s.lastError = offer(context.Background(), s.listener, next.seq, &next.Record)
	if s.lastError != nil {
		return s.lastError
	}
	s.queue[0] = queuedRecord{}
	s.queue = s.queue[1:]
	s.bytes -= next.bytes()
	s.taken++
	return nil
}

// Flush waits, so the host never lets an export reach it.
func (s *hostSink) Flush(ctx context.Context) error {
	done := make(chan error, 1)
	wanted := s.taken + len(s.queue)
	go func() { done <- s.flushUpTo(wanted) }() // a caller that gives up must not leave the host with two calls at once
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *hostSink) flushUpTo(wanted int) error {
	for s.taken < wanted {
		if err := s.offerNext(); err != nil && s.taken < wanted {
			return err
		}
	}
	s.turn.Lock()
	defer s.turn.Unlock()
	_, err := ask(context.Background(), s.listener, nil)
	s.lastError = err
	return err
}

func (s *hostSink) Admit() error {
	if s.bytes > maxSinkBacklog {
		return syscall.ENOSPC
	}
	return nil
}

func (s *hostSink) status() mirror.Status {
	status := mirror.Status{PendingBytes: s.bytes, LastError: s.lastError}
	if len(s.queue) > 0 {
		status.Lag = time.Since(time.Unix(0, s.queue[0].time))
	}
	return status
}
