// Package dirwatch runs the passes of a sync as the host's events, or a poll, call for them.
package dirwatch

import (
	"cmp"
	"context"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
)

const (
	gather       = 5 * time.Millisecond   // lets an editor finish saving
	longestRest  = 200 * time.Millisecond // between passes, while changes keep coming
	pendingEvery = 50 * time.Millisecond
	retryEvery   = 2 * time.Second
	retryShare   = 5 // what fails slowly is tried for at most one part in so many of the time
	defaultPoll  = time.Second
	// rescanEvery finds what sends no event: a write through mmap, or through a hard link outside.
	rescanEvery = time.Minute
)

// A Watcher runs an engine's passes when there is something for them to do.
type Watcher struct {
	engine *reconcile.Engine
	woken  chan struct{}
	events *events // nil while polling
	poll   time.Duration
	warned string
}

// New returns a watcher that does nothing until Run.
func New(engine *reconcile.Engine) *Watcher {
	return &Watcher{engine: engine, woken: make(chan struct{}, 1), poll: engine.Config().Poll}
}

// Wake says that the tree has changed.
func (w *Watcher) Wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// Run goes on until a pass fails with an error that is fatal, or until ctx ends. Then it makes a last pass.
func (w *Watcher) Run(ctx context.Context, fatal func(error) bool) error {
	enter := func(string, hostdir.ID) {}
	if w.poll <= 0 {
		w.events = listen(w.engine, w.Wake)
		enter = w.events.enter
		defer w.events.close()
	}
	w.engine.Watch(enter)
	defer w.engine.Watch(nil)
	scanned, retried := time.Now(), time.Now()
	var longest time.Duration // of the passes since the last retry
	for ctx.Err() == nil {
		start := time.Now()
		err := w.engine.Sync(ctx)
		if fatal(err) {
			return err
		}
		if ctx.Err() == nil {
			w.warn(err)
		}
		w.checkEvents()
		scanEvery := cmp.Or(max(w.poll, 0), rescanEvery)
		wait := min(retryEvery, scanEvery)
		if err == nil && w.engine.Pending() {
			wait = min(wait, pendingEvery)
		}
		took := time.Since(start)
		w.rest(ctx, min(took/2, longestRest), wait)
		if time.Since(scanned) >= scanEvery {
			w.engine.Touch(".", true)
			scanned = time.Now()
		}
		longest = max(longest, took)
		if time.Since(retried) >= max(retryEvery, retryShare*longest) {
			w.engine.Retry()
			retried, longest = time.Now(), 0
		}
	}
	if err := w.engine.Sync(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	return ctx.Err()
}

// rest waits until it is woken or for most, and in any case for least.
func (w *Watcher) rest(ctx context.Context, least, most time.Duration) {
	until := time.Now().Add(least)
	select {
	case <-ctx.Done():
		return
	case <-time.After(most):
	case <-w.woken:
	}
	time.Sleep(max(gather, time.Until(until)))
	select { // the coming pass covers that too
	case <-w.woken:
	default:
	}
}

// checkEvents changes to polling if the host will not watch every directory.
func (w *Watcher) checkEvents() {
	if w.events == nil {
		return
	}
	if err := w.events.failure(); err != nil {
		w.engine.Warn(err)
		w.events.close()
		w.events, w.poll = nil, defaultPoll
	}
}

// warn reports an error unless it is the one before.
func (w *Watcher) warn(err error) {
	if err == nil {
		w.warned = ""
	} else if err.Error() != w.warned {
		w.warned = err.Error()
		w.engine.Warn(err)
	}
}
