package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/mirror/livepush"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
)

const (
	// mirrorctl passes over content once, so it has no use for the library's larger defaults.
	cacheBytes = 32 << 20
	dirtyBytes = 64 << 20

	// ownerAttempts bounds how many owners in a row may go away under one command.
	ownerAttempts = 5
)

// An access is what a command does to a store.
type access int

const (
	reading  access = iota
	editing         // the store must exist
	creating        // a missing store is made
)

// options are those with which every command opens a store.
func (a *app) options(need access) *mirror.Options {
	return &mirror.Options{
		ReadOnly: need == reading, MustExist: need != creating, LockWait: max(a.wait, time.Nanosecond),
		MaxBytes: a.maxBytes, MaxEntries: a.maxEntries, MaxDirtyBytes: dirtyBytes, Cache: memvfs.NewCache(cacheBytes),
		Logger: slog.New(logLines{app: a}), RepoOptions: a.repoOptions(),
	}
}

// read calls do with the session of a store, which it does not change. What do prints does not
// keep the store held while stdout is stalled.
//
// An owner may go at any moment, above all one that only serves during a long write. If do has
// printed nothing by then, it is called again.
func (a *app) read(ctx context.Context, store string, do func(live.Session, printer) error) error {
	out := spool.New(ctx, a.stdout)
	for left := ownerAttempts - 1; ; left-- {
		err := a.session(ctx, store, reading, func(s live.Session) error {
			if a.at != "" {
				snapshot, release := client.AtSnapshot(s, a.at)
				defer release()
				s = snapshot
			}
			return do(s, printer{out, a.json})
		})
		if !client.OwnerGone(err) || out.Used() || left == 0 {
			if err := out.Close(); err != nil {
				return err
			}
			return err
		}
	}
}

// session calls do with the session of a store: its owner's if that serves, and otherwise one that
// is opened for the call.
func (a *app) session(ctx context.Context, store string, need access, do func(live.Session) error) error {
	return a.reach(ctx, store, a.options(need), "", do, func(m *mirror.Mirror) error {
		stop := client.ServeForReading(m, liveshell.Options(nil))
		err := do(live.Local(m, liveshell.Options(nil)))
		stop()
		return closeAfter(m, err)
	})
}

// share is session for a long-running command, which needs this handler of an owner. If it has to
// open the store, it serves it meanwhile.
func (a *app) share(ctx context.Context, store string, opts *mirror.Options, handler string, do func(live.Session) error) error {
	return a.reach(ctx, store, a.loggingAll(opts), handler, do, func(m *mirror.Mirror) error { return a.serve(m, nil, do) })
}

// reach calls asClient with the session of an owner that offers the handler, if one is named, or
// else asOwner with the store opened, for it to close.
func (a *app) reach(ctx context.Context, store string, opts *mirror.Options, handler string,
	asClient func(live.Session) error, asOwner func(*mirror.Mirror) error,
) error {
	return client.Reach(ctx, store, opts, features[handler], asClient, asOwner)
}

// features are the handlers that a command may need of an owner.
var features = map[string]client.Feature{
	livenative.Handler: {Handler: livenative.Handler, Name: "native programs", Offer: "livenative.Options(runner, nil)"},
	livepush.Handler:   {Handler: livepush.Handler, Name: "pushing", Offer: "livepush.Offer(nil)"},
	livesync.Handler:   {Handler: livesync.Handler, Name: "syncing", Offer: "livesync.Offer(nil)"},
}

// dial returns a client of an owner that allows what the command needs.
func dial(ctx context.Context, store string, readOnly bool, handler string) (*live.Client, error) {
	return client.Dial(ctx, store, readOnly, features[handler])
}

// loggingAll has a long-running command tell when its store fails and heals.
func (a *app) loggingAll(opts *mirror.Options) *mirror.Options {
	opts.Logger = slog.New(logLines{app: a, all: true})
	return opts
}

// mountOptions have the library's larger buffers, since programs come back to the same files.
func (a *app) mountOptions(need access) *mirror.Options {
	opts := a.options(need)
	opts.Cache, opts.MaxDirtyBytes = nil, 0
	return opts
}
