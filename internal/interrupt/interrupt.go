// Package interrupt carries Ctrl-C from a terminal to the interactive shell that runs on it.
package interrupt

import (
	"context"
	"sync/atomic"
)

// key finds, in a context, where to put the function that ends the current command.
type key struct{}

// With returns a context for `bash -i`, and the Ctrl-C of that shell: interrupt ends the command
// that is running or being typed, and the shell goes on.
func With(ctx context.Context) (_ context.Context, interrupt func()) {
	current := new(atomic.Value)
	return context.WithValue(ctx, key{}, current), func() {
		if stop, ok := current.Load().(context.CancelFunc); ok {
			stop()
		}
	}
}

// Handle makes stop what the Ctrl-C of ctx does, if it has one.
func Handle(ctx context.Context, stop context.CancelFunc) {
	if current, ok := ctx.Value(key{}).(*atomic.Value); ok {
		current.Store(stop)
	}
}
