//go:build !js

package mirror

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink/boltstore"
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
			_ = Remove(path) // if it stays, it is empty and still counts as new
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

// Remove deletes the store at path with its journal. It refuses a store that is in use, and a
// file that is no store.
func Remove(path string) error { return boltstore.Remove(context.Background(), path) }

// StoreFiles returns the paths of the store and of the files that may lie beside it.
func StoreFiles(path string) []string { return boltstore.Files(path) }

// Compact rewrites the store at path without its free space, and returns its sizes before and
// after. It needs the store to itself and room for the copy, and survives a crash at any point.
func Compact(ctx context.Context, path string, opts *Options) (before, after int64, err error) {
	return boltstore.Compact(ctx, path, opts.bolt())
}

// Verify checks every page, checksum and reference of the store at path, and changes nothing. If
// it finds damage, it returns the report together with an error that matches [ErrDamaged].
func Verify(ctx context.Context, path string, opts *Options) (*Report, error) {
	store, err := boltstore.OpenDamaged(ctx, path, opts.bolt())
	if err != nil {
		return nil, err
	}
	report, err := VerifyStore(ctx, store)
	if err = cmp.Or(err, store.Close()); err != nil {
		return report, &fs.PathError{Op: "verify", Path: path, Err: err}
	}
	return report, nil
}

// Salvage copies all that can still be read of the store at path, which it leaves as it is, to a
// new store at newPath. The report lists what was lost.
func Salvage(ctx context.Context, path, newPath string, opts *Options) (*Report, error) {
	store, err := boltstore.OpenDamaged(ctx, path, opts.bolt())
	if err != nil {
		return nil, err
	}
	defer store.Close()
	var report *Report
	err = boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) (err error) {
		report, err = SalvageStore(ctx, store, fresh)
		return err
	})
	if errors.Is(err, ErrNewerFormat) {
		err = &fs.PathError{Op: "salvage", Path: path, Err: err}
	}
	return report, err
}

// Fork copies the named snapshot, or with "" the tree as it is at one moment, to a new, compact
// store at newPath, which has its own id and no snapshots. The store appears whole or not at all,
// and is durable when Fork returns. It is the safe way to back up a running session.
func (m *Mirror) Fork(ctx context.Context, newPath, snapshot string) error {
	return boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error { return m.ForkStore(ctx, fresh, snapshot) })
}

// Fork is [ForkStore] into a new store at newPath, for a listing that comes from elsewhere. Most
// callers want [Mirror.Fork].
func Fork(ctx context.Context, newPath string, entries []memvfs.Entry, roots []string, progress func(entries, bytes int64)) error {
	return boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) error { return ForkStore(ctx, fresh, entries, roots, progress) })
}
