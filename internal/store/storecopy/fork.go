package storecopy

import (
	"context"
	"io/fs"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Fork copies a listing of "/" into fresh, a new store, which it closes whatever the result.
// The copy keeps what lies in roots, and nothing links it to the original. Damaged content fails it.
// progress, if not nil, is told the totals so far.
func Fork(ctx context.Context, fresh sink.Store, entries []memvfs.Entry, roots []string, progress func(entries, bytes int64)) error {
	err := fork(ctx, filecopy.NewMeter(ctx, progress), fresh, entries, roots)
	closeErr := fresh.Close()
	if err != nil {
		return err
	}
	return closeErr
}

func fork(ctx context.Context, meter *filecopy.Meter, fresh sink.Store, entries []memvfs.Entry, roots []string) error {
	c, err := newCopier(fresh)
	if err != nil {
		return err
	}
	c.joins = true
	var copies []memvfs.Entry
	seen := make(filecopy.FirstNames)
	for _, e := range entries {
		if !plumbing.WithinAny(e.Path, roots) {
			continue
		}
		e.Links = max(e.Links, 1) // it may have been above the roots of its day
		var damaged int64
		e.Content, damaged, err = c.content(ctx, e.Content)
		if err == nil && damaged > 0 {
			err = sink.ErrDamaged
		}
		if err != nil {
			return &fs.PathError{Op: "read", Path: e.Path, Err: err}
		}
		size := e.Content.Allocated()
		if seen.Earlier(&e, e.Path) != "" {
			size = 0
		}
		copies = append(copies, e)
		if !slices.Contains(roots, e.Path) {
			if err := meter.Add(1, size); err != nil {
				return err
			}
		}
	}
	return c.writeTree(copies, roots, 0)
}
