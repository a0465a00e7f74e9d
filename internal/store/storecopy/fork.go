package storecopy

import (
	"cmp"
	"context"
	"io/fs"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/store/storeerr"
	"github.com/vfsmirror/vfsmirror/internal/subtrees"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Fork copies a listing of "/" into fresh, a new store, which it closes whatever the result.
// The copy keeps what lies in roots, and nothing links it to the original. Damaged content fails it.
// progress, if not nil, is told the totals so far.
func Fork(ctx context.Context, fresh Store, entries []memvfs.Entry, roots []string, progress func(entries, bytes int64)) error {
	return cmp.Or(fork(ctx, transfer.NewMeter(ctx, progress), fresh, entries, roots), fresh.Close())
}

func fork(ctx context.Context, meter *transfer.Meter, fresh Store, entries []memvfs.Entry, roots []string) error {
	c, err := newCopier(fresh)
	if err != nil {
		return err
	}
	c.joins = true
	var copies []memvfs.Entry
	seen := make(transfer.FirstNames)
	for _, e := range entries {
		if !subtrees.Within(e.Path, roots) {
			continue
		}
		e.Links = max(e.Links, 1) // it may have been above the roots of its day
		var damaged int64
		e.Content, damaged, err = c.content(ctx, e.Content)
		if err == nil && damaged > 0 {
			err = storeerr.ErrDamaged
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
