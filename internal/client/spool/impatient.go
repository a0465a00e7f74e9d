package spool

import (
	"context"
	"io"
	"sync"
	"time"
)

// stallTime is how long a write may take once the command has been told to stop.
const stallTime = 2 * time.Second

// Impatient returns a writer that waits for w. But once ctx has ended, it fails for good when a
// write stalls, so that the command can go on to flush.
func Impatient(ctx context.Context, w io.Writer) io.Writer {
	return &impatient{ctx: ctx, to: w, done: make(chan written, 1)}
}

type impatient struct {
	ctx  context.Context
	to   io.Writer
	done chan written

	mu      sync.Mutex
	data    []byte // a copy, since a stalled write outlasts its call
	stalled bool
}

type written struct {
	n   int
	err error
}

func (w *impatient) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stalled {
		return 0, w.ctx.Err()
	}
	w.data = append(w.data[:0], data...)
	go func() {
		n, err := w.to.Write(w.data)
		w.done <- written{n, err}
	}()
	select {
	case result := <-w.done:
		return result.n, result.err
	case <-w.ctx.Done():
	}
	select {
	case result := <-w.done:
		return result.n, result.err
	case <-time.After(stallTime):
		w.stalled = true
		return 0, w.ctx.Err()
	}
}
