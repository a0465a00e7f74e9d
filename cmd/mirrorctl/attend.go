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
	// heldPause spares the machine a glance at each poll while an owner that does not serve stays.
	heldPause = time.Second
)

// A follower prints what happens in a store, across the comings and goings of its owner.
type follower interface {
	// glance says what to read from a store that nobody owns, and saw reports what is new in it.
	glance() glance
	saw(sight) error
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
	lookAfter time.Time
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
		err := t.follow(ctx, client)
		if !ownerGone(err) {
			return err
		}
		t.say("process %d is gone; waiting", client.Owner.PID)
		t.read, t.heldSince, t.lookAfter = "", time.Time{}, time.Time{}
		return nil
	case errors.Is(dialErr, live.ErrVersion):
		return fmt.Errorf("%s: %w", t.store, dialErr)
	}
	before := t.polled
	t.polled = stamp(t.store)
	// A store that never rests still gets a first look, to learn who holds it.
	if t.polled == t.read || t.polled != before && t.read != "" || time.Now().Before(t.lookAfter) {
		return nil
	}
	return t.look(ctx, dialErr)
}

func (t *attendant) look(ctx context.Context, dialErr error) error {
	var seen sight
	_, err := os.Stat(t.store)
	if err == nil || !t.mayBeGone {
		g := t.glance()
		g.Store = t.store
		seen, err = t.takeGlance(ctx, g)
	}
	switch {
	case errors.Is(err, errGaveWay):
		return nil
	case errors.Is(err, mirror.ErrInUse):
		t.read = ""
		if t.heldSince.IsZero() {
			t.heldSince = time.Now()
		}
		// An owner that has only just opened the store may be about to serve.
		if silent := errors.Is(dialErr, live.ErrNoAnswer); silent || time.Since(t.heldSince) > min(t.wait, defaultWait) {
			t.say("waiting: %v", explainInUse(err, dialErr))
			t.lookAfter = time.Now().Add(heldPause)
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
	case !seen.More:
		t.read = t.polled
	}
	return t.saw(seen)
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
