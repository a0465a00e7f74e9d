package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// maxSurveys is how often a pass widens its scope before it looks at everything.
const maxSurveys = 4

// A twig is an entry of the tree.
type twig struct {
	name string
	*memvfs.Inode
	kids []twig // sorted by name
}

// grow appends to twigs the first entry of a listing, with all beneath it, and returns the rest.
func grow(twigs []twig, entries []memvfs.Entry) ([]twig, []memvfs.Entry) {
	e, rest, n := &entries[0], entries[1:], len(twigs)
	for len(rest) > 0 && rest[0].Parent == e.Ino {
		twigs, rest = grow(twigs, rest)
	}
	return append(twigs[:n], twig{name: path.Base(e.Path), Inode: &e.Inode, kids: slices.Clone(twigs[n:])}), rest
}

func (t *twig) find(name string) *twig {
	for base := range strings.SplitSeq(name, "/") {
		if t == nil || base == "." {
			break
		}
		i, ok := slices.BinarySearchFunc(t.kids, base, func(kid twig, name string) int { return strings.Compare(kid.name, name) })
		if !ok {
			return nil
		}
		t = &t.kids[i]
	}
	return t
}

func (t *twig) differsFrom(r *record) bool {
	if t == nil || r == nil {
		return t != nil || r != nil
	}
	return versionOf(t.Inode) != r.version || slices.ContainsFunc(t.kids, func(kid twig) bool {
		return r.kid(kid.name) != nil && kid.differsFrom(r.kid(kid.name))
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
			listing.Go(func() { p.fsys.Inspect(p.list) })
			host = p.scan(all)
			listing.Wait()
		} else if p.fsys.Inspect(p.list); p.scope != nil {
			host = p.scan(p.scope)
		}
		switch {
		case p.scope == nil:
			return nil
		case p.listing == nil && p.agreed.top() != nil:
			return fmt.Errorf("%w: %q is missing from the session, and that is not taken as deleting its files", ErrVanished, p.cfg.Path)
		case p.listing != nil && !p.listing.Mode.IsDir():
			return fmt.Errorf("%w: %q in the session is not a directory", ErrVanished, p.cfg.Path)
		}
		p.lineUp(host)
		if p.scope.all || !p.widen() {
			return nil
		}
	}
}

