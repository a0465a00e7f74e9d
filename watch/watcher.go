package watch

import (
	"context"
	"iter"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Options configure a watch. The zero value reports a file, or a directory and its children,
// from now on.
type Options struct {
	// Recursive reports changes at any depth.
	Recursive bool
	// Wait accepts a missing path, through any number of missing parents, instead of failing with
	// ENOENT.
	Wait bool
	// Existing starts with an event for each entry that exists, parents first, and then Ready.
	// Changes follow with no gap and no duplicate. Each Overflow is followed by a new listing.
	Existing bool
	// Exclude drops the names that these globs match, with all beneath them. They are read as the
	// lines of a .gitignore file in the watched directory.
	Exclude []string
	// Settle, if positive, holds back the events of a regular file until it has not changed for
	// this long, and then reports them as one.
	Settle time.Duration
	// MaxCommits and MaxBytes bound what waits for a slow handler, as in [memvfs.SubscribeOptions].
	MaxCommits int
	MaxBytes   int64
}

// A Watcher delivers events to one handler.
type Watcher struct {
	ctx     context.Context
	cancel  context.CancelFunc
	done    chan struct{}
	tracker *memvfs.Subscription
	handler func(Event)

	mu      sync.Mutex // held while the handler runs
	settler *settler   // nil without Options.Settle
}

// Watch calls handler with each event under name, in commit order and one at a time, until Close
// or the end of ctx. The handler runs on another goroutine and may use the tree. If it panics,
// that is logged with slog and the watch goes on. Nil options are the defaults.
//
// A missing path is ENOENT, and a malformed glob [path.ErrBadPattern]. If ctx has already ended,
// the watcher delivers nothing and closes by itself.
//
// Moving a directory gives one removal at the source, and an event for each entry at the destination.
// An event is marked Self if the watched path is created, chmodded, removed or moved, or if a
// directory above it is removed or moved. On a guarded view, there are events only for what it may read.
//
// Symlinks in name are followed, and those beneath it are reported as entries. When a symlink makes
// name lead elsewhere, the watcher gets a removal of itself, and then an event for each entry at the
// new place. That comes a moment after the change: until then, changes at the old place are reported,
// and those at the new place are folded into its listing.
func Watch(ctx context.Context, fsys *memvfs.FS, name string, opts *Options, handler func(Event)) (*Watcher, error) {
	if opts == nil {
		opts = &Options{}
	}
	events, err := newMapper(name, *opts)
	if err != nil {
		return nil, err
	}
	w := &Watcher{handler: handler, done: make(chan struct{})}
	w.ctx, w.cancel = context.WithCancel(ctx)
	emit := w.call
	if opts.Settle > 0 {
		w.settler = &settler{fsys: fsys, delay: opts.Settle, mu: &w.mu, emit: w.call}
		emit = w.settler.addLocked
	}
	w.tracker, err = plumbing.Of(fsys).Track(func(root string, c memvfs.Commit) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.ctx.Err() == nil {
			events.mapCommit(root, c, emit)
		}
	}, memvfs.SubscribeOptions{
		Path: name, MustExist: !opts.Wait, Shallow: !opts.Recursive, Existing: opts.Existing,
		MaxCommits: opts.MaxCommits, MaxBytes: opts.MaxBytes,
	})
	if err != nil {
		w.cancel()
		return nil, err
	}
	context.AfterFunc(w.ctx, w.finish)
	return w, nil
}

// Close ends the watch. It does not wait for a delivery that is under way, so the handler may
// call it. Closing twice is fine.
func (w *Watcher) Close() { w.cancel() }

// Done is closed once the watch has ended and its handler has returned for the last time.
func (w *Watcher) Done() <-chan struct{} { return w.done }

func (w *Watcher) finish() {
	w.tracker.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.settler != nil {
		w.settler.clearLocked()
	}
	close(w.done)
}

func (w *Watcher) call(e Event) {
	if w.ctx.Err() == nil {
		defer logPanic()
		w.handler(e)
	}
}

// logPanic, when deferred, keeps a panic from costing more than the call that raised it.
func logPanic() {
	if cause := recover(); cause != nil {
		logs.Log(nil, slog.LevelError, "watch: handler panicked", "panic", cause, "stack", string(debug.Stack()))
	}
}

// Events is Watch as an iterator. The watch starts at the first read and ends with the loop. The
// last pair is the error that kept it from starting, or that of ctx.
func Events(ctx context.Context, fsys *memvfs.FS, name string, opts *Options) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(Event{}, err)
			return
		}
		// The handler waits for the loop's body, which keeps the event's content readable.
		events, handled := make(chan Event, 1), make(chan struct{}, 1)
		w, err := Watch(ctx, fsys, name, opts, func(e Event) {
			events <- e
			<-handled
		})
		if err != nil {
			yield(Event{}, err)
			return
		}
		defer func() {
			w.Close()
			close(handled)
			<-w.Done()
		}()
		for {
			var e Event
			select {
			case e = <-events:
			case <-ctx.Done():
			}
			if err := ctx.Err(); err != nil {
				yield(Event{}, err)
				return
			}
			if !yield(e, nil) {
				return
			}
			handled <- struct{}{}
		}
	}
}
