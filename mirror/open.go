//go:build !js

package mirror

import (
	"context"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
)

// Open hydrates the session in the bbolt store at path, which it creates if it is missing. It
// reads metadata only; content is read on first use. Nil options are the defaults.
func Open(ctx context.Context, path string, opts *Options) (*Mirror, error) {
	store, err := boltstore.Open(ctx, path, opts.bolt())
	if err != nil {
		return nil, err
	}
	m, err := OpenStore(ctx, store, opts)
	if err != nil {
		if store.Created() {
			_ = Remove(context.WithoutCancel(ctx), path, nil) // if it stays, it is empty and still counts as new
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return m, nil
}

func (o *Options) bolt() *boltstore.Options {
	if o == nil {
		return nil
	}
	return &boltstore.Options{MustExist: o.MustExist, ReadOnly: o.ReadOnly, LockWait: o.LockWait}
}

// Fork copies the tree as it is at one moment, or a snapshot, to a new, compact store at newPath,
// which has its own id and no snapshots. The store appears whole or not at all, and is durable when
// Fork returns. It is the safe way to back up a running session. Nil options are the defaults.
func (m *Mirror) Fork(ctx context.Context, newPath string, opts *ForkOptions) error {
	return boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error { return m.ForkStore(ctx, fresh, opts) })
}
