package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// maxSurveys is how often a pass widens its scope before it looks at everything.
const maxSurveys = 4

// A treeNode is an entry of the tree.
type treeNode struct {
	name string
	*memvfs.Inode
	children []treeNode // sorted by name
}

// appendTree appends to nodes the first entry of a listing, with all beneath it, and returns the rest.
func appendTree(nodes []treeNode, entries []memvfs.Entry) ([]treeNode, []memvfs.Entry) {
	e, rest, n := &entries[0], entries[1:], len(nodes)
	for len(rest) > 0 && rest[0].Parent == e.Ino {
		nodes, rest = appendTree(nodes, rest)
	}
	return append(nodes[:n], treeNode{name: path.Base(e.Path), Inode: &e.Inode, children: slices.Clone(nodes[n:])}), rest
}

func (t *treeNode) find(name string) *treeNode {
	for base := range strings.SplitSeq(name, "/") {
		if t == nil || base == "." {
			break
		}
		i, ok := slices.BinarySearchFunc(t.children, base, func(child treeNode, name string) int { return strings.Compare(child.name, name) })
		if !ok {
			return nil
		}
		t = &t.children[i]
	}
	return t
}

func (t *treeNode) differsFrom(r *record) bool {
	if t == nil || r == nil {
		return t != nil || r != nil
	}
	return versionOf(t.Inode) != r.version || slices.ContainsFunc(t.children, func(child treeNode) bool {
		return r.child(child.name) != nil && child.differsFrom(r.child(child.name))
	})
}

// survey settles the scope, which stays nil if there is nothing to do, and lines up its items.
func (p *pass) survey() error {
	p.wantedMu.Lock()
	p.scope, p.wanted = p.wanted, nil
	p.wantedMu.Unlock()
	for round := 1; ; round++ {
		if round == maxSurveys {
			p.scope = p.scope.add(".", true)
		}
		var host *hostdir.Node
		if all := p.scope; all != nil && all.all { // the tree's changes can add nothing, so both sides start at once
			var listing sync.WaitGroup
			listing.Go(func() { plumbing.Of(p.fsys).Inspect(p.list) })
			host = p.scan(all)
			listing.Wait()
		} else {
			plumbing.Of(p.fsys).Inspect(p.list)
			if p.scope != nil {
				host = p.scan(p.scope)
			}
		}
		switch {
		case p.scope == nil:
			return nil
		case p.listing == nil && p.agreed.top() != nil:
			return fmt.Errorf("%w: %q is missing from the session, and that is not taken as deleting its files", ErrVanished, p.cfg.Path)
		case p.listing != nil && !p.listing.Mode.IsDir():
			return fmt.Errorf("%w: %q in the session is not a directory", ErrVanished, p.cfg.Path)
		}
		p.align(host)
		if p.scope.all {
			return nil
		}
		widened := p.widen()
		if !widened {
			return nil
		}
	}
}

// list takes the tree's changes and its state at one moment, so that no rename is seen by half.
func (p *pass) list(tree plumbing.Locked) {
	if p.backlog != nil {
		for _, c := range tree.Take(p.backlog) {
			if c.Overflow {
				p.scope = p.scope.add(".", true)
			}
			if c.Origin == p.origin {
				continue
			}
			for i := range c.Records {
				if r := &c.Records[i]; !r.Carried {
					p.scope = p.including(p.scope, p.relative(r.Path), r.EntryChanged || !r.Mode.IsDir())
				}
			}
		}
	}
	if p.scope != nil {
		p.listing = listPart(tree, p.cfg.Path, p.scope, p.agreed.top())
	}
}

func listPart(tree plumbing.Locked, name string, s *scope, base *record) *treeNode {
	n := tree.Lookup(name)
	if !base.isDir() || n.Ino != base.version.Ino {
		s.add(".", true)
	}
	switch {
	case n.Ino == 0:
		return nil
	case s.all:
		nodes, _ := appendTree(nil, tree.List(name, -1))
		return &nodes[0]
	}
	t := &treeNode{name: path.Base(name), Inode: &n}
	for _, child := range s.names() {
		if found := listPart(tree, path.Join(name, child), s.some[child], base.child(child)); found != nil {
			t.children = append(t.children, *found)
		}
	}
	return t
}

// widen adds to the scope what its items turn out to depend on, and reports whether there was any.
func (p *pass) widen() (wider bool) {
	add := func(name string) {
		if !p.scope.covers(name) {
			p.scope = p.scope.add(name, true)
			wider = true
		}
	}
	inTree, onHost := make(map[uint64]bool), make(map[uint64]bool)
	for _, it := range p.items {
		if it.err != nil {
			add(it.path)
		}
		if it.tree != nil && !it.treeIsDir() && it.tree.Links > 1 {
			inTree[it.tree.Ino] = true
		}
		if it.host != nil && !it.hostIsDir() && it.host.Links > 1 {
			onHost[it.host.Ino] = true
		}
	}
	if len(inTree)+len(onHost) > 0 { // the other names of files that have several
		p.agreed.top().walk(func(r *record) {
			if inTree[r.version.Ino] || onHost[r.host.ino] {
				add(r.path())
			}
		})
	}
	return wider
}

// scan describes the host as far as a scope goes.
func (p *pass) scan(s *scope) (host *hostdir.Node) {
	p.started = time.Now()
	if p.top != nil {
		p.at.Close()
		host = &hostdir.Node{Name: "."}
		host.Stat, host.Err = p.top.Lstat(".")
		if host.Err == nil {
			p.enter(".", &host.Stat)
			scanPart(p.top, host, ".", s, p.agreed.top(), p.visitor(&hostdir.Mounts{Top: host.Dev}, p.ignoredFromAbove))
		}
	}
	return host
}

func scanPart(parent *hostdir.Dir, n *hostdir.Node, path string, s *scope, base *record, visit hostdir.Visit) {
	if s.all {
		parent.Scan(n, path, visit)
		return
	}
	var dir *hostdir.Dir
	dir, n.Err = parent.Sub(n.Name)
	if n.Err != nil {
		return
	}
	defer dir.Close()
	var listed []string
	for _, name := range s.names() {
		st, err := dir.Lstat(name)
		if err == nil && s.some[name].all && !base.child(name).matchesHost(&st) && dir.MayFold(name) {
			if listed == nil {
				listed, err = dir.Names()
				slices.Sort(listed)
			}
			if _, exact := slices.BinarySearch(listed, name); err == nil && !exact {
				continue
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			n.Children = append(n.Children, hostdir.Node{Name: name, Stat: st, Err: err})
		}
	}
	next := visit(dir, path, n.Children)
	for i := range n.Children {
		if child := &n.Children[i]; child.Mode.IsDir() && !child.Skip {
			scanPart(dir, child, hostdir.Join(path, child.Name), s.some[child.Name], base.child(child.Name), next)
		}
	}
}
