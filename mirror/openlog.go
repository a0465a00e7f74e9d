//go:build !js

package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
)

// openLog opens a store that the npm package has made.
func openLog(ctx context.Context, path string, opts *Options) (*Mirror, error) {
	if opts.Replicate != nil {
		return nil, fmt.Errorf("open %s: a store of the npm package cannot be pushed; fork it first: %w", path, errors.ErrUnsupported)
	}
	store, err := logfiles.Open(ctx, path, opts.log())
	if err != nil {
		return nil, err
	}
	m, err := OpenStore(ctx, store, opts)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return m, nil
}

func (o *Options) log() logfiles.Options {
	o = cmp.Or(o, &Options{})
	return logfiles.Options{ReadOnly: o.ReadOnly, LockWait: o.LockWait}
}

type damagedStore interface {
	storecopy.DamagedStore
	io.Closer
}

// openDamaged opens a store of either kind.
func openDamaged(ctx context.Context, path string, opts *boltstore.Options) (damagedStore, error) {
	if logfiles.Holds(path) {
		return logfiles.Open(ctx, path, logfiles.Options{Damaged: true, LockWait: opts.LockWait})
	}
	return boltstore.OpenDamaged(ctx, path, opts)
}
