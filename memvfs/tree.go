package memvfs

import (
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const (
	rootIno  = 1
	volatile = 0 // node.root outside every root
)

// tree is the state that all views of a file system share.
//
// One lock guards it: operations are a few hundred nanoseconds long, and one order of commits is
// what stores and watchers need anyway. A change runs between begin and end; see commit.go.
type tree struct {
	sink       VfsMutationSink
	sinkKeeps  bool // it is no Borrower
	throttle   Throttle
	backing    *Backing
	maxBytes   int64
	maxEntries int64
	checkName  func(name string) error // may be nil

	mu          sync.RWMutex
	top         *node
	dirs        map[string]*node // every directory by its path, so that most lookups skip the walk
	roots       []string
	sealed      bool
	holders     map[*node]struct{} // files that may use stored blocks but are not in the store
	pins        map[*uint64]struct{}
	subscribers subscribers
	counters
	commit
}

type counters struct {
	bytes   int64
	entries int64
	nextIno uint64
}

func newTree() *tree {
	t := &tree{
		maxBytes:   math.MaxInt64,
		maxEntries: math.MaxInt64,
		roots:      []string{"/"},
		holders:    make(map[*node]struct{}),
		pins:       make(map[*uint64]struct{}),
	}
	t.nextIno = rootIno
	t.setTop(t.newNode(fs.ModeDir|0o755, 1))
	t.now = 0
	return t
}

func (t *tree) setTop(top *node) {
	t.top, top.dir.parent = top, top
	t.dirs = make(map[string]*node)
	t.index(top, "/")
}

func (t *tree) newNode(mode fs.FileMode, root int32) *node {
	n := makeNode(Inode{Ino: t.nextIno, Mode: mode, Mtime: t.time(), Ctime: t.time()})
	n.root = root
	t.nextIno++
	return n
}

// backingOf is the backing of blocks written to n.
func (t *tree) backingOf(n *node) *Backing {
	if n.root == volatile {
		return nil
	}
	return t.backing
}

func (t *tree) attach(l *link) {
	l.insert()
	if l.node.dir != nil {
		t.index(l.node, l.parent.dir.join(l.name))
	}
	if t.undoable {
		t.undo = append(t.undo, func() { t.detach(l) })
	}
}

func (t *tree) detach(l *link) {
	l.erase()
	if l.node.dir != nil {
		t.unindex(l.node)
	}
	if t.undoable {
		t.undo = append(t.undo, func() { t.attach(l) })
	}
}

func (t *tree) index(n *node, path string) {
	n.dir.path, t.dirs[path] = path, n
	for _, l := range n.dir.children {
		if l.node.dir != nil {
			t.index(l.node, n.dir.join(l.name))
		}
	}
}

func (t *tree) unindex(n *node) {
	delete(t.dirs, n.dir.path)
	for _, l := range n.dir.children {
		if l.node.dir != nil {
			t.unindex(l.node)
		}
	}
}

// hold keeps n's blocks in the store until n is freed.
func (t *tree) hold(n *node) {
	if _, held := t.holders[n]; held {
		return
	}
	t.holders[n] = struct{}{}
	if t.undoable {
		t.undo = append(t.undo, func() { delete(t.holders, n) })
	}
}

// free forgets a node that has neither a name nor a handle.
func (t *tree) free(n *node) {
	t.bytes -= n.Content.Allocated()
	if _, held := t.holders[n]; held {
		t.letGo(n, Range{Len: n.Content.size})
		delete(t.holders, n)
		if t.undoable {
			t.undo = append(t.undo, func() { t.holders[n] = struct{}{} })
		}
	}
}

// charge accounts for content that grows or shrinks by delta bytes.
func (t *tree) charge(delta int64) error {
	if delta > 0 && t.bytes+delta > t.maxBytes {
		return syscall.ENOSPC
	}
	t.bytes += delta
	return nil
}

// holdsRoot reports whether n is a root or above one.
func (t *tree) holdsRoot(n *node) bool {
	return n.dir != nil && slices.ContainsFunc(t.roots, func(root string) bool { return Within(root, n.dir.path) })
}

// Within reports whether path is dir or lies beneath it. Both must be clean and absolute.
func Within(path, dir string) bool {
	return dir == "/" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}
