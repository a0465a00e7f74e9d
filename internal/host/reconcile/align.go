package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// align makes the items.
func (p *pass) align(host *hostdir.Node) {
	p.items = nil
	p.add(nil, ".", p.scope, p.agreed.top(), p.listing, host, ignoreRules{now: p.ignoredFromAbove, host: [][]ignore.Rules{{p.ignoredFromAbove}}})
}

// add makes the item for one path, and those beneath it.
func (p *pass) add(parent *item, name string, s *scope, base *record, tree *treeNode, host *hostdir.Node, rules ignoreRules) {
	it := &item{path: name, parent: parent, base: base}
	var (
		inTree []treeNode
		onHost []hostdir.Node
	)
	if tree != nil {
		it.tree, inTree = tree.Inode, tree.children
	}
	if host != nil {
		it.host, onHost, it.err = &host.Stat, host.Children, host.Err
		if what := filecopy.Special(host.Mode); what != "" {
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
		p.addChildren(it, s, inTree, onHost, p.rulesIn(it, rules))
	}
	if parent == nil {
		return
	}
	parent.holdsOnceIgnored = parent.holdsOnceIgnored || it.holdsOnceIgnored || it.onceIgnored
	parent.treeKeeps = parent.treeKeeps || it.treeKeeps
	parent.hostKeeps = parent.hostKeeps || it.hostKeeps || host != nil && it.err != nil
	if base == nil && host == nil && len(it.children) == 0 && it.treeIsDir() && memvfs.Within(p.cfg.TempDir, p.inTree(name)) {
		p.items = p.items[:len(p.items)-1] // it is only there for the temporary directory
		parent.treeKeeps = true
	} else {
		parent.children = append(parent.children, it)
	}
}

func (p *pass) addChildren(it *item, s *scope, inTree []treeNode, onHost []hostdir.Node, rules ignoreRules) {
	allTree, allHost, agreed := treeNode{children: inTree}, onHost, 0
	for len(inTree)+len(onHost) > 0 {
		var (
			name string
			tree *treeNode
			host *hostdir.Node
		)
		if len(onHost) == 0 || len(inTree) > 0 && inTree[0].name <= onHost[0].Name {
			tree, name = &inTree[0], inTree[0].name
			inTree = inTree[1:]
		}
		if len(onHost) > 0 && (tree == nil || onHost[0].Name == name) {
			host, name = &onHost[0], onHost[0].Name
			onHost = onHost[1:]
		}
		if host != nil && name == ".git" {
			p.checkouts[it.path] = true
		}
		base := it.base.child(name)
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
	if it.base == nil || agreed == len(it.base.children) {
		return
	}
	names := maps.Keys(it.base.children)
	if !s.all {
		names = maps.Keys(s.some)
	}
	for name := range names { // gone on both sides
		_, onHost := slices.BinarySearchFunc(allHost, name, func(n hostdir.Node, name string) int { return strings.Compare(n.Name, name) })
		if base := it.base.child(name); base != nil && !onHost && allTree.find(name) == nil {
			p.add(it, hostdir.Join(it.path, name), s.below(name), base, nil, nil, ignoreRules{})
		}
	}
}
