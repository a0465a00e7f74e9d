package reconcile

import (
	"io/fs"
	"os"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
)

// mergeAttrs lets the mode and the mtime each follow the side that changed it. If both did, the
// host's stands, unless it is a directory's earlier mtime, or that of a top that the sync made.
func (p *pass) mergeAttrs(it *item) {
	var tree, host attrs
	if it.tree != nil {
		tree = attrs{it.tree.Mode, it.tree.Mtime}
	}
	if it.host != nil {
		host = stampOf(it.host).attrs
	}
	it.treeWant, it.hostWant = tree, host
	switch it.act {
	case push:
		it.hostWant, it.ceiling = attrs{p.newMode(tree.mode), tree.mtime}, p.newCeiling()
	case pull:
		it.treeWant = host
	}
	if it.tree == nil || it.host == nil || tree.mode.Type() != host.mode.Type() {
		return
	}
	base := it.base
	if base != nil && base.tree.mode.Type() != tree.mode.Type() {
		base = nil
	}
	treeWins := p.made && it.path == "." && base == nil
	p.mergeModes(it, base, treeWins)

	treeDated, hostDated := base == nil || tree.mtime != base.tree.mtime, base == nil || host.mtime != base.host.mtime
	switch {
	case it.act != keep:
	case treeDated && (treeWins || !hostDated || it.treeIsDir() && tree.mtime > host.mtime):
		it.hostWant.mtime = tree.mtime
	case hostDated:
		it.treeWant.mtime = host.mtime
	}
}

// mergeModes is for an entry that has the same type on both sides, and in base unless that is nil.
// What the host withholds of the tree's mode does not come back as a change.
func (p *pass) mergeModes(it *item, base *record, treeWins bool) {
	tree, host := it.tree.Mode, it.host.Mode
	it.treeWant.mode, it.hostWant.mode, it.ceiling = tree, host, 0
	switch {
	case !p.top.HasModes():
	case treeWins:
		it.hostWant.mode, it.ceiling = keepingUsable(p.modes.New(tree), host), p.newCeiling()
	case base == nil:
		if keepingUsable(p.modes.New(tree), host) != host {
			it.treeWant.mode = host
		}
	case host != base.host.mode:
		it.treeWant.mode = host
	case tree != base.tree.mode || it.act == push:
		it.hostWant.mode, it.ceiling = keepingUsable(p.modes.Over(tree, host|base.ceiling), host), base.ceiling
		it.ceiling |= host &^ it.hostWant.mode & hostdir.Shared
	default:
		it.ceiling = base.ceiling
	}
}

// newMode is the mode on the host for a new entry of the tree.
func (p *pass) newMode(mode fs.FileMode) fs.FileMode { return keepingUsable(p.modes.New(mode), 0) }

func (p *pass) newCeiling() fs.FileMode { return p.modes.New(hostdir.Shared) }

var isRoot = os.Geteuid() == 0

// keepingUsable adds to a mode for the host what the sync itself needs. A directory that passes
// on its group, by the mode present, goes on doing so.
func keepingUsable(mode, present fs.FileMode) fs.FileMode {
	if mode.IsDir() && present.IsDir() {
		mode |= present & fs.ModeSetgid
	}
	switch {
	case isRoot:
		return mode
	case mode.IsDir():
		return mode | 0o500
	}
	return mode | 0o400
}
