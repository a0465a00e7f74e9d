// Package follow reports what happens in a store, across the comings and goings of its owner.
//
// While a program serves the store, it is that program's client. Otherwise it waits with the store
// closed, and reads it in a probe after each change.
package follow

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const (
	pollEvery = 100 * time.Millisecond
	// retryPause spares the machine a probe at each poll while an owner that does not serve stays.
	retryPause = time.Second
)

// Options say what to follow, and how the user hears of its state.
type Options struct {
	Store string
	// Retry waits for a store that does not exist yet.
	Retry bool
	// Patience is how long an owner may hold the store without serving it before the user is told.
	Patience time.Duration
	// Notice tells the user something that is no result.
	Notice Notice
	// Stderr is that of each probe.
	Stderr io.Writer
}

// A Notice is told one line, as for fmt.Printf.
type Notice = func(format string, args ...any)

// A follower reports on one path.
type follower interface {
	// probe says what to read from a store that nobody owns, and probed reports what is new in it.
	probe() probe
	probed(probeResult) error
	// follow reports what is new, and then each change, until it fails.
	follow(ctx context.Context, s live.Session) error
}

// A poller runs a follower. Without an owner it waits with the store closed, and runs a
// probe only after the store's files have changed and come to rest.
type poller struct {
	Options
	follower
	mayBeGone  bool      // a missing store is waited for
	polled     string    // the fingerprint at the last poll
	complete   string    // the fingerprint at the last probe that saw everything
	heldSince  time.Time // by an owner that does not serve
	probeAfter time.Time
	announced  string
}

// run runs f until ctx ends.
func run(ctx context.Context, opts Options, f follower) error {
	p := &poller{Options: opts, follower: f, mayBeGone: opts.Retry, polled: fingerprint(opts.Store)}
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
	owner, dialErr := client.Connect(ctx, p.Store)
	switch {
	case dialErr == nil:
		if p.announced != "" {
			p.announce("connected to process %d", owner.Owner.PID)
		}
		err := p.follow(ctx, owner)
		if !client.OwnerGone(err) {
			return err
		}
		p.announce("process %d is gone; waiting", owner.Owner.PID)
		p.complete, p.heldSince, p.probeAfter = "", time.Time{}, time.Time{}
		return nil
	case client.IsURL(p.Store) && p.mayBeGone && (client.OwnerGone(dialErr) || errors.Is(dialErr, fs.ErrNotExist)):
		p.announce("waiting: %v", dialErr)
		return nil
	case client.IsURL(p.Store) || errors.Is(dialErr, live.ErrVersion):
		return fmt.Errorf("%s: %w", p.Store, dialErr)
	}
	before := p.polled
	p.polled = fingerprint(p.Store)
	// A store that never rests still gets a first probe, to learn who holds it.
	if p.polled == p.complete || p.polled != before && p.complete != "" || time.Now().Before(p.probeAfter) {
		return nil
	}
	return p.probeStore(ctx, dialErr)
}

func (p *poller) probeStore(ctx context.Context, dialErr error) error {
	var result probeResult
	_, err := os.Stat(p.Store)
	if err == nil || !p.mayBeGone {
		query := p.probe()
		query.Store = p.Store
		result, err = runProbe(ctx, query, p.Stderr)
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
		if silent := errors.Is(dialErr, live.ErrNoAnswer); silent || time.Since(p.heldSince) > p.Patience {
			p.announce("waiting: %v", client.ExplainInUse(err, dialErr))
			p.probeAfter = time.Now().Add(retryPause)
		}
		return nil
	}
	p.heldSince = time.Time{}
	switch {
	case errors.Is(err, fs.ErrNotExist) && p.mayBeGone:
		p.announce("waiting for %s to exist", p.Store)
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
		p.Notice("%s", text)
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
