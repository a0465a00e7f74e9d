//go:build !js

package mirror

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
)

type (
	// A Report is the result of [Verify] or [Salvage]. It has the Entries found, the Bytes that passed
	// their checksums, a list of Damage, and the Recovery of [Info].
	Report = storecopy.Report
	// Damage is one Problem of a store. Its Path is empty if it concerns the store as a whole, and its
	// Snapshot unless the path is in one.
	Damage = schema.Damage
)

// Remove deletes the store at path with its journal, and tells the template of a clone. It refuses a
// store that is in use, and a file that is no store. A pushed session stays in its repository. Of the
// options, it and the other functions on a closed store use only LockWait, Repo and RepoOptions.
func Remove(ctx context.Context, path string, opts *Options) error {
	if logfiles.Holds(path) {
		return logfiles.Remove(ctx, path, opts.log())
	}
	bolt, conn := opts.bolt(ctx)
	defer conn.Close()
	var link schema.Link
	if store, err := boltstore.OpenDamaged(ctx, path, &boltstore.Options{LockWait: bolt.LockWait}); err == nil {
		link, _ = store.ReadLink() // a damaged store can be removed too
		_ = store.Close()
	} else if errors.Is(err, ErrInUse) {
		bolt.LockWait = -1 // it has been waited for
	}
	if err := boltstore.Remove(ctx, path, bolt); err != nil {
		return err
	}
	return conn.Forget(ctx, link, path)
}

// StoreFiles returns the paths of the store and of the files that may lie beside it.
func StoreFiles(path string) []string { return boltstore.Files(path) }

// Compact rewrites the store at path without its free space, and returns its sizes before and
// after. It needs the store to itself and room for the copy, and survives a crash at any point.
func Compact(ctx context.Context, path string, opts *Options) (before, after int64, err error) {
	if logfiles.Holds(path) {
		return 0, 0, fmt.Errorf("compact %s: a store of the npm package compacts itself; fork it for a compact copy: %w", path, errors.ErrUnsupported)
	}
	bolt, conn := opts.bolt(ctx)
	defer conn.Close()
	return boltstore.Compact(ctx, path, bolt)
}

// Compact is the function [Compact] for an open session. Reads and writes go on, and flushes wait. It
// keeps the dead parts of blocks. A session also does this by itself, once it is quiet and most
// of a store of over 64 MiB is free.
func (m *Mirror) Compact(ctx context.Context) (before, after int64, err error) {
	store, err := m.flushedFile(ctx)
	if err != nil {
		return 0, 0, err
	}
	before = store.Info().StoreBytes
	if err := store.Shrink(ctx); err != nil {
		return 0, 0, err
	}
	return before, store.Info().StoreBytes, nil
}

// Verify is the function [Verify] for an open session. Reads and writes go on, and flushes wait.
func (m *Mirror) Verify(ctx context.Context) (report *Report, _ error) {
	store, err := m.flushedFile(ctx)
	if store == nil { // one that fails to flush is worth checking all the more
		return nil, err
	}
	err = store.Examine(func(view *boltstore.Store) (err error) {
		report, err = storecopy.Verify(ctx, view)
		return err
	})
	if report != nil {
		report.Recovery = m.Info().Recovery // to the check, an open store looks like a crashed one
	}
	if err != nil {
		return report, &fs.PathError{Op: "verify", Path: m.Path(), Err: err}
	}
	return report, nil
}

// flushedFile returns the store if it is a bbolt file, even if the flush fails.
func (m *Mirror) flushedFile(ctx context.Context) (*boltstore.Store, error) {
	store, ok := m.store.(*boltstore.Store)
	if !ok {
		return nil, fmt.Errorf("this kind of store must be closed first: %w", errors.ErrUnsupported)
	}
	return store, m.sink.FlushStore(ctx)
}

// Verify checks every page, checksum and reference of the store at path, and changes nothing. If
// it finds damage, it returns the report together with an error that matches [ErrDamaged].
func Verify(ctx context.Context, path string, opts *Options) (*Report, error) {
	bolt, conn := opts.bolt(ctx)
	defer conn.Close()
	store, err := openDamaged(ctx, path, bolt)
	if err != nil {
		return nil, err
	}
	report, err := storecopy.Verify(ctx, store)
	closeErr := store.Close()
	if err == nil {
		err = closeErr
	}
	if err != nil {
		return report, &fs.PathError{Op: "verify", Path: path, Err: err}
	}
	return report, nil
}

// Salvage copies all that can still be read of the store at path, which it leaves as it is, to a
// new store at newPath. The report lists what was lost.
//
// No path gets wrong bytes. A file with a damaged part moves to /lost+found, with zeros there, and
// is left out of the snapshots.
func Salvage(ctx context.Context, path, newPath string, opts *Options) (*Report, error) {
	bolt, conn := opts.bolt(ctx)
	defer conn.Close()
	store, err := openDamaged(ctx, path, bolt)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	var report *Report
	err = boltstore.Create(ctx, newPath, func(fresh *boltstore.Store) (err error) {
		report, err = storecopy.Salvage(ctx, store, fresh)
		return err
	})
	if errors.Is(err, ErrNewerFormat) {
		err = &fs.PathError{Op: "salvage", Path: path, Err: err}
	}
	return report, err
}
