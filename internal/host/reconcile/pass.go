package reconcile

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/gitguard"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
)

// A pass brings the paths of one scope into step.
type pass struct {
	*Engine
	ctx   context.Context
	meter *filecopy.Meter
	unpin func()
	at    *hostdir.Cursor // on the directory

	scope   *scope
	listing *treeNode // the tree, as far as the scope goes
	started time.Time // before the host was scanned
	items   []*item   // parents first
	groups  groups
	guard   *gitguard.Guard // nil until it is needed
	again   bool            // something was left to another pass, which can start at once

	ignoredFromAbove ignore.Rules
}

func (p *pass) run() error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	if p.cfg.Gitignore {
		p.ignoredFromAbove = gitguard.IgnoredFromAbove(p.dir)
	}
	if err := p.checkStateDir(); err != nil {
		return err
	}
	p.trimUndoLog(undoWindow)
	p.unpin = p.fsys.Pin()
	defer func() { p.unpin() }()
	p.meter = filecopy.NewMeter(p.ctx, p.cfg.Progress)
	if p.top != nil {
		p.at = p.top.Cursor()
		defer p.at.Close()
	}
	if err := p.survey(); err != nil {
		return err
	}
	if err := p.remakeStateDir(); err != nil {
		return err
	}
	if p.scope == nil {
		return nil
	}
	p.prepare()
	if p.cfg.DryRun {
		p.reportResults()
	} else if err := p.carry(); err != nil {
		return err
	}
	return p.ctx.Err()
}

// prepare gives each item its action. It scans the host again after each step that has changed it.
func (p *pass) prepare() {
	moved := p.move()
	if moved && !p.cfg.DryRun {
		p.align(p.scan(p.scope))
	}
	p.decide()
	movedAside := p.resolveConflicts()
	if movedAside && !p.cfg.DryRun {
		p.align(p.scan(p.scope))
		p.decide()
	}
}

// carry does what was decided.
func (p *pass) carry() error {
	if err := p.push(); err != nil {
		return err
	}
	p.pull()
	if err := p.flushHost(); err != nil {
		return err
	}
	if err := p.checkStateDir(); err != nil {
		return err
	}
	p.commit()
	p.logDeletes()
	p.reportResults()
	return p.finish()
}

// finish makes the commit durable, and only then tells the directory.
func (p *pass) finish() error {
	if p.stateDir == nil {
		return nil
	}
	p.stateDir.trash.prune()
	if p.cfg.Store == nil {
		return nil
	}
	if err := p.fsys.Flush(context.WithoutCancel(p.ctx)); err != nil {
		return err
	}
	p.pair.outdated = p.pair.outdated && (p.again || len(p.failed) > 0)
	if p.pair.outdated || !p.lostAt.IsZero() {
		return nil
	}
	err := p.stateDir.mark(&p.pair)
	if errors.Is(err, fs.ErrNotExist) && p.stateDir.intact(p.top) { // the marker was the first to go
		p.noteStateDirLost()
		return nil
	}
	return err
}
