package reconcile

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// longFile is the size from which it pays to check whether a file has only grown.
const longFile = 1 << 20

// unmetered is for work that must not stop halfway, or is not worth counting.
var unmetered = filecopy.NewMeter(context.Background(), nil)

func (p *pass) readHost(c *hostdir.Cursor, it *item, from int64, stage filecopy.Stage) (got hostdir.File, err error) {
	err = c.In(it.path, func(dir *hostdir.Dir, base string) (err error) {
		got, err = dir.ReadEntry(base, *it.host, from, &filecopy.Options{Stage: stage}, p.meter)
		return err
	})
	if err != nil {
		got.Stat = *it.host
	}
	return got, err
}

// pull reads the files that the tree is to get.
func (p *pass) pull() {
	p.delayDeletes()
	limit := filecopy.ByteCap{Max: p.cfg.MaxBytes} // the meter runs one stage at a time
	stage := func(c memvfs.Content) (memvfs.Content, error) {
		err := limit.Add(c)
		if err != nil || p.cfg.Store == nil {
			return c, err
		}
		return p.cfg.Store.Stage(c)
	}
	files := p.filter(func(it *item) bool { return it.act == pull && it.host != nil && !it.hostIsDir() && it.leader == nil })
	p.each(p.top, files, func(c *hostdir.Cursor, it *item) (err error) {
		onlyGrew := p.readTail(c, it, stage)
		if !onlyGrew {
			it.found, err = p.readHost(c, it, 0, stage)
		}
		if err != nil {
			return err
		}
		it.sum = it.found.Sum
		if it.hostWant == stampOf(it.host).attrs {
			it.stamp = stampAt(&it.found.Stat, p.started)
			it.stamp.mode = it.host.Mode // a chmod since the scan is for the next pass
			it.treeWant.mtime = it.found.Mtime
		}
		return p.meter.Add(1, 0)
	})
}

// readTail reports whether the host's file is the agreed one and a tail, and then stages that alone.
func (p *pass) readTail(c *hostdir.Cursor, it *item, stage filecopy.Stage) bool {
	if it.treeEdited || it.base == nil || it.base.size < longFile || it.host.Size <= it.base.size {
		return false
	}
	from := it.base.size &^ (filecopy.PageSize - 1)
	whole, err := p.readHost(c, it, 0, hostdir.Discard)
	if err != nil {
		return false
	}
	tail, err := p.readHost(c, it, from, stage)
	if err != nil || tail.Size < whole.Size || whole.Size < it.base.size {
		return false
	}
	joined := content.Rope(it.tree.Content.Resize(from))
	for piece := range content.Rope(tail.Content.Resize(whole.Size)).Pieces(from, whole.Size) {
		joined = joined.WithPiece(piece)
	}
	it.found = whole
	it.found.Content = memvfs.Content(joined).Resize(whole.Size)
	before, err1 := hostdir.SumOf(it.tree.Content, from)
	after, err2 := hostdir.SumOf(it.found.Content, from)
	return err1 == nil && err2 == nil && it.base.sum-before+after == whole.Sum
}

// commit changes the tree and the agreed state together.
func (p *pass) commit() {
	markAgreed := func(tree plumbing.Locked) {
		for _, it := range p.items {
			p.markAgreed(tree, it)
		}
		if p.cfg.Store == nil {
			p.agreed.changed = make(map[pageID]bool)
		}
		p.origin.notes = p.pair.takeNotes(p.agreed, true)
	}
	if err := plumbing.Of(p.fsys).Update(p.plan, markAgreed); err != nil {
		err = &commitError{err}
		for _, it := range p.items {
			if it.touched && it.act != push && (it.act == pull || it.treeWant != attrs{it.tree.Mode, it.tree.Mtime}) {
				if it.err == nil {
					it.err = err
				}
			} else if it.touched {
				it.treeWant, it.touched = attrs{it.tree.Mode, it.tree.Mtime}, false
			}
		}
		plumbing.Of(p.fsys).Inspect(markAgreed)
	}
	if notes := p.origin.Notes(); notes != nil { // no commit took them
		p.cfg.Store.SetNotes(notes)
	}
}

// plan lists the changes for those entries of the tree that are still as they were listed.
func (p *pass) plan(tree plumbing.Locked) plumbing.Plan {
	plan := plumbing.Plan{DirTimes: make(map[string]int64)}
	p.check(tree)
	for _, it := range slices.Backward(p.items) {
		if it.err == nil && it.leavesTree() {
			plan.Changes = append(plan.Changes, memvfs.Change{Op: memvfs.Delete, Path: p.inTree(it.path)})
		}
	}
	var links []memvfs.Change
	for _, it := range p.items {
		if it.err != nil || it.act == forget || it.act == conflict || it.act == push && it.tree == nil {
			continue
		}
		if it.act != pull {
			p.planAttrs(tree, it, &plan)
			continue
		}
		it.touched = true
		switch {
		case it.leader != nil:
			links = append(links, memvfs.Change{Op: memvfs.PutLink, Path: p.inTree(it.path), Target: p.inTree(it.leader.path)})
		case it.host != nil:
			plan.Changes = append(plan.Changes, put(p.inTree(it.path), it.treeWant, it.found.Content, it.found.Target))
		}
	}
	plan.Changes = append(plan.Changes, links...)
	return plan
}

