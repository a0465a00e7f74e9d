//go:build !js

package mirror

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
)

// Fork copies the tree as it is at one moment, or a snapshot, to a new, compact store at newPath,
// which has its own id and no snapshots. The store appears whole or not at all, and is durable when
// Fork returns. It is the safe way to back up a running session. Nil options are the defaults.
func (m *Mirror) Fork(ctx context.Context, newPath string, opts *ForkOptions) error {
	if opts != nil && opts.Shared {
		return m.forkShared(ctx, newPath, opts)
	}
	return boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error { return m.ForkStore(ctx, fresh, opts) })
}

func (m *Mirror) forkShared(ctx context.Context, newPath string, opts *ForkOptions) error {
	store, _ := m.store.(*boltstore.Store)
	r, replicates := m.remote.(*replica.Replica)
	if !replicates || store.Link().Template == "" {
		return fmt.Errorf("the session is no clone, so it has no template to share: %w", syscall.EINVAL)
	}
	if err := m.sink.FlushStore(ctx); err != nil {
		return err
	}
	link, err := r.Connection().Share(ctx, store.Link(), newPath)
	if err != nil {
		return err
	}
	progress := opts.Progress
	if progress == nil {
		progress = func(_, _ int64) {}
	}
	err = boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error {
		return store.ForkInto(ctx, fresh.Store, opts.At, link, progress)
	})
	if err != nil {
		return errors.Join(err, r.Connection().Forget(context.WithoutCancel(ctx), link, newPath))
	}
	return nil
}
