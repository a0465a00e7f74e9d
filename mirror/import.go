package mirror

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
)

// ImportOptions configure an import. No two of the callbacks run at once.
type ImportOptions struct {
	// Exclude has patterns in the syntax of .gitignore. What they match is left out.
	Exclude []string
	// Skipped is told of each entry that a tree cannot hold, and what it is: a socket, a FIFO, a
	// device, a mounted session or a file of the store itself.
	Skipped func(path, what string)
	// Progress is told the totals so far.
	Progress func(entries, bytes int64)
}

// ImportTar copies what a tar archive holds, plain or gzip, to the directory path of the tree.
// It is one commit, durable when it returns; if it fails before that commit, the session is as it
// was. The archive may be larger than memory. Nil options are the defaults.
func (m *Mirror) ImportTar(ctx context.Context, r io.Reader, path string, opts *ImportOptions) error {
	err := m.importFrom(path, opts, func(opts transfer.Options) transfer.Changes { return tarball.Read(ctx, r, opts) })
	if err != nil {
		return err
	}
	return m.fsys.Flush(context.WithoutCancel(ctx))
}

func (m *Mirror) importFrom(path string, opts *ImportOptions, read func(transfer.Options) transfer.Changes) error {
	if m.readOnly {
		return fmt.Errorf("import: %w", syscall.EROFS)
	}
	opts = cmp.Or(opts, &ImportOptions{})
	return transfer.Import(m.fsys, path, transfer.Options{Exclude: opts.Exclude, Skipped: opts.Skipped, Progress: opts.Progress, Stage: m.Stage}, read)
}