// put is the change that makes an entry of the kind that its mode says.
func put(name string, a attrs, data memvfs.Content, target string) memvfs.Change {
	c := memvfs.Change{Op: memvfs.PutSymlink, Path: name, Meta: a.meta(), Content: data, Target: target}
	if a.mode.IsDir() {
		c.Op = memvfs.PutDir
	} else if a.mode.IsRegular() {
		c.Op = memvfs.PutFile
	}
	return c
}

func (a attrs) meta() memvfs.Meta { return memvfs.NewMeta(a.mode, time.Unix(0, a.mtime)) }

// check leaves to the next pass each pull that would undo a change made since the listing.
func (p *pass) check(tree plumbing.Locked) {
	for _, it := range slices.Backward(p.items) {
		if it.act != pull && it.leader == nil && !it.treeIsDir() && (it.tree == nil || it.tree.Links == 1) {
			continue // planAttrs looks for itself
		}
		name := p.inTree(it.path)
		now, listed := tree.Lookup(name), memvfs.Version{}
		if it.tree != nil {
			listed = versionOf(it.tree)
		}
		it.stale = versionOf(&now) != listed
		switch {
		case !it.does(pull):
		case len(name) > memvfs.MaxPathLen:
			it.err = syscall.ENAMETOOLONG
		case it.stale || it.treeIsDir() && slices.ContainsFunc(it.children, func(child *item) bool { return child.tree != nil && !child.does(pull) }):
			it.err = errRaced
		}
	}
	for _, it := range p.filter(func(it *item) bool { return it.act == pull && it.host != nil && it.parent != nil }) {
		switch parent := it.parent; {
		case parent.act == pull && parent.err != nil:
			it.err = errParent
		case parent.act != pull && parent.stale && tree.Lookup(p.inTree(parent.path)).Ino != parent.tree.Ino:
			it.err = errRaced
		}
	}
	for _, it := range p.filter(func(it *item) bool { return it.act == pull && it.leader != nil }) {
		if leader := it.leader; leader.err != nil || leader.stale {
			it.err = errRaced
		} else {
			it.sum, it.stamp, it.treeWant = leader.sum, leader.stamp, leader.treeWant
		}
	}
}

// planAttrs changes the attributes of an entry whose content stays, but for those that the tree
// has changed since the listing.
func (p *pass) planAttrs(tree plumbing.Locked, it *item, plan *plumbing.Plan) {
	listed := attrs{it.tree.Mode, it.tree.Mtime}
	entriesChange := slices.ContainsFunc(it.children, func(child *item) bool {
		return child.does(pull) && (child.tree == nil || child.host == nil || !child.host.Mode.IsRegular() || !child.tree.Mode.IsRegular() ||
			child.tree.Links > 1 || child.leader != nil)
	})
	if it.treeWant == listed && !entriesChange {
		return
	}
	name := p.inTree(it.path)
	now, want := tree.Lookup(name), it.treeWant
	it.stale = versionOf(&now) != versionOf(it.tree)
	if now.Ino != it.tree.Ino {
		it.treeWant = listed
		return
	}
	if now.Mode != listed.mode {
		want.mode = now.Mode
	}
	if now.Mtime != listed.mtime {
		want.mtime = now.Mtime
	}
	it.touched = true
	if it.treeIsDir() && want.mode == now.Mode {
		plan.DirTimes[name] = want.mtime
	} else {
		plan.Changes = append(plan.Changes, memvfs.Change{Op: memvfs.SetMeta, Path: name, Meta: want.meta()})
	}
}

// markAgreed records an item as agreed, if it is now in step.
func (p *pass) markAgreed(tree plumbing.Locked, it *item) {
	switch {
	case it.err != nil || it.act == conflict:
		return
	case it.act == forget || it.act == push && it.tree == nil || it.act == pull && it.host == nil:
		p.agreed.remove(it.path)
		return
	}
	n := it.tree
	if it.act == pull || it.touched && !it.stale {
		n = new(tree.Lookup(p.inTree(it.path)))
		it.treeWant = attrs{n.Mode, n.Mtime}
	}
	f := metadata{size: n.Size(), sum: it.sum, tree: it.treeWant, version: versionOf(n), host: it.stamp, ceiling: it.ceiling}
	if n.Mode.IsDir() {
		f.sum, f.host.ctime = 0, 0 // says nothing about a directory
	}
	p.agreed.put(it.path, f, n.Content)
}
