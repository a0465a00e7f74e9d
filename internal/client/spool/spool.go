// Package spool keeps a command from being held up by the programs that it is piped to and from.
package spool

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// limit is how much output may wait in memory for a slow reader.
const limit = 32 << 20

// A Writer takes output ahead of a slow reader, such as a pager, so that a command can let go of
// its store. Only past limit does Write wait.
type Writer struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting bytes.Buffer
	writing bool
	written bool // ever
	err     error
	to      io.Writer
	detach  func() bool
}

// New returns a writer that fails once ctx ends.
func New(ctx context.Context, to io.Writer) *Writer {
	s := &Writer{to: to}
	s.changed.L = &s.mu
	s.detach = context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err = ctx.Err()
		s.changed.Broadcast()
	})
	return s
}

func (s *Writer) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && s.waiting.Len() >= limit {
		s.changed.Wait()
	}
	if s.err != nil {
		return 0, s.err
	}
	if !s.writing {
		s.writing, s.written = true, true
		go s.drain()
	}
	return s.waiting.Write(data)
}

// Used reports whether anything was written.
func (s *Writer) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.written
}

// drain runs while output waits.
func (s *Writer) drain() {
	var taken bytes.Buffer
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && s.waiting.Len() > 0 {
		taken, s.waiting = s.waiting, taken
		s.changed.Broadcast()
		s.mu.Unlock()
		_, err := taken.WriteTo(s.to)
		s.mu.Lock()
		if err != nil {
			s.err = err
		}
	}
	if s.waiting.Cap() < taken.Cap() && s.err == nil {
		s.waiting = taken
	}
	s.writing = false
	s.changed.Broadcast()
}

// Close waits until the reader has taken everything.
func (s *Writer) Close() error {
	defer s.detach()
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil && s.writing {
		s.changed.Wait()
	}
	return s.err
}

// Interruptible returns r as a reader that fails once ctx ends, even while it waits for input.
func Interruptible(ctx context.Context, r io.Reader) io.Reader {
	out, in := io.Pipe()
	context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.CopyBuffer(in, struct{ io.Reader }{r}, make([]byte, 256<<10))
		in.CloseWithError(err)
	}()
	return out
}
