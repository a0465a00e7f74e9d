//go:build !js

package replica

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
)

const (
	longestRetryWait = 5 * time.Second
	lastPushTime     = time.Minute
)

// FollowOptions configure a follower.
type FollowOptions struct {
	Interval time.Duration // from the start of one push to that of the next, at least
	OnFlush  bool          // every flush of the tree pushes
	Lease    repository.Lease
	Hold     bool // renew the lease even while there is nothing to push
}

// A Follower pushes a store whenever it has changed, and keeps its lease.
type Follower struct {
	replica *Replica
	opts    FollowOptions
	cancel  context.CancelFunc
	running sync.WaitGroup
	ended   chan struct{}
	stop    func() error
}

// Follow starts the store's one follower.
func (r *Replica) Follow(opts FollowOptions) (*Follower, error) {
	if r.tree.ReadOnly {
		return nil, fmt.Errorf("a store that is open for reading cannot be replicated: %w", syscall.EROFS)
	}
	if !r.store.link().hasSession() {
		return nil, repository.ErrNoSession
	}
	ctx, cancel := context.WithCancel(r.store.conn.life)
	f := &Follower{replica: r, opts: opts, cancel: cancel, ended: make(chan struct{})}
	f.stop = sync.OnceValue(f.stopOnce)
	if err := r.admit(f); err != nil {
		cancel()
		return nil, err
	}
	r.setLease(opts.Lease)
	r.onFlush.Store(opts.OnFlush)
	f.running.Go(func() { f.push(ctx) })
	f.running.Go(func() { f.renew(ctx) })
	return f, nil
}

func (r *Replica) admit(f *Follower) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return fs.ErrClosed
	case r.follower != nil:
		return fmt.Errorf("the session is being replicated already: %w", syscall.EBUSY)
	}
	r.follower = f
	return nil
}

func (r *Replica) setLease(lease repository.Lease) {
	if lease.Owner == "" {
		lease.Owner = whereIs(r.store.Path())
	}
	r.sessionMu.Lock()
	defer r.sessionMu.Unlock()
	r.mu.Lock()
	r.lease = lease
	r.mu.Unlock()
	if r.session != nil {
		r.session.SetLease(lease)
	}
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (f *Follower) push(ctx context.Context) {
	defer close(f.ended)
	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(longestRetryWait), backoff.WithMaxElapsedTime(0))
	for ctx.Err() == nil {
		start := time.Now()
		err := f.replica.Push(ctx)
		switch {
		case errors.Is(err, repository.ErrTakenOver) && !errors.Is(err, errNotKept):
			return
		case err != nil:
			sleep(ctx, retry.NextBackOff())
			continue
		}
		retry.Reset()
		select {
		case <-f.replica.wake:
			sleep(ctx, f.opts.Interval-time.Since(start))
		case <-ctx.Done():
		}
	}
}

// renew takes the lease at the start, which finds out whether the store still owns the session. A
// push renews it too, so this is for one that takes long, and for a lease that is held.
func (f *Follower) renew(ctx context.Context) {
	r := f.replica
	for claimed := false; ctx.Err() == nil; sleep(ctx, f.opts.Lease.Time/6) {
		if claimed && !f.opts.Hold && !r.store.Unsent() {
			continue
		}
		session, err := r.openSession(ctx)
		if err == nil {
			err = session.Renew(ctx)
		}
		if errors.Is(err, repository.ErrTakenOver) {
			r.signal() // the push deals with it
			return
		}
		claimed = claimed || err == nil
	}
}

// Ended is closed once the follower has stopped, or the session has been taken over.
func (f *Follower) Ended() <-chan struct{} { return f.ended }

// Stop pushes what is left, for at most a minute, and lets the lease go. Stopping again gives the same result.
func (f *Follower) Stop() error { return f.stop() }

func (f *Follower) stopOnce() error {
	r := f.replica
	f.cancel()
	f.running.Wait()
	ctx, cancel := context.WithTimeout(r.store.conn.life, lastPushTime)
	defer cancel()
	r.setLease(repository.Lease{Holder: f.opts.Lease.Holder}) // so the last push lets it go
	err := r.Push(ctx)
	if err == nil {
		session, _ := r.openSession(ctx) // the push has opened it
		_ = session.Release(ctx)         // or else it runs out
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || !r.closed && !errors.Is(err, repository.ErrTakenOver) { // or a flush that comes late would pass for pushed
		r.onFlush.Store(false)
	}
	r.follower = nil
	return err
}
