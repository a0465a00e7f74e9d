package memvfs

import (
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

type node struct {
	first link // room for its first name, so that a lookup finds both in one place
	Inode
	dir     *directory   // nil unless it is a directory
	names   *link        // a list; at most one for a directory
	handles atomic.Int32 // changed under tree.mu held for reading
	root    int32        // 1 + its index in tree.roots, or volatile
}

type directory struct {
	path     string
	parent   *node
	children map[string]*link
	sorted   atomic.Pointer[[]*link] // made on demand by readers
	datedAt  int64                   // the commit that gave it an explicit mtime, which then stands
}

// link is one name of a node.
type link struct {
	parent *node
	name   string
	node   *node
	next   *link  // in node.names
	prev   **link // what points at it there; nil once the name is gone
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

// makeNode returns a node with no name yet.
func makeNode(inode Inode) *node {
	if inode.Links = 0; !inode.Mode.IsDir() {
		return &node{Inode: inode}
	}
	both := &struct { // side by side, as a lookup needs both
		node
		directory
	}{node: node{Inode: inode}}
	n := &both.node
	n.dir, n.Links = &both.directory, 1 // its own "."
	if inode.Ino == rootIno {
		n.Links++
	}
	return n
}

// backingOf is the backing of blocks written to n.
func (t *tree) backingOf(n *node) *Backing {
	if n.root == volatile {
		return nil
	}
	return t.backing
}

func (d *directory) join(name string) string {
	if len(d.path) == 1 {
		return "/" + name
	}
	return d.path + "/" + name
}

// list returns the children by name. The caller must not change the slice.
func (d *directory) list() []*link {
	if sorted := d.sorted.Load(); sorted != nil {
		return *sorted
	}
	links := slices.AppendSeq(make([]*link, 0, len(d.children)), maps.Values(d.children))
	slices.SortFunc(links, func(a, b *link) int { return strings.Compare(a.name, b.name) })
	d.sorted.Store(&links)
	return links
}

func (d *directory) changed() {
	if d.sorted.Load() != nil {
		d.sorted.Store(nil)
	}
}

// newLink returns a name for n that is yet to be inserted. No link is used twice, as a handle may hold it.
func (n *node) newLink(parent *node, name string) *link {
	l := &n.first
	if l.node != nil {
		l = new(link)
	}
	l.parent, l.name, l.node = parent, name, n
	return l
}

func (l *link) path() string {
	if l.node.dir != nil {
		return l.node.dir.path
	}
	return l.parent.dir.join(l.name)
}

// insert and erase keep the structure; link counts, times and records are their callers' job.
func (l *link) insert() {
	d := l.parent.dir
	if d.children == nil {
		d.children = make(map[string]*link)
	}
	d.children[l.name] = l
	d.changed()
	l.next, l.prev, l.node.names = l.node.names, &l.node.names, l
	if l.next != nil {
		l.next.prev = &l.next
	}
	if l.node.dir != nil {
		l.node.dir.parent = l.parent
	}
}

func (l *link) erase() {
	d := l.parent.dir
	if delete(d.children, l.name); len(d.children) == 0 {
		d.children = nil // a map never shrinks
	}
	d.changed()
	if *l.prev = l.next; l.next != nil {
		l.next.prev = l.prev
	}
	l.next, l.prev = nil, nil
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

// walk visits the links beneath n to the given depth, sorted and parents first. A negative depth
// has no limit.
func (n *node) walk(depth int, visit func(*link)) {
	if n.dir == nil || depth == 0 {
		return
	}
	for _, l := range n.dir.list() {
		visit(l)
		l.node.walk(depth-1, visit)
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
