package mirror

import (
	"context"
	"fmt"
	"io"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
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
	return transfer.ImportTar(ctx, m.applyDurably, r, path, opts.internal())
}

func (o *ImportOptions) internal() transfer.Options {
	if o == nil {
		return transfer.Options{}
	}
	return transfer.Options{Exclude: o.Exclude, Skipped: o.Skipped, Progress: o.Progress}
}

func (m *Mirror) applyDurably(ctx context.Context, root string, read transfer.Reader) error {
	if m.readOnly {
		return fmt.Errorf("import: %w", syscall.EROFS)
	}
	tree := transfer.Tree{FS: m.fsys}
	if err := tree.Apply(ctx, root, read); err != nil {
		return err
	}
	return m.fsys.Flush(context.WithoutCancel(ctx))
}
