package memvfs

import (
	"path"
	"syscall"
)

// Locked is the tree at one moment, for code that keeps something else in step with it. It is
// valid only during the call that it is passed to, which must not wait or call the tree. Its paths
// are clean and absolute, and no symlink in them is followed.
type Locked struct{ fsys *FS }

// Inspect calls look while nothing changes.
func (fsys *FS) Inspect(look func(Locked)) {
	fsys.tree.rlock()
	defer fsys.tree.mu.RUnlock()
	look(Locked{fsys})
}

// A Plan is what [FS.Update] applies.
type Plan struct {
	Changes []Change // by absolute paths
	// DirTimes are mtimes for directories. Where the changes add or remove an entry, that record
	// carries the time, so watchers hear of the entry alone.
	DirTimes map[string]int64
}

// Update applies what plan returns, and if that succeeds calls then, all in one commit. Unlike
// [FS.Apply] it never waits for the sink, so a store may call it. Content must be in memory or in
// the tree's own store.
func (fsys *FS) Update(plan func(Locked) Plan, then func(Locked)) error {
	t, locked := fsys.tree, Locked{fsys}
	fsys.lock()
	defer fsys.end()
	planned := plan(locked)
	err := t.atomically(func() error {
		var dated []place
		for name, mtime := range planned.DirTimes {
			p, ok := locked.find(name)
			if !ok || p.node.dir == nil {
				return pathError("chtimes", name, syscall.ENOTDIR)
			} else if err := fsys.mayChange(name); err != nil {
				return pathError("chtimes", name, err)
			}
			t.touch(p.node)
			p.node.Mtime, p.node.dir.datedAt = mtime, t.time()
			dated = append(dated, p)
		}
		a := applier{FS: new(*fsys), ChangeSet: ChangeSet{Root: "/", Changes: planned.Changes}}
		if err := a.run(); err != nil {
			return err
		}
		t.announce(dated)
		return nil
	})
	if err == nil {
		then(locked)
	}
	return err
}

// announce adds a record for each of the directories that no record so far tells of.
func (t *tree) announce(dirs []place) {
	told := make(map[uint64]bool)
	for i := 0; len(dirs) > 0 && i < len(t.records); i++ {
		if r := &t.records[i]; r.EntryChanged {
			told[r.Parent] = true
		} else {
			told[r.Ino] = true
		}
	}
	for i := range dirs {
		if p := &dirs[i]; !told[p.node.Ino] && p.node.Links > 0 {
			t.emitChange(p, KindChmod, Range{}, false)
		}
	}
}

func (l Locked) find(name string) (place, bool) {
	t := l.fsys.tree
	if l.fsys.allow(Read, name) != nil {
		return place{}, false
	} else if name == "/" {
		return place{dir: t.top, node: t.top, known: name}, true
	}
	dir := t.dirAt(path.Dir(name))
	if dir == nil {
		return place{}, false
	}
	at := dir.dir.children[path.Base(name)]
	if at == nil {
		return place{}, false
	}
	return place{dir: dir, name: at.name, link: at, node: at.node, known: name}, true
}

// Lookup returns the inode at name, whose Ino is 0 if there is none.
func (l Locked) Lookup(name string) Inode {
	if p, ok := l.find(name); ok {
		l.fsys.tree.lend(p.node)
		return p.node.Inode
	}
	return Inode{}
}

// List is [FS.List], and empty if there is nothing at name.
func (l Locked) List(name string, depth int) []Entry {
	if p, ok := l.find(name); ok {
		return l.fsys.list(&p, depth)
	}
	return nil
}

// Backlog subscribes to the clean absolute path dir with no handler. The commits wait for
// [Locked.Take], so that they and the state that they led to can be seen at the same moment.
func (fsys *FS) Backlog(dir string) *Subscription {
	s := fsys.newSubscription(nil, &SubscribeOptions{Path: dir})
	s.running = true // so no delivery starts
	fsys.tree.mu.Lock()
	defer fsys.tree.mu.Unlock()
	s.pin = fsys.tree.keeper.PinQueue(s.opts.MaxBytes)
	fsys.tree.subscribers.add(s)
	return s
}

// Take empties a backlog. If it overflowed, the result is one commit that says so.
func (Locked) Take(s *Subscription) []Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	commits := s.queue
	expired := s.pin.Clear()
	if s.overflowed || expired {
		commits = []Commit{{Overflow: true}}
	}
	s.queue, s.room, s.bytes, s.overflowed = nil, nil, 0, false
	return commits
}
