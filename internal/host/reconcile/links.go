package reconcile

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
)

// groups holds the names of the files that have several.
type groups struct {
	inTree map[uint64][]*item
	onHost map[hostdir.ID][]*item
	names  map[pairing]int // how many names each pairing has
}

// A pairing is a file of the tree and a file of the host that have a name in common.
type pairing struct {
	tree uint64
	host hostdir.ID
}

// shared counts the names that the item's two files have in common.
func (g *groups) shared(it *item) uint32 {
	return uint32(max(1, g.names[pairing{it.tree.Ino, it.host.ID()}]))
}

// ownsHost reports whether changing the host's file changes only names that the tree's file has
// too. Its other names may even lie outside the directory.
func (g *groups) ownsHost(it *item) bool { return it.hostIsDir() || g.shared(it) == it.host.Links }

func (g *groups) ownsTree(it *item) bool { return it.treeIsDir() || g.shared(it) == it.tree.Links }

// groupLinks corrects the actions of files with several names, and gives them their leaders.
func (p *pass) groupLinks() {
	g := groups{make(map[uint64][]*item), make(map[hostdir.ID][]*item), make(map[pairing]int)}
	linked := p.filter(func(it *item) bool {
		return it.tree != nil && !it.treeIsDir() && it.tree.Links > 1 || it.host != nil && !it.hostIsDir() && it.host.Links > 1
	})
	for _, it := range linked {
		if it.tree != nil && !it.treeIsDir() {
			g.inTree[it.tree.Ino] = append(g.inTree[it.tree.Ino], it)
		}
		if it.host != nil && !it.hostIsDir() && it.host.Ino != 0 {
			g.onHost[it.host.ID()] = append(g.onHost[it.host.ID()], it)
			if it.tree != nil {
				g.names[pairing{it.tree.Ino, it.host.ID()}]++
			}
		}
	}
	p.groups = g
	for _, it := range linked {
		if it.act != keep {
			continue
		}
		shared := int(g.shared(it))
		regrouped := it.base != nil && max(len(g.inTree[it.tree.Ino]), len(g.onHost[it.host.ID()])) > shared
		switch {
		case regrouped && it.tree.Ino != it.base.version.Ino, !g.ownsHost(it) && it.hostWant != it.stamp.attrs:
			it.act = push
		case regrouped && it.host.Ino != it.base.host.ino, !g.ownsTree(it) && it.treeWant != attrs{it.tree.Mode, it.tree.Mtime}:
			it.act = pull
		}
	}
	for _, names := range g.inTree {
		lead(names, push, p.inPlace)
	}
	for _, names := range g.onHost {
		lead(names, pull, func(*item) bool { return false })
	}
}

// lead has all the names of one file that do act follow one that the other side already has, or
// else the first.
func lead(names []*item, act action, staysInPlace func(*item) bool) {
	i := slices.IndexFunc(names, func(it *item) bool { return it.act == keep || it.act == act && staysInPlace(it) })
	if i < 0 {
		i = slices.IndexFunc(names, func(it *item) bool { return it.act == act })
	}
	for _, it := range names {
		if it.act == act && it != names[i] {
			it.leader = names[i]
		}
	}
}
