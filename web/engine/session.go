//go:build js

package main

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// session is what the instance holds.
type session struct {
	fsys     *memvfs.FS
	mirror   *mirror.Mirror // nil if it has no store
	sink     *hostSink      // nil unless the caller gave one
	commands js.Value       // see hostCommands
	ctx      context.Context
	end      context.CancelFunc // ends its watchers, processes and archives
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
	images, err := imagesFrom(args.Get("images"))
	if err != nil {
		return nil, err
	}
	opts := &mirror.Options{
		ReadOnly: args.Get("readOnly").Truthy(), Preload: args.Get("preload").Truthy(), Roots: stringsFrom(args.Get("roots")), Images: images,
		MaxBytes: intFrom(args.Get("maxBytes")), MaxEntries: intFrom(args.Get("maxEntries")),
		Cache: memvfs.NewCache(intFrom(args.Get("cacheBytes"))), After: after,
	}
	if args.Get("stored").Truthy() {
		err = openStored(opts, args.Get("mustExist").Truthy())
	} else {
		err = openMemory(opts, args.Get("sink"))
	}
	if err != nil {
		return nil, err
	}
	current.commands = args.Get("commands")
	current.ctx, current.end = context.WithCancel(context.Background())
	use(int32(addTree(&tree{FS: current.fsys})))

	if m := current.mirror; m != nil {
		return object{"created": m.Created(), "roots": stringsTo(m.Roots()), "recovery": m.Info().Recovery}, nil
	}
	return object{"created": true, "roots": []any{}, "recovery": ""}, nil
}

func openStored(opts *mirror.Options, mustExist bool) error {
	store, err := logstore.Open(hostFile(0), hostFile(1), &logstore.Options{MustExist: mustExist, ReadOnly: opts.ReadOnly})
	if err != nil {
		return err
	}
	current.mirror, err = mirror.OpenStore(context.Background(), store, opts)
	if err != nil {
		return err
	}
	current.fsys = current.mirror.FS()
	return nil
}

func openMemory(opts *mirror.Options, sink js.Value) error {
	treeOpts := &memvfs.Options{MaxBytes: opts.MaxBytes, MaxEntries: opts.MaxEntries}
	if sink.Truthy() {
		current.sink = &hostSink{listener: sink}
		treeOpts.Sink = current.sink
	}
	b := memvfs.NewBuilder(treeOpts)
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

// A drainingReader stores what has been made of its bytes before it gives more. It stands in for
// the timers, which cannot fire while the engine has the thread.
type drainingReader struct{ io.Reader }

func (r drainingReader) Read(buf []byte) (int, error) {
	store := writeback.Of(current.fsys)
	if store != nil && store.Status().PendingBytes >= largestWrite {
		if err := store.Drain(); err != nil {
			return 0, err
		}
	}
	return r.Reader.Read(buf)
}

func status(js.Value) (any, error) {
	var s mirror.Status
	var stored int64
	if current.mirror != nil {
		s, stored = current.mirror.Status(), current.mirror.Info().StoreBytes
	}
	if current.sink != nil {
		s = current.sink.status()
	}
	return object{"pendingBytes": s.PendingBytes, "lagMs": s.Lag.Milliseconds(), "storeBytes": stored, "last": outcome(nil, s.LastError)}, nil
}

func closeSession(js.Value) (any, error) {
	current.end()
	if current.mirror != nil {
		return nil, current.mirror.Close()
	}
	if err := current.fsys.Seal(); err != nil {
		return nil, err
	}
	return nil, current.fsys.Flush(context.Background())
}
