package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/unixmode"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

func init() { register(groupFollow, (*app).watchCommand) }

func (a *app) watchCommand() *cobra.Command {
	var retry, existing, shallow bool
	w := &watcher{opts: watch.Options{Wait: true, Existing: true}}
	cmd := &cobra.Command{
		Use:   "watch STORE [PATH]",
		Short: "Print changes as they happen",
		Long: `Print each change at or beneath PATH (default /) until interrupted. While no program serves
the store, wait without holding it. What changed meanwhile is reported too, as "missed".`,
		Example: "  mirrorctl watch session.db /workspace\n  mirrorctl watch --json --exclude '*.tmp' session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			out := newSpool(cmd.Context(), a.stdout)
			defer out.Close()
			w.app, w.out, w.path, w.opts.Recursive = a, printer{out, a.json}, pathsOrTop(args[1:])[0], !shallow
			if existing {
				w.known = make(tree)
			}
			return a.keepFollowing(cmd.Context(), args[0], retry, w)
		},
	}
	flags := cmd.Flags()
	excludeFlag(cmd, &w.opts.Exclude)
	flags.BoolVar(&existing, "existing", false, "start with each entry that exists, as added")
	flags.BoolVar(&shallow, "shallow", false, "leave out what lies deeper than the children of PATH")
	flags.BoolVar(&retry, "retry", false, "wait for a store that does not exist yet")
	return cmd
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

// A watcher is the follower of mirrorctl watch.
type watcher struct {
	*app
	out     printer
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
			listed, err = nil, w.catchUp(listed)
		case e.Type == watch.Overflow:
			err = w.out.print(object{"kind": "overflow"}, "overflow\n")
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
			w.warnf("waiting for %s to exist", w.path)
		} else {
			w.warnf("watching %s", w.path)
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

// report prints one event and remembers its effect.
func (w *watcher) report(e *live.Event, missed bool) error {
	kind, text := kindOf(e), quote(e.Path)
	o := object{"kind": kind, "path": e.Path, "type": typeName(e.Mode)}
	if e.Kind == memvfs.KindRemove {
		w.known.remove(e.Path)
	} else {
		w.known.set(e)
		o["inode"], o["mode"], o["size"], o["mtime"] = e.Version.Ino, unixmode.Octal(e.Mode), e.Size, jsonTime(e.Mtime)
	}
	if e.Target != "" {
		o["target"] = e.Target
	}
	if e.From != "" {
		o["from"], text = e.From, text+" from "+quote(e.From)
	}
	if e.Appended {
		o["offset"], text = e.Changed.Off, fmt.Sprintf("%s +%d", text, e.Changed.Len)
	}
	if missed {
		o["missed"], text = true, text+" (missed)"
	}
	return w.out.print(o, "%-8s %s\n", kind, text)
}

// kindOf names an event in the words of diff and sync.
func kindOf(e *live.Event) string {
	switch {
	case e.Kind == memvfs.KindRemove:
		return string(mirror.Removed)
	case e.Kind == memvfs.KindChmod:
		return string(dirsync.Chmod)
	case e.From != "":
		return string(mirror.Moved)
	case e.EntryChanged:
		return string(mirror.Added)
	case e.Appended:
		return "appended"
	}
	return string(mirror.Changed)
}
