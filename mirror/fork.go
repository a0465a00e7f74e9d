package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/sink"
)

// ForkOptions configure a fork. The zero value copies the tree as it is at one moment.
type ForkOptions struct {
	// At names a snapshot to copy instead.
	At string
	// Shared makes the fork of a clone one more clone of the same template, which costs only the
	// session's changes. Without it, a fork needs nothing else.
	Shared bool
	// Progress is told the totals so far.
	Progress func(entries, bytes int64)
}

// ForkStore is [Mirror.Fork] into fresh, a new store of any kind, which it closes whatever the
// result. Until the copy is whole, fresh has no roots.
func (m *Mirror) ForkStore(ctx context.Context, fresh sink.Store, opts *ForkOptions) error {
	opts = cmp.Or(opts, &ForkOptions{})
	if opts.Shared {
		_ = fresh.Close() // it is empty
		return fmt.Errorf("this kind of store cannot share a template: %w", errors.ErrUnsupported)
	}
	entries, unpin, err := m.listPinned(ctx, opts.At)
	if err != nil {
		_ = fresh.Close() // it is empty
		return err
	}
	defer unpin()
	return storecopy.Fork(ctx, fresh, entries, m.roots, opts.Progress)
}
