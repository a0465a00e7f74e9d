package reconcile

import (
	"context"
	"path"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// deleteDelay is how long a watched directory must have deleted nothing more before the tree
	// follows. `rm -r DIR` is only known for what it is at its end.
	deleteDelay  = 250 * time.Millisecond
	longestDelay = 30 * time.Second
	// undoWindow is how long such a deletion can still be taken back, for an rm that was slower.
	undoWindow = time.Minute
)

// A Watcher is told of each host directory just before it is listed, on any goroutine.
type Watcher func(path string, id hostdir.ID)

// Watch sets the watcher, or with nil removes it, and has the next Sync look at everything.
// While there is one, the host's deletions wait for a moment: see [Engine.Pending].
func (e *Engine) Watch(w Watcher) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watcher = w
	if w != nil {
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

// pendingDeletes is the tree's entries whose deletion waits.
type pendingDeletes struct {
	paths       map[string]bool
	first, last time.Time // when one was added
}

func (p *pass) delayDeletes() {
	deletes := p.filter((*item).leavesTree)
	d, now := &p.pendingDeletes, time.Now()
	if len(d.paths) == 0 {
		d.first = now
	}
	if slices.ContainsFunc(deletes, func(it *item) bool { return !d.paths[it.path] }) {
		d.last = now
	}
	d.paths = make(map[string]bool)
	if p.watcher == nil || p.started.Sub(d.last) >= deleteDelay || now.Sub(d.first) >= longestDelay {
		return
	}
	for _, it := range deletes {
		it.delayed, it.err = true, errRaced
		d.paths[it.path] = true
	}
}

// leavesTree reports whether the tree's entry is to be deleted.
func (it *item) leavesTree() bool {
	return it.act == pull && it.tree != nil && (it.host == nil || it.treeIsDir())
}

// An undoRecord is the entries that one pass deleted from the tree.
type undoRecord struct {
	at      time.Time
	restore []memvfs.Change
	unpin   func()
}

// logDeletes keeps what a watching pass has deleted, and takes over the pin that holds its content.
func (p *pass) logDeletes() {
	b := undoRecord{at: time.Now()}
	for _, it := range p.filter((*item).leavesTree) {
		b.restore = append(b.restore, put(p.inTree(it.path), attrs{it.tree.Mode, it.tree.Mtime}, it.tree.Content, it.tree.Target))
	}
	if p.watcher != nil && b.restore != nil {
		b.unpin, p.unpin = p.unpin, func() {}
		p.undoLog = append(p.undoLog, b)
	}
}

func (e *Engine) trimUndoLog(age time.Duration) {
	for len(e.undoLog) > 0 && time.Since(e.undoLog[0].at) >= age {
		e.undoLog[0].unpin()
		e.undoLog[0] = undoRecord{}
		e.undoLog = e.undoLog[1:]
	}
}

// undoDeletes puts back the recent deletions, which have turned out to be the start of the directory's own.
func (e *Engine) undoDeletes() error {
	defer e.trimUndoLog(0)
	err := plumbing.Of(e.fsys).Update(func(tree plumbing.Locked) (plan plumbing.Plan) {
		back := make(map[string]memvfs.Op)
		for _, b := range slices.Backward(e.undoLog) {
			for _, c := range b.restore {
				dir := path.Dir(c.Path)
				if tree.Lookup(c.Path).Ino == 0 && back[c.Path] == 0 && (back[dir] == memvfs.PutDir || tree.Lookup(dir).Mode.IsDir()) {
					plan.Changes = append(plan.Changes, c)
					back[c.Path] = c.Op
				}
			}
		}
		return plan
	}, func(plumbing.Locked) {})
	if err != nil || e.cfg.Store == nil {
		return err
	}
	return e.fsys.Flush(context.Background())
}
