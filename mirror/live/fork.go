package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func (l *local) Fork(ctx context.Context, newPath string, opts *mirror.ForkOptions) error {
	return l.m.Fork(ctx, newPath, opts)
}

// Fork implements [Session].
func (c *Client) Fork(ctx context.Context, newPath string, opts *mirror.ForkOptions) error {
	opts = cmp.Or(opts, &mirror.ForkOptions{})
	if opts.Shared {
		return fmt.Errorf("only the owner of a served session can make a shared fork of it: %w", errors.ErrUnsupported)
	}
	info, err := c.Info(ctx) // not Owner: the store may have another by now, with more roots
	if err != nil {
		return err
	}
	listing, err := c.List(ctx, "/", Query{Depth: -1, At: opts.At})
	if err != nil {
		return err
	}
	defer listing.Close()
	return boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error {
		return storecopy.Fork(ctx, fresh, listing.Entries, info.Roots, opts.Progress)
	})
}
