package reconcile

import (
	"errors"
	"fmt"
	"io/fs"
)

// reportResults reports what the pass did, and keeps what it did not for later.
func (p *pass) reportResults() {
	before, attempts := p.failed, p.attempts
	p.failed, p.attempts = make(map[string]failure), make(map[string]int)
	for name, f := range before {
		if !p.scope.covers(name) {
			p.failed[name] = f
		}
	}
	var last error
	for _, it := range p.items {
		if it.act == conflict && it.err == nil && !p.cfg.DryRun {
			it.err = errRaced
		}
		held, isHeld := errors.AsType[*heldError](it.err)
		switch {
		case it.delayed:
			p.Touch(it.path, true)
		case isHeld:
			p.reportHeld(it, held)
		case it.err == nil:
			p.describe(it)
			if p.changedRules(it) {
				p.Touch(it.path, true)
				p.again = true
			}
		case errors.Is(it.err, errParent):
		case p.ctx.Err() != nil || !p.cfg.DryRun && transient(it.err) && attempts[it.path] < maxAttempts-1:
			p.attempts[it.path] = attempts[it.path] + 1
			p.again = true
			p.Touch(it.path, true)
			if f, ok := before[it.path]; ok {
				p.failed[it.path] = f
			}
		default:
			p.failed[it.path] = failure{it.err, p.unsaved(it.path)}
			if _, known := before[it.path]; !known && !errors.Is(it.err, commitErrorOf(last)) {
				p.report(Event{Kind: Failed, Side: it.side(), Path: it.path, Err: it.err})
			}
			last = it.err
		}
	}
}

// commitErrorOf is err if it failed a whole commit, which is worth saying once.
func commitErrorOf(err error) error {
	if whole, ok := errors.AsType[*commitError](err); ok {
		return whole
	}
	return nil
}

type commitError struct{ error }

func (e *commitError) Unwrap() error { return e.error }

var errParent = errors.New("its directory failed")

// unsaved reports whether the listing differs from the agreed state at or beneath a path.
func (p *pass) unsaved(name string) bool {
	return p.listing.find(name).differsFrom(p.agreed.find(name))
}

func (p *pass) describe(it *item) {
	event := Event{Kind: Changed, Side: it.side(), Path: it.path}
	from, to := it.tree != nil, it.host != nil
	if it.act == pull {
		from, to = to, from
	}
	switch {
	case it.act == keep:
		if it.path != "." && it.treeWant.differ(it.tree.Mode, it.tree.Mtime) {
			p.report(Event{Kind: Chmod, Side: Session, Path: it.path})
		}
		if it.path != "." && it.hostWant.differ(it.host.Mode, it.host.Mtime) {
			p.report(Event{Kind: Chmod, Side: Directory, Path: it.path})
		}
		return
	case it.act != push && it.act != pull || it.path == ".":
		return
	case it.moved != nil && it.act == push && (!from || it.treeIsDir() || it.tree.Mtime == it.moved.tree.mtime):
		return
	case !from:
		event.Kind = Removed
	case !to && it.base.isDir() && (it.treeKeeps || it.hostKeeps):
		event.Kind = Conflict
		event.Err = fmt.Errorf("it was deleted in the %s, but stays as it holds entries that are not synced", event.Side)
	case !to:
		event.Kind = Added
	}
	p.report(event)
}

// differ reports whether a change to these attributes is worth telling.
func (a attrs) differ(mode fs.FileMode, mtime int64) bool {
	return a.mode != mode || a.mtime != mtime && !mode.IsDir()
}
