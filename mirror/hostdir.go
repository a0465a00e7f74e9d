//go:build !js

package mirror

import (
	"cmp"
	"context"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrNotEmpty refuses an export to a directory that is not empty, unless [ExportOptions.Force] is set.
var ErrNotEmpty = hostdir.ErrNotEmpty

// ErrNotRecorded says that an import is made and durable, but that its state for a later sync was not kept.
var ErrNotRecorded = reconcile.ErrNotRecorded

// ImportDir is [Mirror.ImportTar] for a directory of the host, which it does not change. It also
// records the state of each entry, so that a later sync with dir knows which side has changed. Any
// error but [ErrNotRecorded] is as from ImportTar.
func (m *Mirror) ImportDir(ctx context.Context, dir, path string, opts *ImportOptions) error {
	apply := func(read reconcile.Reader) error {
		err := m.importFrom(path, opts, func(opts transfer.Options) transfer.Changes {
			opts.StoreFiles = m.storeFiles()
			return read(opts)
		})
		if err != nil {
			return err
		}
		return m.fsys.Flush(context.WithoutCancel(ctx))
	}
	return reconcile.Import(ctx, dir, apply, func(ctx context.Context, state []byte) error {
		return cmp.Or(reconcile.Record(ctx, m.fsys, m, cmp.Or(path, "/"), state), m.fsys.Flush(ctx))
	})
}

// ExportDir writes the entry at path, and all beneath it, into a directory of the host as they
// are at one moment. It is durable when it returns. It writes nothing outside dir, through a
// link, or over the store, and sets no setuid or setgid bit. Nil options are the defaults.
func (m *Mirror) ExportDir(ctx context.Context, dir, path string, opts *ExportOptions) error {
	return m.exportTo(ctx, path, opts, func(entries []memvfs.Entry, opts transfer.Options) error {
		opts.StoreFiles = m.storeFiles()
		return hostdir.Write(ctx, dir, entries, opts)
	})
}

func (m *Mirror) storeFiles() []string {
	if m.Path() == "" {
		return nil
	}
	return StoreFiles(m.Path())
}
