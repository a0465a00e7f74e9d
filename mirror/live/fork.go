package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"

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
		return c.forkShared(ctx, newPath, opts)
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

// forkHandler makes a shared fork in the owner, which alone has the store's rows. It takes the new
// store's absolute path and a snapshot's name, and prints the entries and bytes that it copied.
const forkHandler = "shared-fork"

func forkShared(ctx context.Context, call *Call) (int, error) {
	if err := call.CheckHostAccess(); err != nil {
		return 0, err
	}
	if len(call.Args) != 2 {
		return 0, syscall.EINVAL
	}
	var entries, bytes int64
	opts := &mirror.ForkOptions{Shared: true, At: call.Args[1], Progress: func(e, b int64) { entries, bytes = e, b }}
	if err := call.Mirror.Fork(ctx, call.Args[0], opts); err != nil {
		return 0, err
	}
	_, err := fmt.Fprintln(call.Stdout, entries, bytes)
	return 0, err
}

func (c *Client) forkShared(ctx context.Context, newPath string, opts *mirror.ForkOptions) error {
	if c.store == "" {
		return fmt.Errorf("a shared fork of a hosted session stays on its server, so ask that with POST /sessions/NAME/fork: %w", errors.ErrUnsupported)
	}
	newPath, err := filepath.Abs(newPath)
	if err != nil {
		return err
	}
	var totals strings.Builder
	if _, err := c.Run(ctx, forkHandler, []string{newPath, opts.At}, Stdio{Stdout: &totals}); err != nil {
		return err
	}
	var entries, bytes int64
	if _, err := fmt.Sscan(totals.String(), &entries, &bytes); err != nil {
		return errProtocol
	}
	if opts.Progress != nil {
		opts.Progress(entries, bytes)
	}
	return nil
}
