package follow

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

// A Report is told of an event. With missed, it is a net difference that arose while nobody was watching.
type Report = func(e *live.Event, missed bool) error

// Watch reports each change at or beneath a path until ctx ends. It waits for a missing path. With
// what.Existing, it starts with each entry that is there.
func Watch(ctx context.Context, opts Options, path string, what watch.Options, report Report) error {
	w := &watcher{notice: opts.Notice, out: report, path: path, opts: what}
	if what.Existing {
		w.known = make(tree)
	}
	w.opts.Wait, w.opts.Existing = true, true
	return run(ctx, opts, w)
}

// A tree is the last known state of each path, as the event that brought it.
type tree map[string]*state

type state struct {
	version     memvfs.Version
	mode        fs.FileMode
	size, mtime int64
	children    map[string]bool
}

func (t tree) set(e *live.Event) {
	s := &state{version: e.Version, mode: e.Mode, size: e.Size, mtime: e.Mtime}
	if old := t[e.Path]; old != nil {
		s.children = old.children
	} else if parent := t[path.Dir(e.Path)]; parent != nil {
		if parent.children == nil {
			parent.children = make(map[string]bool)
		}
		parent.children[e.Path] = true
	}
	t[e.Path] = s
}

func (t tree) remove(name string) {
	if s := t[name]; s != nil {
		for child := range s.children {
			t.remove(child)
		}
	}
	delete(t, name)
	if parent := t[path.Dir(name)]; parent != nil {
		delete(parent.children, name)
	}
}

type watcher struct {
	notice  Notice
	out     Report
	path    string
	opts    watch.Options
	known   tree // nil until the first listing
	started bool
	heard   int64 // the ctime of the last live event, up to which no write was missed
}

func (w *watcher) probe() probe                    { return probe{Path: w.path, Watch: w.opts} }
func (w *watcher) probed(result probeResult) error { return w.catchUp(result.Listed) }

func (w *watcher) follow(ctx context.Context, s live.Session) error {
	var listed []live.Event
	for e, err := range s.Watch(ctx, w.path, &w.opts) {
		switch {
		case err != nil:
		case e.Existing:
			listed = append(listed, e)
		case e.Type == watch.Ready:
			err = w.catchUp(listed)
			listed = nil
		case e.Type == watch.Overflow:
			err = w.out(&e, false)
		default:
			w.heard = max(w.heard, e.Version.Ctime)
			err = w.report(&e, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// catchUp reports how a listing differs from what was known: removals, and then the rest.
func (w *watcher) catchUp(listed []live.Event) error {
	now := make(tree, len(listed))
	for i := range listed {
		now.set(&listed[i])
	}
	missed := w.started
	if !w.started {
		w.started = true
		if len(listed) == 0 {
			w.notice("waiting for %s to exist", w.path)
		} else {
			w.notice("watching %s", w.path)
		}
	}
	if w.known == nil {
		w.known = now
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(w.known)) {
		old, current := w.known[name], now[name]
		if old == nil || current != nil && current.mode.Type() == old.mode.Type() {
			continue // gone with its parent, or still there
		}
		if err := w.report(&live.Event{Type: watch.Rename, Kind: memvfs.KindRemove, Path: name, Mode: old.mode}, missed); err != nil {
			return err
		}
	}
	for _, e := range listed {
		old := w.known[e.Path]
		e.EntryChanged = old == nil || old.version.Ino != e.Version.Ino
		switch {
		case e.EntryChanged:
		case e.Mode.IsRegular() && (old.size != e.Size || old.mtime != e.Mtime):
			e.Type = watch.Change
		case old.mode != e.Mode:
			e.Type, e.Kind = watch.Change, memvfs.KindChmod
		// It may have been rewritten with its mtime kept. But a hard link that comes or goes moves the
		// ctime too, with no event for the other names.
		case e.Mode.IsRegular() && (e.Version.Ctime < old.version.Ctime || e.Version.Ctime > max(old.version.Ctime, w.heard)):
			e.Type = watch.Change
		default:
			continue
		}
		if err := w.report(&e, missed); err != nil {
			return err
		}
	}
	w.known, w.heard = now, 0
	return nil
}

// report passes on one event and remembers its effect.
func (w *watcher) report(e *live.Event, missed bool) error {
	if e.Kind == memvfs.KindRemove {
		w.known.remove(e.Path)
	} else {
		w.known.set(e)
	}
	return w.out(e, missed)
}
