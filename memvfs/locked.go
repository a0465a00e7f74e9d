package memvfs

import (
	"path"
	"syscall"

	hook "github.com/vfsmirror/vfsmirror/internal/plumbing/link"
)

// locked implements plumbing.Locked.
type locked struct{ fsys *FS }

type (
	lockedTree = hook.Locked[Inode, Entry, Commit, Subscription]
	plan       = hook.Plan[Change]
)

func (fsys internals) Inspect(look func(lockedTree)) {
	fsys.tree.rlock()
	defer fsys.tree.mu.RUnlock()
	look(locked{fsys.FS})
}

func (fsys internals) Update(decide func(lockedTree) plan, then func(lockedTree)) error {
	t, view := fsys.tree, locked{fsys.FS}
	fsys.lock()
	defer fsys.end()
	planned := decide(view)
	err := t.atomically(func() error {
		var dated []place
		for name, mtime := range planned.DirTimes {
			p, ok := view.find(name)
			if !ok || p.node.dir == nil {
				return pathError("chtimes", name, syscall.ENOTDIR)
			} else if err := fsys.mayChange(name); err != nil {
				return pathError("chtimes", name, err)
			}
			t.touch(p.node)
			p.node.Mtime, p.node.dir.datedAt = mtime, t.time()
			dated = append(dated, p)
		}
		a := applier{FS: new(*fsys.FS), ChangeSet: ChangeSet{Root: "/", Changes: planned.Changes}}
		if err := a.run(); err != nil {
			return err
		}
		t.announce(dated)
		return nil
	})
	if err == nil {
		then(view)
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

func (l locked) find(name string) (place, bool) {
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

func (l locked) Lookup(name string) Inode {
	if p, ok := l.find(name); ok {
		l.fsys.tree.lend(p.node)
		return p.node.Inode
	}
	return Inode{}
}

func (l locked) List(name string, depth int) []Entry {
	if p, ok := l.find(name); ok {
		return l.fsys.list(&p, depth)
	}
	return nil
}

func (fsys internals) Backlog(dir string) *Subscription {
	s := fsys.newSubscription(nil, &SubscribeOptions{Path: dir})
	s.running = true // so no delivery starts
	fsys.tree.mu.Lock()
	defer fsys.tree.mu.Unlock()
	s.pin = fsys.tree.keeper.PinQueue(s.opts.MaxBytes)
	fsys.tree.subscribers.add(s)
	return s
}

func (locked) Take(s *Subscription) []Commit {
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
