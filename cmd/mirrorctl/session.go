package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
)

const (
	// mirrorctl passes over content once, so it has no use for the library's larger defaults.
	cacheBytes = 32 << 20
	dirtyBytes = 64 << 20

	// lockTurn is how long to wait for the lock before looking again for an owner that serves.
	lockTurn = 50 * time.Millisecond
	// serveAfter is how long a write runs before it lets other commands read.
	serveAfter = 300 * time.Millisecond
	// readAttempts bounds how many owners in a row may go away under one reading command.
	readAttempts = 5
)

// An access is what a command does to a store.
type access int

const (
	reading  access = iota
	editing         // the store must exist
	creating        // a missing store is made
)

// handlers are what [live.Session.Run] offers when mirrorctl is the owner.
var handlers = liveshell.Options(nil).Handlers

// options are those with which every command opens a store.
func (a *app) options(need access) *mirror.Options {
	return &mirror.Options{
		ReadOnly: need == reading, MustExist: need != creating, LockWait: max(a.wait, time.Nanosecond),
		MaxBytes: a.maxBytes, MaxEntries: a.maxEntries, MaxDirtyBytes: dirtyBytes, Cache: memvfs.NewCache(cacheBytes),
		Logger: slog.New(logLines{app: a}),
	}
}

// read calls do with the session of a store, which it does not change. What do prints does not
// keep the store held while stdout is stalled.
//
// An owner may go at any moment, above all one that only serves during a long write. If do has
// printed nothing by then, it is called again.
func (a *app) read(ctx context.Context, store string, do func(live.Session, printer) error) error {
	out := newSpool(ctx, a.stdout)
	for left := readAttempts - 1; ; left-- {
		err := a.session(ctx, store, reading, func(s live.Session) error {
			if a.at != "" {
				snapshot := &atSnapshot{Session: s, name: a.at}
				defer snapshot.close()
				s = snapshot
			}
			return do(s, printer{out, a.json})
		})
		if !ownerGone(err) || out.used() || left == 0 {
			return cmp.Or(out.Close(), err)
		}
	}
}

func ownerGone(err error) bool {
	return errors.Is(err, live.ErrDisconnected) || errors.Is(err, live.ErrNotServing)
}

// session calls do with the session of a store: its owner's if that serves, and otherwise one that
// is opened for the call.
func (a *app) session(ctx context.Context, store string, need access, do func(live.Session) error) error {
	client, m, err := a.reach(ctx, store, a.options(need))
	switch {
	case err != nil:
		return err
	case client != nil:
		return do(client)
	}
	stop := func() {}
	if need != reading {
		// Read-only: if do fails, a new store is removed, and nobody's work may go with it.
		stop = serveLater(m, &live.Options{ReadOnly: true, Handlers: handlers})
	}
	err = do(live.Local(m, &live.Options{Handlers: handlers}))
	stop()
	return closeAfter(m, err)
}

// reach returns a client of the store's owner, or else the store, opened.
func (a *app) reach(ctx context.Context, store string, opts *mirror.Options) (*live.Client, *mirror.Mirror, error) {
	deadline := time.Now().Add(a.wait)
	opts.LockWait = min(opts.LockWait, lockTurn)
	for {
		client, dialErr := live.Dial(ctx, store)
		switch {
		case dialErr == nil && (opts.ReadOnly || !client.Owner.ReadOnly):
			return client, nil, nil
		case errors.Is(dialErr, live.ErrVersion):
			return nil, nil, fmt.Errorf("%s: %w", store, dialErr)
		}
		m, err := mirror.Open(ctx, store, opts)
		switch {
		case !errors.Is(err, mirror.ErrInUse):
			return nil, m, err
		case time.Now().After(deadline):
			return nil, nil, explainInUse(err, dialErr)
		}
	}
}

// explainInUse adds to an ErrInUse why the owner's socket was no way in.
func explainInUse(err, dialErr error) error {
	if dialErr == nil {
		return fmt.Errorf("%w; it is served read-only", err)
	}
	if dialErr == live.ErrNotServing { //nolint:errorlint // a wrapped one has more to say
		return fmt.Errorf("%w; --wait waits longer, and an owner that calls live.Serve(m, nil) lets mirrorctl in", err)
	}
	return fmt.Errorf("%w; %v", err, dialErr) //nolint:errorlint // only err decides the exit code
}

// own is for a long-running command. It calls do with the store open, and serves it meanwhile.
func (a *app) own(ctx context.Context, store string, opts *mirror.Options, do func(*mirror.Mirror) error) error {
	m, err := mirror.Open(ctx, store, a.loggingAll(opts))
	if err != nil {
		return err
	}
	return a.serve(m, do)
}

// loggingAll has a long-running command tell when its store fails and heals.
func (a *app) loggingAll(opts *mirror.Options) *mirror.Options {
	opts.Logger = slog.New(logLines{app: a, all: true})
	return opts
}

// serve serves m while do runs, and then closes it.
func (a *app) serve(m *mirror.Mirror, do func(*mirror.Mirror) error) error {
	server, err := live.Serve(m, &live.Options{Handlers: handlers})
	if err != nil {
		a.warnf("other commands cannot reach the store meanwhile: %v", err)
	}
	err = do(m)
	if server != nil {
		server.Close()
	}
	if m.FS().Usage().Entries > 0 { // however new the store is, it holds work
		return cmp.Or(m.Close(), err)
	}
	return closeAfter(m, err)
}

// closeAfter closes m after a command that ended with err. A failed last flush outranks err. If the
// command failed on a store that it had just made, the store is removed.
func closeAfter(m *mirror.Mirror, err error) error {
	if err == nil || !m.Created() || errors.As(err, new(exitStatus)) {
		return cmp.Or(m.Close(), err)
	}
	if runtime.GOOS == "windows" { // which keeps an open file
		_ = m.Close()
		return cmp.Or(mirror.Remove(context.Background(), m.Path(), nil), err)
	}
	// Under the lock: once that is gone, the store may hold the work of a command that was waiting.
	removeErr := os.Remove(m.Path())
	_ = m.Close() // it has nothing left to lose
	return cmp.Or(removeErr, err)
}

// serveLater serves m from serveAfter on, until stop is called.
func serveLater(m *mirror.Mirror, opts *live.Options) (stop func()) {
	started := make(chan *live.Server, 1)
	timer := time.AfterFunc(serveAfter, func() {
		server, _ := live.Serve(m, opts) // a courtesy: without it, others hear that the store is in use
		started <- server
	})
	return func() {
		if timer.Stop() {
			return
		}
		if server := <-started; server != nil {
			server.Close()
		}
	}
}
