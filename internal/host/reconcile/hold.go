package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A heldError keeps a change from crossing, for the sake of the host. The two sides stay as they
// are, and differ.
type heldError struct {
	what   string
	toHost bool // the change is the tree's
}

func (e *heldError) Error() string { return "it is " + e.what }

func (e *heldError) Unwrap() error { return syscall.EPERM }

var errOnceIgnored = &heldError{what: "something that the directory's .gitignore left out until the session changed that; edit it in the directory to let this in"}

// gitGuard returns the guard for this pass, or nil if git's files may cross.
func (p *pass) gitGuard() *gitguard.Guard {
	if p.guard == nil && !p.cfg.IncludeGit {
		p.guard = gitguard.NewGuard(p.dir)
		for dir := range p.checkouts {
			p.guard.Visit(dir)
		}
	}
	return p.guard
}

// holdBack fails an item whose action would have git run what the session wrote, or would read
// what only the session has stopped ignoring.
func (p *pass) holdBack(it *item) {
	knownDir := it.hostIsDir() && it.base != nil
	readsHost := it.act == conflict || it.act == pull && it.host != nil && !knownDir
	if it.onceIgnored && readsHost {
		it.err = errOnceIgnored
		return
	}
	changesMode := it.host != nil && it.hostWant.mode != it.host.Mode
	if it.act != push && it.act != conflict && !changesMode {
		return
	}
	guard := p.gitGuard()
	if guard == nil {
		return
	}
	var what string
	if it.tree == nil {
		what = guard.CheckRemove(it.path)
	} else {
		what = guard.CheckWrite(it.path, it.tree)
	}
	if what == "" {
		return
	}
	it.err = &heldError{what: what, toHost: true}
	if it.treeIsDir() && !it.hostIsDir() {
		for _, child := range it.children {
			if child.err == nil {
				child.err = errParent
				child.skipChildren()
			}
		}
	}
}

// mayRename reports whether a rename in the tree can be repeated on the host as it is. If not, its
// entries are each added and removed, and held back as need be.
func (p *pass) mayRename(r *record, from, to string) bool {
	if p.cfg.Gitignore && p.movesRules(r, from, to) {
		return false
	}
	guard := p.gitGuard()
	return guard == nil || guard.MayRename(from, to)
}

// keepHeld copies the tree's version of what is held back to the state directory.
func (p *pass) keepHeld() {
	for _, it := range p.items {
		if it.hasHeldCopy() {
			if err := p.stateDir.dir.Hold(it.path, it.tree, p.meter); err != nil {
				it.err = err
			}
		}
	}
}

func (it *item) isHeld() bool {
	_, held := errors.AsType[*heldError](it.err)
	return held
}

func (it *item) hasHeldCopy() bool {
	held, ok := errors.AsType[*heldError](it.err)
	return ok && held.toHost && it.tree != nil && !it.treeIsDir()
}

// reportHeld tells once of each version that is held back. If no other store has the tree, that
// is a failure too: a flush would vouch for what ends with the process.
func (p *pass) reportHeld(it *item, held *heldError) {
	if p.cfg.Store == nil && held.toHost {
		p.failed[it.path] = failure{fmt.Errorf("%w, so %w", held, errNotStored), true}
	}
	if slices.ContainsFunc(it.children, (*item).isHeld) { // they speak for it
		return
	}
	event := Event{Kind: Skipped, Path: it.path, Err: held}
	if it.hasHeldCopy() {
		event.Aside = hostdir.HeldPath(it.path)
	}
	var version memvfs.Version
	if it.tree != nil {
		version = versionOf(it.tree)
	}
	if told, ok := p.skipped[it.path]; !ok || told != version {
		p.skipped[it.path] = version
		p.report(event)
	}
}
