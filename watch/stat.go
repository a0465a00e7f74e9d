package watch

import (
	"io/fs"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// defaultInterval is that of Node's watchFile.
const defaultInterval = 5007 * time.Millisecond

// Stats is the metadata of a path. The zero value stands for a missing one.
type Stats struct {
	Ino          uint64
	Mode         fs.FileMode
	Links        uint32
	Size         int64
	Mtime, Ctime int64 // nanoseconds since 1970
}

func statsOf(n memvfs.Inode) Stats {
	return Stats{Ino: n.Ino, Mode: n.Mode, Links: n.Links, Size: n.Size(), Mtime: n.Mtime, Ctime: n.Ctime}
}

// statState decides when a stat watcher fires. The zero value has seen nothing.
type statState struct {
	started bool
	missing bool
	last    Stats // of the last look that found something
}

// next takes the result of a look at the path. If listeners are due, it returns true and what
// they are to get as previous, which for a path that has come back is its state before it went.
func (s *statState) next(current Stats) (previous Stats, fire bool) {
	previous, missing := s.last, current == Stats{}
	switch {
	case !s.started:
		fire = missing
	case missing || s.missing:
		fire = missing != s.missing
	default:
		fire = current.Ino != previous.Ino || current.Mode != previous.Mode ||
			current.Size != previous.Size || current.Mtime != previous.Mtime
	}
	s.started, s.missing = true, missing
	if !missing {
		s.last = current
	}
	return previous, fire
}

// StatWatchers keeps one stat watcher for each watched path of a tree. It is safe for concurrent use.
type StatWatchers struct {
	fsys *memvfs.FS

	mu     sync.Mutex
	byName map[string]*statWatcher
}

type statWatcher struct {
	owner    *StatWatchers
	name     string
	interval time.Duration

	// Guarded by owner.mu.
	tracker   *memvfs.Subscription
	listeners []*listener // replaced, never changed in place
	timer     *time.Timer // nil unless a look is scheduled

	looking sync.Mutex // held while listeners run; taken before owner.mu
	state   statState
}

type listener struct {
	call    func(current, previous Stats)
	removed atomic.Bool
}

// NewStatWatchers returns an empty set.
func NewStatWatchers(fsys *memvfs.FS) *StatWatchers {
	return &StatWatchers{fsys: fsys, byName: make(map[string]*statWatcher)}
}

// Watch calls call when the size, mtime, mode, inode or type at name is found to differ, which is
// checked one interval after a change. A path that is missing at the start gets a first call with
// zeros. A path's listeners share the interval of its first, where 0 is 5007 ms, and run
// one at a time on another goroutine. remove takes this listener away, as [Watcher.Close] would.
//
// A deletion gives zeros as current. If the path is then created again, previous is as before the deletion.
func (set *StatWatchers) Watch(name string, interval time.Duration, call func(current, previous Stats)) (remove func(), err error) {
	set.mu.Lock()
	defer set.mu.Unlock()
	w := set.byName[path.Clean(name)]
	if w == nil {
		if interval <= 0 {
			interval = defaultInterval
		}
		w = &statWatcher{owner: set, name: name, interval: interval}
		w.tracker, err = plumbing.Of(set.fsys).Track(w.starter(), memvfs.SubscribeOptions{Path: name, Shallow: true})
		if err != nil {
			return nil, err
		}
		set.byName[path.Clean(name)] = w
	}
	l := &listener{call: call}
	w.listeners = append(slices.Clip(w.listeners), l)
	return func() { w.remove(l) }, nil
}

// starter returns the tracker's handler, which takes the first look from the first commit.
func (w *statWatcher) starter() func(string, memvfs.Commit) {
	started := false
	return func(_ string, c memvfs.Commit) {
		if started {
			w.arm()
			return
		}
		started = true
		w.look(func() (first Stats) {
			if len(c.Records) > 0 {
				first = statsOf(c.Records[0].Inode)
			}
			return first
		})
	}
}

func (w *statWatcher) arm() {
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	if w.timer == nil && len(w.listeners) > 0 {
		w.timer = time.AfterFunc(w.interval, func() { w.look(w.stat) })
	}
}

func (w *statWatcher) stat() Stats {
	entry, _ := w.owner.fsys.Lookup(w.name) // as in Node, a path that fails in any way is missing
	return statsOf(entry.Inode)
}

func (w *statWatcher) look(stat func() Stats) {
	w.looking.Lock()
	defer w.looking.Unlock()
	// Only now can the timer be armed again, so blocked listeners hold up one look at most.
	w.owner.mu.Lock()
	listeners := w.listeners
	w.timer = nil
	w.owner.mu.Unlock()
	current := stat()
	if previous, fire := w.state.next(current); fire {
		for _, l := range listeners {
			l.notify(current, previous)
		}
	}
}

func (l *listener) notify(current, previous Stats) {
	if !l.removed.Load() {
		defer logPanic()
		l.call(current, previous)
	}
}

func (w *statWatcher) remove(l *listener) {
	w.owner.mu.Lock()
	defer w.owner.mu.Unlock()
	if l.removed.Swap(true) {
		return
	}
	w.listeners = slices.DeleteFunc(slices.Clone(w.listeners), func(other *listener) bool { return other == l })
	if len(w.listeners) == 0 {
		delete(w.owner.byName, path.Clean(w.name))
		w.tracker.Close()
		if w.timer != nil {
			w.timer.Stop()
		}
	}
}
