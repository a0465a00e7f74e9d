package memvfs

import (
	"slices"
	"syscall"
	"time"
)

// spareRecords is the longest slice of records that is used again: enough for a rename.
const spareRecords = 2

// commit is the change in progress.
type commit struct {
	seq      uint64 // of the last commit
	lastTime int64

	changing bool  // between begin and end
	now      int64 // 0 until the change has changed something
	records  []Record

	// A simple operation checks everything before it changes anything. One with several steps
	// sets undoable, and then each step notes how to take it back.
	undoable bool
	undo     []func()
}

// begin locks the tree for a change that may add data, once the sink has room for it.
func (fsys *FS) begin() error {
	if throttle := fsys.tree.throttle; throttle != nil {
		if err := throttle.Admit(); err != nil {
			return err
		}
	}
	fsys.lock()
	return nil
}

// lock locks the tree for a change, once no other view has it to itself.
func (fsys *FS) lock() {
	t := fsys.tree
	t.mu.Lock()
	for t.exclusive != nil && !fsys.exempt() {
		released := t.exclusive
		t.mu.Unlock()
		<-released
		t.mu.Lock()
	}
	t.changing = true
}

// exempt reports whether this view may change the tree while others must wait.
func (fsys *FS) exempt() bool {
	t := fsys.tree
	return t.exclusive == fsys.exclusive || t.exemptOrigin != nil && t.exemptOrigin == fsys.origin
}

// end publishes the change, if there was one, and unlocks the tree.
func (fsys *FS) end() {
	t := fsys.tree
	defer t.mu.Unlock()
	t.changing = false
	if len(t.records) == 0 {
		t.now = 0
		if cap(t.records) > spareRecords {
			t.records = nil
		}
		return
	}
	t.seq++
	c := Commit{Seq: t.seq, Time: t.now, Origin: fsys.origin, Records: t.records}
	t.now, t.records = 0, nil
	if t.sink != nil {
		t.sink.Record(c)
	}
	queued := t.subscribers.publish(c)
	t.keeper.Committed(t.seq)
	if !queued && !t.sinkKeeps && cap(c.Records) <= spareRecords {
		clear(c.Records)
		t.records = c.Records[:0]
	}
}

// atomically runs several steps and takes them all back if it fails.
func (t *tree) atomically(steps func() error) error {
	before, done := t.counters, false
	t.undoable = true
	defer func() { // a guard may panic
		undo := t.undo
		t.undoable, t.undo = false, nil
		if !done {
			for _, step := range slices.Backward(undo) {
				step()
			}
			t.counters, t.records = before, nil
		}
	}()
	err := steps()
	done = err == nil
	return err
}

// time is the time of the change in progress.
func (t *tree) time() int64 {
	if t.now == 0 {
		t.now = max(time.Now().UnixNano(), t.lastTime+clockStep)
		t.lastTime = t.now
	}
	return t.now
}

// touch must precede every change to an inode. It sets the ctime.
func (t *tree) touch(n *node) {
	t.loadNames(n)
	now := t.time()
	if t.undoable && n.Ctime != now {
		before := n.Inode
		t.undo = append(t.undo, func() { n.Inode = before })
	}
	n.Ctime = now
}

// mayChange says whether this view may change what is at path.
func (fsys *FS) mayChange(path string) error {
	if err := fsys.allow(Write, path); err != nil || !fsys.tree.sealed {
		return err
	}
	return syscall.EROFS
}

// heard reports whether anyone would receive a record. If not, none is built.
func (t *tree) heard() bool { return t.sink != nil || len(t.subscribers.all) > 0 }

// emit adds a record about n and returns it to be completed.
func (t *tree) emit(kind Kind, path string, parent, n *node) *Record {
	t.records = append(t.records, Record{})
	r := &t.records[len(t.records)-1]
	r.Kind, r.Path, r.Inode, r.Volatile = kind, path, n.Inode, n.root == volatile
	if n != t.top {
		r.Parent = parent.Ino
	}
	return r
}

// emitEntry is emit for a name that was added or removed.
func (t *tree) emitEntry(kind Kind, path string, l *link) *Record {
	r := t.emit(kind, path, l.parent, l.node)
	r.EntryChanged, r.ParentMode, r.ParentMtime = true, l.parent.Mode, l.parent.Mtime
	return r
}

// emitChange publishes a change to the inode at p under each of its names.
func (t *tree) emitChange(p *place, kind Kind, changed Range, appended bool) {
	if !t.heard() {
		return
	}
	if p.node == t.top {
		t.emit(kind, "/", nil, t.top)
	}
	for l := p.node.names; l != nil; l = l.next {
		path := p.known
		if l != p.link || path == "" {
			path = l.path()
		}
		r := t.emit(kind, path, l.parent, p.node)
		r.Changed, r.Appended = changed, appended
	}
}
