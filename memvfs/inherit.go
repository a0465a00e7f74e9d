package memvfs

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/plumbing/idmap"
)

// A template is a finished tree that others inherit from. Nothing changes it, so they read its
// nodes without a lock.
type template struct {
	nodes idmap.Map[node]
	roots []*node
	counters
}

// inheritance makes a tree's own nodes from those of its template, a directory at a time.
//
// A directory that is not loaded has just what the template has there, all the way down. So before
// an inode changes, every directory that names it is loaded. Readers load too, under the tree's
// read lock and mu.
//
// Even a loaded directory borrows the template's link and node for a file that has no other name,
// until the file is opened or a change comes upon it. Such a link has the template's parent.
type inheritance struct {
	*template

	mu sync.Mutex
	// copies has, by the template's node, the directories that are not loaded and the files of
	// which some names may not be.
	copies map[*node]*node
}

// A source is where a directory that is not loaded has its entries.
type source struct {
	*inheritance
	from, to *node
}

// load gives the directory its children, if it is inherited and does not have them yet.
func (d *directory) load() {
	if s := d.source.Load(); s != nil {
		s.load()
	}
}

// peek returns the directory that has d's children, which may be the template's.
func (d *directory) peek() *directory {
	if s := d.source.Load(); s != nil {
		return s.from.dir
	}
	return d
}

func (s *source) load() {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.to.dir
	if d.source.Load() == nil { // another reader was first
		return
	}
	d.children = maps.Clone(s.from.dir.children)
	for _, l := range s.from.dir.list() {
		if l.node.Links != 1 {
			l.replaceIn(s.to, s.copyLocked(l.node))
		}
	}
	delete(s.copies, s.from)
	d.source.Store(nil)
}

// replaceIn gives n the name in dir that the template's link l has there, and returns the new link.
func (l *link) replaceIn(dir, n *node) *link {
	if n.names == nil { // a file that has a name already has its root, and may be in use
		n.root = dir.root
	}
	own := n.newLink(dir, l.name)
	dir.dir.children[l.name] = own
	own.join()
	if sorted := dir.dir.sorted.Load(); sorted != nil {
		i, _ := slices.BinarySearchFunc(sorted.links, l, byName)
		sorted.links[i] = own
	}
	return own
}

// own returns a child of the directory n with a node of the tree's own. It needs the tree to itself.
func (n *node) own(l *link) *link {
	if l.parent == n {
		return l
	}
	return l.replaceIn(n, &node{Inode: l.node.Inode})
}

// isBorrowed reports whether the place has the template's node.
func (p *place) isBorrowed() bool { return p.link != nil && p.link.parent != p.dir }

func (p *place) own() {
	if p.isBorrowed() {
		p.link = p.dir.own(p.link)
		p.node = p.link.node
	}
}

// copyLocked returns the tree's node for one of the template's.
func (h *inheritance) copyLocked(from *node) *node {
	linked := from.dir == nil && from.Links > 1
	if linked && h.copies[from] != nil {
		return h.copies[from]
	}
	n := makeNode(from.Inode)
	n.Links = from.Links
	if n.dir != nil {
		n.dir.source.Store(&source{h, from, n})
		n.dir.beneath = from.dir.beneath
	}
	if n.dir != nil || linked {
		h.copies[from] = n
	}
	return n
}

// loadNames loads every directory that names n, which is about to change.
func (t *tree) loadNames(n *node) {
	h := t.inherits
	if h == nil || n.dir != nil || n.Links < 2 {
		return
	}
	from := h.nodes.Get(n.Ino)
	if h.copies[from] == nil {
		return
	}
	for l := from.names; l != nil; l = l.next {
		h.reach(l.parent)
	}
	delete(h.copies, from)
}

// reach loads the copy of one of the template's directories, and those above it, wherever they
// have moved. It needs the tree to itself.
func (h *inheritance) reach(dir *node) {
	way := []*node{dir}
	for h.copies[dir] == nil && dir != dir.dir.parent {
		dir = dir.dir.parent
		way = append(way, dir)
	}
	for i := len(way) - 1; i >= 0; i-- {
		if n := h.copies[way[i]]; n != nil {
			n.dir.load()
		}
	}
}

// inherit starts the tree as a copy of a template, whose roots are yet to be grafted.
func (b *Builder) inherit(from *template) {
	t := b.fsys.tree
	t.inherits = &inheritance{template: from, copies: make(map[*node]*node)}
	t.bytes, t.entries, t.nextIno = from.bytes, from.entries, max(t.nextIno, from.nextIno)
	for _, root := range from.roots {
		n := t.inherits.copyLocked(root)
		n.root = 1
		if n.Ino != rootIno {
			n.Links-- // its name comes with the graft
		}
		b.nodes.Set(n.Ino, n)
	}
}

// inherited returns the tree's node for an inode of the template, with all its names, or nil if
// there is no such inode. It comes before any entry is changed.
func (b *Builder) inherited(ino uint64) *node {
	h := b.fsys.tree.inherits
	if h == nil || h.nodes.Get(ino) == nil {
		return nil
	}
	n := b.nodes.Get(ino)
	if n != nil {
		return n
	}
	from := h.nodes.Get(ino)
	way := []*link{from.names}
	for b.nodes.Get(way[len(way)-1].parent.Ino) == nil {
		way = append(way, way[len(way)-1].parent.names)
	}
	for i := len(way) - 1; i >= 0; i-- {
		dir := b.nodes.Get(way[i].parent.Ino)
		n = dir.own(dir.dir.child(way[i].name)).node
		b.nodes.Set(n.Ino, n)
	}
	b.fsys.tree.loadNames(n)
	return n
}

// replace gives an inherited node a new state.
func (b *Builder) replace(n *node, state Inode) error {
	if n.Mode.Type() != state.Mode.Type() {
		return fmt.Errorf("inode %d is of another type in the template", n.Ino)
	}
	if err := b.fsys.tree.account(&n.Content, &state.Content, Range{Len: MaxFileSize}); err != nil {
		return err
	}
	state.Links = n.Links
	n.Inode = state
	b.fsys.tree.noteFragments(n)
	return nil
}

// drop forgets an inode of the template. Its names are detached afterwards.
func (b *Builder) drop(ino uint64) {
	if n := b.inherited(ino); n != nil {
		b.fsys.tree.free(n)
		n.Content = Content{}
		b.dropped = append(b.dropped, n)
	}
}

// detach takes away a name that the template has, if it does.
func (b *Builder) detach(parent uint64, name string) {
	dir := b.nodes.Get(parent)
	if dir == nil || dir.dir == nil {
		return
	}
	l := dir.dir.child(name)
	if l == nil {
		return
	}
	l = dir.own(l)
	l.erase()
	l.node.Links--
	if l.node.dir != nil {
		dir.Links--
	}
	b.nodes.Set(l.node.Ino, l.node)
	b.fsys.tree.entries--
}
