package fstesting

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Model rebuilds a tree from its records alone, and checks that they make sense. Use it as a
// tree's sink, or subscribe its Record method.
type Model struct {
	mu      sync.Mutex
	top     uint64
	inodes  map[uint64]*modelInode
	seq     uint64
	time    int64
	inLimbo *modelInode // what the last record of a move took from its place
	err     error
}

type modelInode struct {
	memvfs.Inode
	children map[string]*modelInode
}

// Start takes the state of the tree before the first commit that the model will get.
func (m *Model) Start(fsys *memvfs.FS) error {
	entries, err := fsys.List("/", -1)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.top, m.inodes = entries[0].Ino, make(map[uint64]*modelInode)
	for _, e := range entries {
		if n := m.update(e.Inode); e.Parent != 0 {
			m.inodes[e.Parent].children[path.Base(e.Path)] = n
		}
	}
	return nil
}

// Record implements [memvfs.VfsMutationSink].
func (m *Model) Record(c memvfs.Commit) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return
	}
	if m.seq != 0 && c.Seq != m.seq+1 || c.Time <= m.time || len(c.Records) == 0 {
		m.err = fmt.Errorf("commit %d is empty or does not follow commit %d", c.Seq, m.seq)
	}
	m.seq, m.time = c.Seq, c.Time
	for i := range c.Records {
		if r := &c.Records[i]; m.err == nil {
			if err := m.apply(r); err != nil {
				m.err = fmt.Errorf("commit %d, %v %q: %w", c.Seq, r.Kind, r.Path, err)
			}
		}
	}
}

// Flush implements [memvfs.VfsMutationSink]. It returns the first fault in the records.
func (m *Model) Flush(context.Context) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

func (m *Model) update(inode memvfs.Inode) *modelInode {
	n := m.inodes[inode.Ino]
	if n == nil {
		n = &modelInode{children: make(map[string]*modelInode)}
		m.inodes[inode.Ino] = n
	}
	n.Inode = inode
	return n
}

func (m *Model) lookup(name string) *modelInode {
	if name == "/" {
		return m.inodes[m.top]
	}
	if dir := m.lookup(path.Dir(name)); dir != nil {
		return dir.children[path.Base(name)]
	}
	return nil
}

// holds reports whether the entry's path, parent and inode agree with the model.
func (m *Model) holds(e memvfs.Entry) bool {
	n := m.lookup(e.Path)
	return n != nil && n.Ino == e.Ino && (e.Path == "/" || m.lookup(path.Dir(e.Path)).Ino == e.Parent)
}

func (m *Model) apply(r *memvfs.Record) error {
	if r.Path != path.Clean("/"+r.Path) {
		return errors.New("the path is not clean")
	}
	for _, e := range r.Unlinked {
		if err := m.unlink(e, false); err != nil {
			return fmt.Errorf("unlinked %q: %w", e.Path, err)
		}
	}
	if !r.EntryChanged || r.Carried {
		if !m.holds(r.Entry) {
			return errors.New("no such entry")
		}
		m.update(r.Inode)
		return nil
	}
	parent := m.lookup(path.Dir(r.Path))
	if parent == nil || parent.Ino != r.Parent || !parent.Mode.IsDir() {
		return errors.New("wrong parent")
	}
	parent.Mode, parent.Mtime, parent.Ctime = r.ParentMode, r.ParentMtime, m.time
	if r.Kind == memvfs.KindRemove {
		return m.unlink(r.Entry, r.Moved)
	}
	if parent.children[path.Base(r.Path)] != nil {
		return errors.New("the name is taken")
	}
	n := m.update(r.Inode)
	if r.Moved && n != m.inLimbo {
		return errors.New("the move has no source")
	}
	parent.children[path.Base(r.Path)] = n
	return nil
}

func (m *Model) unlink(e memvfs.Entry, moved bool) error {
	if !m.holds(e) {
		return errors.New("no such entry")
	}
	if n := m.update(e.Inode); moved {
		m.inLimbo = n
	} else if len(n.children) > 0 {
		return errors.New("it still has entries")
	}
	delete(m.inodes[e.Parent].children, path.Base(e.Path))
	return nil
}

// Dump describes the rebuilt tree as [Dump] does a live one, or returns the first fault in the records.
func (m *Model) Dump() (Tree, error) {
	entries, err := m.entries()
	if err != nil {
		return nil, err
	}
	return dump(entries)
}

func (m *Model) entries() ([]memvfs.Entry, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var entries []memvfs.Entry
	var visit func(name string, n *modelInode)
	visit = func(name string, n *modelInode) {
		e := memvfs.Entry{Path: name, Inode: n.Inode}
		if n.Mode.IsDir() {
			e.Links = 2 // no record tells a parent's count
		}
		for base, child := range n.children {
			visit(path.Join(name, base), child)
			if child.Mode.IsDir() {
				e.Links++
			}
		}
		entries = append(entries, e)
	}
	visit("/", m.inodes[m.top])
	return entries, m.err
}
