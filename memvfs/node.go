package memvfs

import (
	"maps"
	"slices"
	"strings"
	"sync/atomic"
)

type node struct {
	first link // room for its first name, so that a lookup finds both in one place
	Inode
	dir     *directory   // nil unless it is a directory
	names   *link        // a list; at most one for a directory
	handles atomic.Int32 // changed under tree.mu held for reading
	root    int32        // 1 + its index in tree.roots, or volatile
}

type directory struct {
	children map[string]*link // none until it is loaded
	known    atomic.Pointer[knownPath]
	parent   *node
	name     string                  // in parent
	source   atomic.Pointer[source]  // nil unless it is inherited and not loaded
	sorted   atomic.Pointer[listing] // made on demand by readers
	datedAt  int64                   // the commit that gave it an explicit mtime, which then stands
	beneath  tally
}

// A listing is a directory's links by name.
type listing struct {
	links []*link
	edits atomic.Int32 // since it was last read
}

// maxEdits is how many changes a listing follows unread. Each moves links, which is much cheaper
// than sorting again but must not make a run of changes quadratic.
const maxEdits = 16

// link is one name of a node.
type link struct {
	parent *node
	name   string
	node   *node
	next   *link  // in node.names
	prev   **link // what points at it there; nil once the name is gone
}

// makeNode returns a node with no name yet.
func makeNode(inode Inode) *node {
	inode.Links = 0
	if !inode.Mode.IsDir() {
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

// child returns the link of that name, or nil.
func (d *directory) child(name string) *link {
	d.load()
	return d.children[name]
}

func (d *directory) isEmpty() bool { return len(d.peek().children) == 0 }

// list returns the children of a loaded directory by name. The slice lasts until the directory changes.
func (d *directory) list() []*link {
	sorted := d.sorted.Load()
	if sorted == nil {
		sorted = &listing{links: slices.AppendSeq(make([]*link, 0, len(d.children)), maps.Values(d.children))}
		slices.SortFunc(sorted.links, byName)
		d.sorted.Store(sorted)
	} else if sorted.edits.Load() > 0 {
		sorted.edits.Store(0)
	}
	return sorted.links
}

func byName(a, b *link) int { return strings.Compare(a.name, b.name) }

// relist follows the insertion or erasure of l.
func (d *directory) relist(l *link) {
	sorted := d.sorted.Load()
	if sorted == nil {
		return
	}
	if sorted.edits.Add(1) > maxEdits {
		d.sorted.Store(nil)
	} else if i, listed := slices.BinarySearchFunc(sorted.links, l, byName); listed {
		sorted.links = slices.Delete(sorted.links, i, i+1)
	} else {
		sorted.links = slices.Insert(sorted.links, i, l)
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
		return l.node.dir.path()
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
	d.relist(l)
	l.join()
}

// join adds l to the names of its node.
func (l *link) join() {
	l.next, l.prev, l.node.names = l.node.names, &l.node.names, l
	if l.next != nil {
		l.next.prev = &l.next
	}
	if d := l.node.dir; d != nil {
		d.parent, d.name = l.parent, l.name
		d.known.Store(nil)
	}
}

func (l *link) erase() {
	d := l.parent.dir
	delete(d.children, l.name)
	if len(d.children) == 0 {
		d.children = nil // a map never shrinks
	}
	d.relist(l)
	*l.prev = l.next
	if l.next != nil {
		l.next.prev = l.prev
	}
	l.next, l.prev = nil, nil
}