// list takes the tree's changes and its state at one moment, so that no rename is seen by half.
func (p *pass) list(tree memvfs.Locked) {
	if p.backlog != nil {
		for _, c := range tree.Take(p.backlog) {
			if c.Overflow {
				p.scope = p.scope.add(".", true)
			}
			for i := 0; c.Origin != p.origin && i < len(c.Records); i++ {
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

func listPart(tree memvfs.Locked, name string, s *scope, base *record) *twig {
	n := tree.Lookup(name)
	if !base.isDir() || n.Ino != base.version.Ino {
		s.add(".", true)
	}
	switch {
	case n.Ino == 0:
		return nil
	case s.all:
		twigs, _ := grow(nil, tree.List(name, -1))
		return &twigs[0]
	}
	t := &twig{name: path.Base(name), Inode: &n}
	for _, kid := range s.names() {
		if found := listPart(tree, path.Join(name, kid), s.some[kid], base.kid(kid)); found != nil {
			t.kids = append(t.kids, *found)
		}
	}
	return t
}

// widen adds to the scope what its items turn out to depend on, and reports whether there was any.
func (p *pass) widen() (wider bool) {
	add := func(name string) {
		if !p.scope.covers(name) {
			p.scope, wider = p.scope.add(name, true), true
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
			scanPart(p.top, host, ".", s, p.agreed.top(), p.visitor(&hostdir.Mounts{Top: host.Dev}, nil))
		}
	}
	return host
}

// lineUp makes the items.
func (p *pass) lineUp(host *hostdir.Node) {
	p.items = nil
	p.add(nil, ".", p.scope, p.agreed.top(), p.listing, host, ignoreRules{})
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
		if err == nil && s.some[name].all && !base.kid(name).matchesHost(&st) && dir.MayFold(name) {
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
		if kid := &n.Children[i]; kid.Mode.IsDir() && !kid.Skip {
			scanPart(dir, kid, hostdir.Join(path, kid.Name), s.some[kid.Name], base.kid(kid.Name), next)
		}
	}
}

// add makes the item for one path, and those beneath it.
func (p *pass) add(parent *item, name string, s *scope, base *record, tree *twig, host *hostdir.Node, rules ignoreRules) {
	it := &item{path: name, parent: parent, base: base}
	var (
		inTree []twig
		onHost []hostdir.Node
	)
	if tree != nil {
		it.tree, inTree = tree.Inode, tree.kids
	}
	if host != nil {
		it.host, onHost, it.err = &host.Stat, host.Children, host.Err
		if what := transfer.Special(host.Mode); what != "" {
			it.err = fmt.Errorf("the directory has %s there", what)
		}
	}
	if parent != nil {
		it.onceIgnored = parent.onceIgnored || rules.onceIgnored(name, it.hostIsDir() || host == nil && it.treeIsDir())
	}
	if it.onceIgnored && tree == nil && base == nil {
		it.err = errOnceIgnored
	}
	if !s.all && !it.hostIsDir() && it.err == nil {
		it.err = errRaced // the tree beneath it was not listed
	}
	p.items = append(p.items, it)
	if it.err == nil && (it.treeIsDir() || it.hostIsDir()) {
		p.addKids(it, s, inTree, onHost, p.rulesIn(it, rules))
	}
	if parent == nil {
		return
	}
	parent.holdsOnceIgnored = parent.holdsOnceIgnored || it.holdsOnceIgnored || it.onceIgnored
	parent.treeKeeps = parent.treeKeeps || it.treeKeeps
	parent.hostKeeps = parent.hostKeeps || it.hostKeeps || host != nil && it.err != nil
	if base == nil && host == nil && len(it.kids) == 0 && it.treeIsDir() && memvfs.Within(p.cfg.TempDir, p.inTree(name)) {
		p.items, parent.treeKeeps = p.items[:len(p.items)-1], true // it is only there for the temporary directory
	} else {
		parent.kids = append(parent.kids, it)
	}
}

func (p *pass) addKids(it *item, s *scope, inTree []twig, onHost []hostdir.Node, rules ignoreRules) {
	allTree, allHost, agreed := twig{kids: inTree}, onHost, 0
	for len(inTree)+len(onHost) > 0 {
		var (
			name string
			tree *twig
			host *hostdir.Node
		)
		if len(onHost) == 0 || len(inTree) > 0 && inTree[0].name <= onHost[0].Name {
			tree, name, inTree = &inTree[0], inTree[0].name, inTree[1:]
		}
		if len(onHost) > 0 && (tree == nil || onHost[0].Name == name) {
			host, name, onHost = &onHost[0], onHost[0].Name, onHost[1:]
		}
		if host != nil && name == ".git" {
			p.checkouts[it.path] = true
		}
		base := it.base.kid(name)
		if base != nil {
			agreed++
		}
		switch {
		case tree != nil && host != nil && base.matchesHost(&host.Stat) && base.version == versionOf(tree.Inode) &&
			tree.Links == 1 && host.Links == 1 && !host.Skip:
			base.content = tree.Content
		case p.leavesAlone(hostdir.Join(it.path, name), tree, host, rules.now):
			it.treeKeeps, it.hostKeeps = it.treeKeeps || tree != nil, it.hostKeeps || host != nil
			p.failIfUnstored(it, hostdir.Join(it.path, name), base, tree)
		default:
			p.add(it, hostdir.Join(it.path, name), s.below(name), base, tree, host, rules)
		}
	}
	if it.base == nil || agreed == len(it.base.kids) {
		return
	}
	names := maps.Keys(it.base.kids)
	if !s.all {
		names = maps.Keys(s.some)
	}
	for name := range names { // gone on both sides
		_, onHost := slices.BinarySearchFunc(allHost, name, func(n hostdir.Node, name string) int { return strings.Compare(n.Name, name) })
		if base := it.base.kid(name); base != nil && !onHost && allTree.find(name) == nil {
			p.add(it, hostdir.Join(it.path, name), s.below(name), base, nil, nil, ignoreRules{})
		}
	}
}
