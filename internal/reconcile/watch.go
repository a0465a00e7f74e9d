package reconcile

import (
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/hostdir"
)

const (
	// holdDeletes is how long a watched directory must have deleted nothing more before the tree
	// follows. `rm -r DIR` is only known for what it is at its end.
	holdDeletes = 250 * time.Millisecond
	longestHold = 30 * time.Second
)

// A Watcher is told of each host directory just before it is listed, on any goroutine.
type Watcher func(path string, id hostdir.ID)

// Watch sets the watcher, or with nil removes it, and has the next Sync look at everything.
// While there is one, the host's deletions wait for a moment: see [Engine.Pending].
func (e *Engine) Watch(w Watcher) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.watcher = w; w != nil {
		e.Touch(".", true)
	}
}

// Warn reports something about the sync as a whole.
func (e *Engine) Warn(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.report(Event{Kind: Warning, Err: err})
}

// Config returns what the engine was opened with.
func (e *Engine) Config() Config { return e.cfg }

func (p *pass) enter(path string, st *hostdir.Stat) {
	if p.watcher != nil {
		p.watcher(path, st.ID())
	}
}

// doomed is the tree's entries whose deletion waits.
type doomed struct {
	paths       map[string]bool
	first, last time.Time // when one was added
}

func (p *pass) holdDeletes() {
	deletes := p.those(func(it *item) bool { return it.act == pull && it.tree != nil && (it.host == nil || it.treeIsDir()) })
	d, now := &p.doomed, time.Now()
	if len(d.paths) == 0 {
		d.first = now
	}
	if slices.ContainsFunc(deletes, func(it *item) bool { return !d.paths[it.path] }) {
		d.last = now
	}
	d.paths = make(map[string]bool)
	if p.watcher == nil || p.started.Sub(d.last) >= holdDeletes || now.Sub(d.first) >= longestHold {
		return
	}
	for _, it := range deletes {
		it.held, it.err, d.paths[it.path] = true, errRaced, true
	}
}
