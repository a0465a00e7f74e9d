//go:build !js

package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/host/dirstore"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// DirOptions configure [OpenDir]. The zero value of each field is its default.
type DirOptions struct {
	// Options are as for [Open], but Roots can only be "/", and Images fill only a directory that
	// is missing or empty.
	Options
	// Policy says what is left alone: by default .git, which the session cannot make, and the
	// sandbox's temporary directory, which lives in memory only. Without a
	// Report, conflicts and failures go to the Logger.
	dirsync.Policy
	// NoWatch leaves out the edits that others make, but where they meet one of the session's.
	NoWatch bool
}

// OpenDir hydrates a session from the plain files in dir, which it makes if it is missing, and
// writes behind to them. Edits that others make there enter the tree as ordinary commits. The
// promise after a crash is per file: see docs/directories.md. Nil options are the defaults.
func OpenDir(ctx context.Context, dir string, opts *DirOptions) (*Mirror, error) {
	opts = cmp.Or(opts, &DirOptions{})
	if len(opts.Roots) > 0 && !slices.Contains(opts.Roots, "/") {
		return nil, fmt.Errorf("open %s: a directory keeps the whole tree, not some roots: %w", dir, errors.ErrUnsupported)
	}
	policy := opts.Policy
	if policy.Report == nil {
		policy.Report = logTrouble(cmp.Or(opts.Logger, slog.Default()).With("store", dir))
	}
	store, err := dirstore.Open(ctx, dir, &dirstore.Options{
		Policy: policy, MustExist: opts.MustExist, ReadOnly: opts.ReadOnly, LockWait: opts.LockWait, MaxBytes: opts.MaxBytes,
	})
	if err != nil {
		return nil, err
	}
	m, err := OpenStore(ctx, store, &opts.Options)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	if !opts.NoWatch && !opts.ReadOnly {
		store.Watch()
	}
	return m, nil
}

func logTrouble(logger *slog.Logger) func(dirsync.Event) {
	return func(e dirsync.Event) {
		closing := e.Side == dirsync.Session && errors.Is(e.Err, syscall.EROFS) // the edit stays where it is safe
		if (e.Kind == dirsync.Conflict || e.Err != nil) && !closing {
			logger.Warn("vfsmirror: " + e.String())
		}
	}
}
