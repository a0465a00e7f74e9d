package mirror

import (
	"cmp"
	"context"
	"io"
	"log/slog"

	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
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
	// ExactModes keeps the tree's modes, even where that lets other users in.
	ExactModes bool
	// Skipped is told of each entry that is left out or kept under an inert name, and what it is.
	// Without it, the session's Logger is told.
	Skipped func(path, what string)
	// Gzip has ExportTar compress the archive.
	Gzip bool
	// Progress is told the totals so far, by one goroutine at a time.
	Progress func(entries, bytes int64)
}

// ExportTar writes the entry at path, and all beneath it, to a PAX archive as they are at one
// moment. Setuid and setgid bits are left out, and what git would run gets an inert name. Nil options
// are the defaults.
func (m *Mirror) ExportTar(ctx context.Context, w io.Writer, path string, opts *ExportOptions) error {
	return m.export(ctx, path, transfer.ToTar(w), opts, nil)
}

func (m *Mirror) export(ctx context.Context, path string, write transfer.Writer, opts *ExportOptions, storeFiles []string) error {
	opts = cmp.Or(opts, &ExportOptions{})
	how := transfer.Options{
		Force: opts.Force, IncludeGit: opts.IncludeGit, ExactModes: opts.ExactModes, Gzip: opts.Gzip,
		Skipped: opts.Skipped, Progress: opts.Progress, StoreFiles: storeFiles,
	}
	if how.Skipped == nil {
		how.Skipped = func(path, what string) {
			logs.Log(m.logger, slog.LevelWarn, "vfsmirror: the export skipped an entry", "path", path, "what", what)
		}
	}
	if opts.At == "" {
		return transfer.Export(ctx, m.fsys, path, write, how)
	}
	snapshot, err := m.OpenSnapshot(ctx, opts.At)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return transfer.Export(ctx, snapshot.FS, path, write, how)
}
