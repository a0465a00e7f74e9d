package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A pass brings the paths of one scope into step.
type pass struct {
	*Engine
	ctx   context.Context
	meter *transfer.Meter
	unpin func()
	at    *hostdir.Cursor // on the directory

	scope   *scope
	listing *twig     // the tree, as far as the scope goes
	started time.Time // before the host was scanned
	items   []*item   // parents first
	groups  groups
	guard   *gitguard.Guard // nil until it is needed
	again   bool            // something was left to another pass, which can start at once
}

// An item is one path on both sides and in the agreed state. Each is nil where there is none.
type item struct {
	path   string
	parent *item
	kids   []*item // but for files that are as agreed
	base   *record
	tree   *memvfs.Inode
	host   *hostdir.Stat

	treeKeeps, hostKeeps   bool // something beneath is left alone
	treeEdited, hostEdited bool // the kind or the content is not the agreed one
	treeGrew               bool // the tree's file is the agreed one and a tail
	onceIgnored            bool // the host's entry must not be read: see gitignore.go
	holdsOnceIgnored       bool // one beneath it must not
	sum                    hostdir.Sum
	moved                  *record // in a dry run: what a rename would take from here, or bring

	act                action
	treeWant, hostWant attrs
	ceiling            fs.FileMode        // as in facts
	replaces           *hostdir.Ownership // of the host's file
	leader             *item              // another name of the same file, which is handled first
	staged             string             // the path in tmp
	found              hostdir.File       // what was read, to pull it
	stamp              stamp              // of the host's entry once it is in step
	stale              bool               // the tree's entry has changed since it was listed
	touched            bool               // the commit changes the tree's entry
	held               bool               // its deletion from the tree waits
	err                error
}

type action uint8

const (
	leave  action = iota // as it is, since something failed
	forget               // it is gone on both sides
	keep                 // the content is the same; attributes may have to cross
	push                 // the host gets the tree's entry, or loses its own
	pull                 // the reverse
	clash                // both changed
)

func (it *item) treeIsDir() bool { return it.tree != nil && it.tree.Mode.IsDir() }
func (it *item) hostIsDir() bool { return it.host != nil && it.host.Mode.IsDir() }

// side is the one that the item changes.
func (it *item) side() Side {
	if _, inTree := errors.AsType[*commitError](it.err); inTree || it.act == pull {
		return Session
	}
	return Directory
}

// does reports whether the item has this action and nothing has gone wrong with it.
func (it *item) does(act action) bool { return it.act == act && it.err == nil }

func (p *pass) run() error {
	if err := cmp.Or(p.ctx.Err(), p.checkOwn()); err != nil {
		return err
	}
	p.forgetBuried(keepBuried)
	p.unpin = p.fsys.Pin()
	defer func() { p.unpin() }()
	p.meter = transfer.NewMeter(p.ctx, p.cfg.Progress)
	if p.top != nil {
		p.at = p.top.Cursor()
		defer p.at.Close()
	}
	if err := p.survey(); err != nil {
		return err
	}
	if err := p.reclaim(); err != nil || p.scope == nil {
		return err
	}
	if p.move() && !p.cfg.DryRun {
		p.lineUp(p.scan(p.scope))
	}
	p.decide()
	if p.separate() && !p.cfg.DryRun {
		p.lineUp(p.scan(p.scope))
		p.decide()
	}
	if p.cfg.DryRun {
		p.conclude()
		return p.ctx.Err()
	}
	if err := p.push(); err != nil {
		return err
	}
	p.pull()
	if err := cmp.Or(p.flushHost(), p.checkOwn()); err != nil {
		return err
	}
	p.commit()
	p.bury()
	p.conclude()
	return cmp.Or(p.finish(), p.ctx.Err())
}

// finish makes the commit durable, and only then tells the directory.
func (p *pass) finish() error {
	if p.own == nil {
		return nil
	}
	p.own.trash.prune()
	if p.cfg.Keeper == nil {
		return nil
	}
	if err := p.fsys.Flush(context.WithoutCancel(p.ctx)); err != nil {
		return err
	}
	p.pair.outdated = p.pair.outdated && (p.again || len(p.failed) > 0)
	if p.pair.outdated || !p.lostAt.IsZero() {
		return nil
	}
	err := p.own.mark(&p.pair)
	if errors.Is(err, fs.ErrNotExist) && p.own.intact(p.top) { // the marker was the first to go
		p.loseOwn()
		return nil
	}
	return err
}

// conclude reports what the pass did, and keeps what it did not for later.
func (p *pass) conclude() {
	before, attempts := p.failed, p.attempts
	p.failed, p.attempts = make(map[string]failure), make(map[string]int)
	for name, f := range before {
		if !p.scope.covers(name) {
			p.failed[name] = f
		}
	}
	var last error
	for _, it := range p.items {
		if it.act == clash && it.err == nil && !p.cfg.DryRun {
			it.err = errRaced
		}
		held, isHeld := errors.AsType[*heldError](it.err)
		switch {
		case it.held:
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
			p.attempts[it.path], p.again = attempts[it.path]+1, true
			p.Touch(it.path, true)
			if f, ok := before[it.path]; ok {
				p.failed[it.path] = f
			}
		default:
			p.failed[it.path] = failure{it.err, p.unsaved(it.path)}
			if _, known := before[it.path]; !known && !errors.Is(it.err, errSame(last)) {
				p.report(Event{Kind: Failed, Side: it.side(), Path: it.path, Err: it.err})
			}
			last = it.err
		}
	}
}

// errSame is err if it failed a whole commit, which is worth saying once.
func errSame(err error) error {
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
