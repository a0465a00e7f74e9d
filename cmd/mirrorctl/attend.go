package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const (
	pollEvery = 100 * time.Millisecond
	// glanceEntries is how large a store can be read well within the second that an application
	// waits for it by default. A larger one is read once, and then only through an owner.
	glanceEntries = 100_000
)

// A follower prints what happens in a store, across the comings and goings of its owner.
type follower interface {
	// glance reads what is new from a store that nobody owns. The store is let go before report,
	// which may wait for stdout. more asks for another glance.
	glance(ctx context.Context, s live.Session) (report func() error, more bool, err error)
	// follow reports what is new, and then each change, until it fails.
	follow(ctx context.Context, s live.Session) error
}

// An attendant runs a follower. Without an owner it waits with the store closed, and takes a
// glance only after the store's files have changed and come to rest.
type attendant struct {
	*app
	follower
	store     string
	mayBeGone bool      // a missing store is waited for
	polled    string    // the stamp at the last poll
	read      string    // the stamp at the last glance that saw everything
	heldSince time.Time // by an owner that does not serve
	tooLarge  bool
	said      string
}

// attend runs f until ctx ends. With retry, it waits for a store that does not exist yet.
func (a *app) attend(ctx context.Context, store string, retry bool, f follower) error {
	t := &attendant{app: a, follower: f, store: store, mayBeGone: retry, polled: stamp(store)}
	for {
		if err := t.poll(ctx); err != nil {
			return err
		}
		t.mayBeGone = true
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

func (t *attendant) poll(ctx context.Context) error {
	client, dialErr := live.Dial(ctx, t.store)
	switch {
	case dialErr == nil:
		if t.said != "" {
			t.say("connected to process %d", client.Owner.PID)
		}
		t.tooLarge = client.Owner.Usage.Entries > glanceEntries
		err := t.follow(ctx, client)
		if !errors.Is(err, live.ErrDisconnected) && !errors.Is(err, live.ErrNotServing) {
			return err
		}
		t.say("process %d is gone; waiting", client.Owner.PID)
		t.read, t.heldSince = "", time.Time{}
		return nil
	case errors.Is(dialErr, live.ErrVersion):
		return fmt.Errorf("%s: %w", t.store, dialErr)
	}
	before := t.polled
	t.polled = stamp(t.store)
	// A store that never rests still gets a first look, to learn who holds it.
	if t.polled == t.read || t.polled != before && t.read != "" || t.tooLarge {
		return nil
	}
	return t.look(ctx, dialErr)
}

func (t *attendant) look(ctx context.Context, dialErr error) error {
	report, more, err := t.openAndGlance(ctx)
	if errors.Is(err, mirror.ErrInUse) {
		if t.read = ""; t.heldSince.IsZero() {
			t.heldSince = time.Now()
		} else if time.Since(t.heldSince) > min(t.wait, defaultWait) {
			t.say("waiting: %v", explainInUse(err, dialErr))
		}
		return nil
	}
	t.heldSince = time.Time{}
	switch {
	case errors.Is(err, fs.ErrNotExist) && t.mayBeGone:
		t.say("waiting for %s to exist", t.store)
		return nil
	case err != nil:
		return err
	case !more:
		t.read = t.polled
	}
	return report()
}

func (t *attendant) openAndGlance(ctx context.Context) (report func() error, more bool, err error) {
	opts := t.options(reading)
	opts.LockWait = time.Nanosecond
	m, err := mirror.Open(ctx, t.store, opts)
	if err != nil {
		return nil, false, err
	}
	defer m.Close()
	if t.tooLarge = m.FS().Usage().Entries > glanceEntries; t.tooLarge {
		t.say("%s is too large to read again without holding up its owner; waiting for one that serves", t.store)
	}
	return t.glance(ctx, live.Local(m, nil))
}

// say tells the user of a new state, once.
func (t *attendant) say(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); text != t.said {
		t.said = text
		t.warnf("%s", text)
	}
}

// stamp changes whenever a store does. It is never empty.
func stamp(store string) string {
	text := "."
	for _, name := range mirror.StoreFiles(store) {
		if info, err := os.Stat(name); err == nil {
			// A write within the clock's tick leaves the mtime as it was, so a fresh one proves nothing.
			fresh := time.Since(info.ModTime()).Abs() < pollEvery/2
			text += fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano(), fresh)
		}
	}
	return text
}
