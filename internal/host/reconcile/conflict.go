package reconcile

import (
	"errors"
	"fmt"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// resolveConflicts moves one version of each conflict aside, and reports whether it changed the host.
func (p *pass) resolveConflicts() (changed bool) {
	for _, it := range p.filter(func(it *item) bool { return it.act == conflict }) {
		event := Event{Kind: Conflict, Side: Directory, Path: it.path, Aside: asideName(it.path, p.isFree)}
		// An old copy of the store must not displace what is newer, and what is left alone cannot move.
		if p.pair.outdated || it.hostKeeps {
			event.Side = Session
		}
		switch {
		case p.cfg.DryRun:
			it.skipChildren()
		case event.Side == Session:
			it.err = p.setAsideInTree(it, event.Aside)
		default:
			_, aside := hostdir.Split(event.Aside)
			it.err = p.alterAt(it.path, func(dir *hostdir.Dir, base string) error { return dir.RenameNew(base, dir, aside) })
			changed = changed || it.err == nil
			if errors.Is(it.err, syscall.EXDEV) { // overlayfs renames no directory of a lower layer
				event.Side = Session
				it.err = p.setAsideInTree(it, event.Aside)
			}
		}
		if it.err == nil {
			p.report(event)
			p.agreed.remove(it.path)
			p.Touch(event.Aside, true)
			p.again = !p.cfg.DryRun
		}
	}
	return changed
}

func (p *pass) isFree(name string) (free bool) {
	plumbing.Of(p.fsys).Inspect(func(tree plumbing.Locked) { free = tree.Lookup(p.inTree(name)).Ino == 0 })
	_, err := p.at.Lstat(name)
	return free && err != nil
}

func (p *pass) setAsideInTree(it *item, aside string) error {
	from, to, raced := p.inTree(it.path), p.inTree(aside), false
	err := plumbing.Of(p.fsys).Update(func(tree plumbing.Locked) plumbing.Plan {
		raced = tree.Lookup(from).Ino != it.tree.Ino || tree.Lookup(to).Ino != 0
		if raced {
			return plumbing.Plan{}
		}
		return plumbing.Plan{Changes: []memvfs.Change{{Op: memvfs.Move, Path: to, Target: from}}}
	}, func(plumbing.Locked) {})
	if raced {
		return errRaced
	}
	return err
}

// asideName returns a name for the version that loses a conflict, which free reports to be free.
func asideName(name string, free func(string) bool) string {
	dir, base := hostdir.Split(name)
	suffix := time.Now().UTC().Format(".conflict-20060102T150405Z")
	end := suffix
	for n := 2; ; n++ {
		aside := hostdir.Join(dir, shorten(base, memvfs.MaxNameLen-len(end))+end)
		if free(aside) {
			return aside
		}
		end = fmt.Sprintf("%s-%d", suffix, n)
	}
}

// shorten returns at most limit bytes of a name, and no part of a character.
func shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	for end := limit; end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(name[end]) {
			return name[:end]
		}
	}
	return name[:limit]
}
