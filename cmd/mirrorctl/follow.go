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
	// retryPause spares the machine a probe at each poll while an owner that does not serve stays.
	retryPause = time.Second
)

// A follower prints what happens in a store, across the comings and goings of its owner.
type follower interface {
	// probe says what to read from a store that nobody owns, and probed prints what is new in it.
	probe() probe
	probed(probeResult) error
	// follow reports what is new, and then each change, until it fails.
	follow(ctx context.Context, s live.Session) error
}

// A poller runs a follower. Without an owner it waits with the store closed, and runs a
// probe only after the store's files have changed and come to rest.
type poller struct {
	*app
	follower
	store      string
	mayBeGone  bool      // a missing store is waited for
	polled     string    // the fingerprint at the last poll
	complete   string    // the fingerprint at the last probe that saw everything
	heldSince  time.Time // by an owner that does not serve
	probeAfter time.Time
	announced  string
}

// keepFollowing runs f until ctx ends. With retry, it waits for a store that does not exist yet.
func (a *app) keepFollowing(ctx context.Context, store string, retry bool, f follower) error {
	p := &poller{app: a, follower: f, store: store, mayBeGone: retry, polled: fingerprint(store)}
	for {
		if err := p.poll(ctx); err != nil {
			return err
		}
		p.mayBeGone = true
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollEvery):
		}
	}
}

func (p *poller) poll(ctx context.Context) error {
	client, dialErr := live.Dial(ctx, p.store)
	switch {
	case dialErr == nil:
		if p.announced != "" {
			p.announce("connected to process %d", client.Owner.PID)
		}
		err := p.follow(ctx, client)
		if !ownerGone(err) {
			return err
		}
		p.announce("process %d is gone; waiting", client.Owner.PID)
		p.complete, p.heldSince, p.probeAfter = "", time.Time{}, time.Time{}
		return nil
	case errors.Is(dialErr, live.ErrVersion):
		return fmt.Errorf("%s: %w", p.store, dialErr)
	}
	before := p.polled
	p.polled = fingerprint(p.store)
	// A store that never rests still gets a first probe, to learn who holds it.
	if p.polled == p.complete || p.polled != before && p.complete != "" || time.Now().Before(p.probeAfter) {
		return nil
	}
	return p.probeStore(ctx, dialErr)
}

func (p *poller) probeStore(ctx context.Context, dialErr error) error {
	var result probeResult
	_, err := os.Stat(p.store)
	if err == nil || !p.mayBeGone {
		query := p.probe()
		query.Store = p.store
		result, err = p.runProbe(ctx, query)
	}
	switch {
	case errors.Is(err, errYielded):
		return nil
	case errors.Is(err, mirror.ErrInUse):
		p.complete = ""
		if p.heldSince.IsZero() {
			p.heldSince = time.Now()
		}
		// An owner that has only just opened the store may be about to serve.
		if silent := errors.Is(dialErr, live.ErrNoAnswer); silent || time.Since(p.heldSince) > min(p.wait, defaultWait) {
			p.announce("waiting: %v", explainInUse(err, dialErr))
			p.probeAfter = time.Now().Add(retryPause)
		}
		return nil
	}
	p.heldSince = time.Time{}
	switch {
	case errors.Is(err, fs.ErrNotExist) && p.mayBeGone:
		p.announce("waiting for %s to exist", p.store)
		return nil
	case err != nil:
		return err
	case !result.More:
		p.complete = p.polled
	}
	return p.probed(result)
}

// announce tells the user of a new state, once.
func (p *poller) announce(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); text != p.announced {
		p.announced = text
		p.warnf("%s", text)
	}
}

// fingerprint changes whenever a store does. It is never empty.
func fingerprint(store string) string {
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
