package dirsync

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/sink/dirstore"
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

// Follow brings the edits that others make in a loaded store's directory into its tree, until
// stop is called, which must be before the store is closed. It is for mirror.OpenDir, and is not a
// stable name.
func Follow(store *dirstore.Store) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = newWatcher(store.Engine()).run(ctx, func(error) bool { return false }) })
	return func() {
		cancel()
		running.Wait()
	}
}

// A watcher runs an engine's passes when there is something for them to do.
type watcher struct {
	engine *reconcile.Engine
	woken  chan struct{}
	events *events // nil while polling
	poll   time.Duration
	warned string
}

func newWatcher(engine *reconcile.Engine) *watcher {
	return &watcher{engine: engine, woken: make(chan struct{}, 1), poll: engine.Config().Poll}
}

func (w *watcher) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *watcher) run(ctx context.Context, fatal func(error) bool) error {
	enter := func(string, hostdir.ID) {}
	if w.poll <= 0 {
		w.events = listen(w.engine, w.wake)
		enter = w.events.enter
		defer w.events.close()
	}
	w.engine.Watch(enter)
	defer w.engine.Watch(nil)
	for scanned, retried, longest := time.Now(), time.Now(), time.Duration(0); ctx.Err() == nil; {
		start := time.Now()
		err := w.engine.Sync(ctx)
		if fatal(err) {
			return err
		} else if ctx.Err() == nil {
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
	return cmp.Or(w.engine.Sync(context.WithoutCancel(ctx)), ctx.Err())
}

// rest waits until it is woken or for most, and in any case for least.
func (w *watcher) rest(ctx context.Context, least, most time.Duration) {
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
func (w *watcher) checkEvents() {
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
func (w *watcher) warn(err error) {
	if err == nil {
		w.warned = ""
	} else if err.Error() != w.warned {
		w.warned = err.Error()
		w.engine.Warn(err)
	}
}
