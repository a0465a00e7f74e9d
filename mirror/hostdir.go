//go:build !js

package mirror

import (
	"context"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
)

// ErrNotEmpty refuses an export to a directory that is not empty, unless [ExportOptions.Force] is set.
var ErrNotEmpty = hostdir.ErrNotEmpty

// ErrNotRecorded says that an import is made and durable, but that its state for a later sync was not kept.
var ErrNotRecorded = transfer.ErrNotRecorded

// ImportDir is [Mirror.ImportTar] for a directory of the host, which it does not change. It also
// records the state of each entry, so that a later sync with dir knows which side has changed. Any
// error but [ErrNotRecorded] is as from ImportTar.
func (m *Mirror) ImportDir(ctx context.Context, dir, path string, opts *ImportOptions) error {
	how := opts.internal()
	how.StoreFiles = m.storeFiles()
	return transfer.ImportDir(ctx, m.applyDurably, m.recordDurably, dir, path, how)
}

func (m *Mirror) recordDurably(ctx context.Context, root string, state []byte) error {
	tree := transfer.Tree{FS: m.fsys}
	if err := tree.Record(ctx, root, state); err != nil {
		return err
	}
	return m.fsys.Flush(ctx)
}

// ExportDir writes the entry at path, and all beneath it, into a directory of the host as they
// are at one moment. It is durable when it returns. It writes nothing outside dir, through a
// link, or over the store, and sets no setuid or setgid bit. It holds back what git would run,
// and gives other users no access that the host denies them. Nil options are the defaults.
func (m *Mirror) ExportDir(ctx context.Context, dir, path string, opts *ExportOptions) error {
	return m.export(ctx, path, transfer.ToDir(dir), opts, m.storeFiles())
}

func (m *Mirror) storeFiles() []string {
	if m.Path() == "" {
		return nil
	}
	return StoreFiles(m.Path())
}
