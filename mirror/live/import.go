package live

import (
	"cmp"
	"context"
	"net/http"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// importOptions are those for a session whose store, if it has one, is at this path.
func importOptions(opts *mirror.ImportOptions, store string) transfer.Options {
	opts = cmp.Or(opts, &mirror.ImportOptions{})
	how := transfer.Options{Exclude: opts.Exclude, Skipped: opts.Skipped, Progress: opts.Progress}
	if store != "" {
		how.StoreFiles = mirror.StoreFiles(store)
	}
	return how
}

// input is the tree as it takes what clients send.
func (l *local) input() transfer.Tree {
	return transfer.Tree{FS: l.durable, StallLimit: l.opts.StallLimit}
}

func (l *local) ImportDir(ctx context.Context, dir, path string, opts *mirror.ImportOptions) error {
	return transfer.ImportDir(ctx, l.Apply, l.recordImport, dir, path, importOptions(opts, l.m.Path()))
}

func (l *local) recordImport(ctx context.Context, root string, state []byte) error {
	if err := l.mayChange("/"); err != nil { // the state steers a sync that the caller could not run
		return err
	}
	return l.commit(ctx, func() error { return l.input().Record(ctx, root, state) })
}

// ImportDir implements [Session].
func (c *Client) ImportDir(ctx context.Context, dir, path string, opts *mirror.ImportOptions) error {
	return transfer.ImportDir(ctx, c.Apply, c.recordImport, dir, path, importOptions(opts, c.store))
}

func (c *Client) recordImport(ctx context.Context, root string, state []byte) error {
	if c.Owner.Workspace != "" { // it would be refused, and so would the sync that it is for
		return nil
	}
	return c.ask(ctx, call{method: http.MethodPut, route: "imported", operand: root, data: state}, nil)
}
