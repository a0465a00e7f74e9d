//go:build !js

package mirror

import (
	"cmp"
	"context"
	"io/fs"
	"log/slog"

	"github.com/vfsmirror/vfsmirror/internal/repo/replica"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/logfiles"
)

// Open hydrates the session in the bbolt store at path, which it creates if it is missing. It
// reads metadata only; content is read on first use. It also opens a store that the npm package has
// made. Nil options are the defaults.
func Open(ctx context.Context, path string, opts *Options) (*Mirror, error) {
	opts = cmp.Or(opts, &Options{})
	if logfiles.Holds(path) {
		return openLog(ctx, path, opts)
	}
	bolt, conn := opts.bolt(ctx)
	store, err := boltstore.Open(ctx, path, bolt)
	if err != nil {
		conn.Close()
		return nil, err
	}
	m, err := openReplica(ctx, store, replica.New(store, conn), opts)
	if err != nil {
		conn.Close()
		if store.Created() {
			_ = Remove(context.WithoutCancel(ctx), path, nil) // if it stays, it is empty and still counts as new
		}
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return m, nil
}

func openReplica(ctx context.Context, store *boltstore.Store, r *replica.Replica, opts *Options) (*Mirror, error) {
	t := newTidier(store)
	m, err := openStore(ctx, store, r, t, opts)
	if err != nil {
		return nil, err
	}
	t.m = m
	err = r.Start(replica.Tree{Flush: m.sink.FlushStore, Seal: m.fsys.Seal, ReadOnly: m.readOnly, Logger: cmp.Or(m.logger, slog.Default())})
	if err == nil && opts.Replicate != nil {
		_, err = m.follow(ctx, opts.Replicate)
	}
	if err != nil {
		_ = m.Close() // err says more
		return nil, err
	}
	return m, nil
}

// bolt returns the options of a store, and its way to its repository, to be closed after the store.
func (o *Options) bolt(ctx context.Context) (*boltstore.Options, *replica.Connection) {
	o = cmp.Or(o, &Options{})
	conn := replica.NewConnection(ctx, o.connection())
	return &boltstore.Options{MustExist: o.MustExist, ReadOnly: o.ReadOnly, LockWait: o.LockWait, MaxBytes: o.MaxStoreBytes, Connect: conn.Connect}, conn
}
