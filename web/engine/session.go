//go:build js

package main

import (
	"context"
	"fmt"
	"syscall"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// session is what the instance holds.
type session struct {
	fsys   *memvfs.FS
	mirror *mirror.Mirror // nil if it lives in memory only
	trees  []tree         // its own first, then the snapshots that were opened
	ctx    context.Context
	end    context.CancelFunc // ends its watchers and processes
}

type tree struct {
	*memvfs.FS
	close func() error
}

var current session

func init() {
	methods["open"] = openSession
	methods["flush"] = func(js.Value) (any, error) { return nil, current.fsys.Flush(context.Background()) }
	methods["status"] = status
	methods["close"] = closeSession
}

func openSession(args js.Value) (any, error) {
	if args.Get("shell").Truthy() && methods["spawn"] == nil {
		return nil, fmt.Errorf("the shell needs full.wasm, and this is core.wasm: %w", syscall.EINVAL)
	}
	opts := &mirror.Options{
		ReadOnly: args.Get("readOnly").Truthy(), Preload: args.Get("preload").Truthy(), Roots: stringsFrom(args.Get("roots")),
		MaxBytes: intFrom(args.Get("maxBytes")), MaxEntries: intFrom(args.Get("maxEntries")), After: after,
	}
	for i := range args.Get("images").Length() {
		image, err := hydrate.ReadTar(readerOf(args.Get("images").Index(i)))
		if err != nil {
			return nil, fmt.Errorf("image %d: %w", i, err)
		}
		opts.Images = append(opts.Images, image)
	}
	result := object{"created": true, "roots": []any{}, "recovery": ""}
	if args.Get("stored").Truthy() {
		store, err := logstore.Open(hostFile(0), hostFile(1), &logstore.Options{MustExist: args.Get("mustExist").Truthy(), ReadOnly: opts.ReadOnly})
		if err != nil {
			return nil, err
		}
		m, err := mirror.OpenStore(context.Background(), store, opts)
		if err != nil {
			return nil, err
		}
		current.mirror, current.fsys = m, m.FS()
		result = object{"created": m.Created(), "roots": stringsTo(m.Roots()), "recovery": m.Info().Recovery}
	} else if err := openMemory(opts); err != nil {
		return nil, err
	}
	fsys, current.trees = current.fsys, []tree{{FS: current.fsys}}
	current.ctx, current.end = context.WithCancel(context.Background())
	return result, nil
}

func openMemory(opts *mirror.Options) error {
	b := memvfs.NewBuilder(&memvfs.Options{MaxBytes: opts.MaxBytes, MaxEntries: opts.MaxEntries})
	for _, root := range opts.Roots { // they exist, as they would in a store
		if err := b.FS().MkdirAll(root, 0o755); err != nil {
			return err
		}
	}
	for _, image := range opts.Images {
		if err := image.Seed(b); err != nil {
			return err
		}
	}
	current.fsys = b.Build()
	if opts.ReadOnly {
		return current.fsys.Seal()
	}
	return nil
}

func status(js.Value) (any, error) {
	var s mirror.Status
	var stored int64
	if current.mirror != nil {
		s, stored = current.mirror.Status(), current.mirror.Info().StoreBytes
	}
	return object{"pendingBytes": s.PendingBytes, "lagMs": s.Lag.Milliseconds(), "storeBytes": stored, "last": outcome(nil, s.LastError)}, nil
}

func closeSession(js.Value) (any, error) {
	current.end()
	if current.mirror == nil {
		return nil, nil
	}
	return nil, current.mirror.Close()
}
