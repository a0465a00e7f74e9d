package mirror

import (
	"cmp"
	"context"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ExportOptions configure an export.
type ExportOptions struct {
	// At names a snapshot to export from, instead of the tree.
	At string
	// Force lets ExportDir write over a directory that is not empty. It then skips entries named .git.
	Force bool
	// IncludeGit writes those too, and holds back no hook or setting of git. One that confined code
	// wrote then runs unconfined.
	IncludeGit bool
	// ExactModes has ExportDir set the tree's modes, even where that lets other users in.
	ExactModes bool
	// Skipped is told of each entry that is left out or kept under an inert name, and what it is.
	Skipped func(path, what string)
	// Gzip has ExportTar compress the archive.
	Gzip bool
	// Progress is told the totals so far, by one goroutine at a time.
	Progress func(entries, bytes int64)
}

// ExportTar writes the entry at path, and all beneath it, to a PAX archive as they are at one
// moment. Setuid and setgid bits are left out. Nil options are the defaults.
func (m *Mirror) ExportTar(ctx context.Context, w io.Writer, path string, opts *ExportOptions) error {
	return m.exportTo(ctx, path, opts, func(entries []memvfs.Entry, opts transfer.Options) error {
		return tarball.Write(ctx, w, entries, opts)
	})
}

func (m *Mirror) exportTo(ctx context.Context, path string, opts *ExportOptions, write func([]memvfs.Entry, transfer.Options) error) error {
	opts = cmp.Or(opts, &ExportOptions{})
	fsys := m.fsys
	if opts.At != "" {
		snapshot, err := m.OpenSnapshot(ctx, opts.At)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		fsys = snapshot.FS
	}
	return transfer.Export(fsys, path, func(entries []memvfs.Entry) error {
		return write(entries, transfer.Options{
			Force: opts.Force, IncludeGit: opts.IncludeGit, ExactModes: opts.ExactModes, Skipped: opts.Skipped, Gzip: opts.Gzip, Progress: opts.Progress,
		})
	})
}
