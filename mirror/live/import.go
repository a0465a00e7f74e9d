package live

import (
	"cmp"
	"context"

	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// An importer is either kind of session.
type importer interface {
	Session
	recordImport(ctx context.Context, root string, state []byte) error
}

// importDir reads dir in this process. store is the path of the session's store, if it has one.
func importDir(ctx context.Context, s importer, store, dir, root string, opts *mirror.ImportOptions) error {
	opts, root = cmp.Or(opts, &mirror.ImportOptions{}), cmp.Or(root, "/")
	how := transfer.Options{Exclude: opts.Exclude, Skipped: opts.Skipped, Progress: opts.Progress}
	if store != "" {
		how.StoreFiles = mirror.StoreFiles(store)
	}
	apply := func(read reconcile.Reader) error {
		return s.Apply(ctx, root, func(stage Stage) transfer.Changes {
			how.Stage = stage
			return read(how)
		})
	}
	return reconcile.Import(ctx, dir, apply, func(ctx context.Context, state []byte) error { return s.recordImport(ctx, root, state) })
}

func (l *local) ImportDir(ctx context.Context, dir, path string, opts *mirror.ImportOptions) error {
	return importDir(ctx, l, l.m.Path(), dir, path, opts)
}

func (l *local) recordImport(ctx context.Context, root string, state []byte) error {
	return l.commit(ctx, func() error { return reconcile.Record(ctx, l.m.FS(), l.m, root, state) })
}

// ImportDir implements [Session].
func (c *Client) ImportDir(ctx context.Context, dir, path string, opts *mirror.ImportOptions) error {
	return importDir(ctx, c, c.store, dir, path, opts)
}

func (c *Client) recordImport(ctx context.Context, root string, state []byte) error {
	_, err := c.ask(ctx, request{Call: "record-import", Name: root, State: state})
	return err
}
