package mirror

import (
	"context"
	"fmt"
	"syscall"
	"time"
)

// PruneOptions say which snapshots stay: those that either rule keeps. One of the two must be set.
type PruneOptions struct {
	// KeepLast keeps so many of the newest.
	KeepLast int
	// KeepWithin keeps those that are younger than this.
	KeepWithin time.Duration
	// DryRun only reports what would be deleted.
	DryRun bool
}

// A SnapshotKeeper is a [Mirror], or a session that another process serves.
type SnapshotKeeper interface {
	Snapshots(ctx context.Context) ([]Snapshot, error)
	DeleteSnapshot(ctx context.Context, name string) error
}

// PruneSnapshots deletes the snapshots that no rule keeps, the backups of restores among them. It
// returns those that it has deleted, oldest first, even with an error.
func PruneSnapshots(ctx context.Context, session SnapshotKeeper, opts PruneOptions) (deleted []Snapshot, _ error) {
	if opts.KeepLast < 0 || opts.KeepWithin < 0 || opts.KeepLast == 0 && opts.KeepWithin == 0 {
		return nil, fmt.Errorf("prune needs a number of snapshots or an age to keep, above zero: %w", syscall.EINVAL)
	}
	all, err := session.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	for _, snapshot := range all[:max(0, len(all)-opts.KeepLast)] {
		if opts.KeepWithin > 0 && now.Sub(snapshot.Time) < opts.KeepWithin {
			continue
		}
		if !opts.DryRun {
			if err := session.DeleteSnapshot(ctx, snapshot.Name); err != nil {
				return deleted, err
			}
		}
		deleted = append(deleted, snapshot)
	}
	return deleted, nil
}
