package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// restoreTries is how often a restore starts over because others changed what it was to replace.
const restoreTries = 5

// RestoreOptions configure [Mirror.Restore]. The zero value restores everything.
type RestoreOptions struct {
	Selection
	// DryRun only reports what would change.
	DryRun bool
}

// Restored is the result of [Mirror.Restore].
type Restored struct {
	// Differences lead from the tree as it was to the snapshot.
	Differences []Difference
	// Backup names the snapshot of the tree as it was. It is empty if nothing was changed.
	Backup string
}

// Restore makes the selected part of the tree as it is in a snapshot, in one commit that touches
// only what differs, and returns once that is durable. It first takes a snapshot of what it
// replaces. If others keep changing that meanwhile, it fails with [memvfs.ErrChanged]. If only
// the last flush fails, the tree is restored, and the result comes with the error.
func (m *Mirror) Restore(ctx context.Context, name string, opts *RestoreOptions) (result *Restored, err error) {
	if err := needName(name); err != nil {
		return nil, err
	}
	defer m.fsys.Pin()()
	opts = cmp.Or(opts, &RestoreOptions{})
	quiet := make(quietDirs)
	for try := range restoreTries {
		var c *comparison
		c, err = m.compare(ctx, "", name, &opts.Selection)
		if err != nil {
			return nil, err
		}
		switch try {
		case 0:
			quiet.note(c.old)
		case restoreTries - 1: // a writer may go from one directory to the next
			clear(quiet)
		}
		result, err = m.restore(ctx, c, quiet, opts.DryRun)
		if !errors.Is(err, memvfs.ErrChanged) {
			return result, err
		}
	}
	return nil, fmt.Errorf("nothing was restored, because a writer is busy with what would be replaced; stop it or exclude the path: %w", err)
}

// quietDirs holds the versions of the directories when a restore began. One that others have
// changed since does not get its old mtime back: their work in it would stop every try.
type quietDirs map[memvfs.Version]bool

func (q quietDirs) note(entries []memvfs.Entry) {
	for i := range entries {
		if e := &entries[i]; isDir(e) {
			q[versionOf(e)] = true
		}
	}
}

func versionOf(e *memvfs.Entry) memvfs.Version { return memvfs.Version{Ino: e.Ino, Ctime: e.Ctime} }

func (m *Mirror) restore(ctx context.Context, c *comparison, quiet quietDirs, dryRun bool) (_ *Restored, err error) {
	c.mends = true
	c.spareWhatIsNotCovered()
	c.selectWhatIsPossible()
	result := new(Restored)
	result.Differences, err = c.differences(ctx)
	if err != nil {
		return nil, err
	}
	set := c.changeSet(quiet)
	if dryRun || len(set.Changes) == 0 {
		return result, nil
	}
	backup, err := m.snapshotByTime(ctx, "before-restore-", c.old)
	if err != nil {
		return nil, err
	}
	if err := m.fsys.Apply(set); err != nil {
		// A directory that only leads to the changes has no version to expect. It was there when listed.
		if errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR) {
			err = fmt.Errorf("%w: %w", memvfs.ErrChanged, err)
		}
		return nil, errors.Join(err, m.DeleteSnapshot(context.WithoutCancel(ctx), backup.Name))
	}
	result.Backup = backup.Name
	if err := m.fsys.Flush(context.WithoutCancel(ctx)); err != nil {
		return result, fmt.Errorf("the restore is made, with what it replaced in snapshot %q, but is not durable yet: %w", backup.Name, err)
	}
	return result, nil
}

// spareWhatIsNotCovered leaves alone what lay outside the roots when the snapshot was taken.
func (c *comparison) spareWhatIsNotCovered() {
	if !leadsToRoots(c.pairs[0].new) {
		return
	}
	var root string // the last one of the snapshot's
	for i := range c.pairs {
		p := &c.pairs[i]
		switch {
		case root != "" && memvfs.Within(p.path(), root):
		case p.new != nil && !leadsToRoots(p.new):
			root = p.path()
		default:
			p.selected = false
		}
	}
}

// selectWhatIsPossible adds the directories that selected entries need, and spares those that
// hold what is not selected.
func (c *comparison) selectWhatIsPossible() {
	needed, kept := make(map[string]bool), make(map[string]bool)
	for i := range slices.Backward(c.pairs) {
		p := &c.pairs[i]
		name := p.path()
		switch {
		case needed[name] && !isDir(p.old):
			p.selected = true
		case kept[name] && !isDir(p.new):
			p.selected = false
		}
		if p.selected && p.old == nil {
			needed[path.Dir(name)] = true
		} else if !p.selected && p.old != nil && !isDir(p.new) {
			kept[path.Dir(name)] = true
		}
	}
}

// changeSet turns the old listing into the new one, if all that it replaces is still as listed.
func (c *comparison) changeSet(quiet quietDirs) memvfs.ChangeSet {
	r := restorer{
		set:    memvfs.ChangeSet{Expect: make(map[string]memvfs.Version), MustExist: true},
		first:  make(map[uint64]*pair),
		serves: make(map[uint64]bool),
		dirty:  make(map[string]bool),
	}
	// Children go first, so that a directory is empty by its turn, or keeps what was not selected.
	for i := range slices.Backward(c.pairs) {
		if p := &c.pairs[i]; p.selected && p.new == nil {
			r.add(p, memvfs.Change{Op: memvfs.Delete})
		}
	}
	r.mergeDeletes()
	for i := range c.pairs {
		if p := &c.pairs[i]; p.selected && p.new != nil {
			r.put(c, p)
		}
	}
	// Dating a directory first keeps the changes in it from moving its mtime.
	var dates []memvfs.Change
	for _, p := range c.pairs {
		if !p.selected || !isDir(p.old) || !isDir(p.new) {
			continue
		}
		if p.old.Mode != p.new.Mode || (r.dirty[p.new.Path] || p.old.Mtime != p.new.Mtime) && quiet[versionOf(p.old)] {
			dates = append(dates, memvfs.Change{Op: memvfs.SetMeta, Path: p.new.Path, Meta: p.new.Meta()})
			r.set.Expect[p.new.Path] = versionOf(p.old)
		}
	}
	r.set.Changes = append(dates, r.set.Changes...)
	return r.set
}

type restorer struct {
	set    memvfs.ChangeSet
	first  map[uint64]*pair // the first name of each inode of the snapshot that has several
	serves map[uint64]bool  // inodes of the tree with several names that stand for one of the snapshot's
	dirty  map[string]bool  // directories whose entries change
}

func sameMeta(a, b *memvfs.Entry) bool { return a.Mode == b.Mode && a.Mtime == b.Mtime }

func (r *restorer) add(p *pair, change memvfs.Change) {
	change.Path = p.path()
	r.set.Changes = append(r.set.Changes, change)
	r.dirty[path.Dir(change.Path)] = true
	if p.old != nil {
		r.set.Expect[change.Path] = versionOf(p.old)
	}
}

// mergeDeletes leaves one Delete, and so one record, for each subtree that goes.
func (r *restorer) mergeDeletes() {
	var tops []memvfs.Change
	for _, change := range slices.Backward(r.set.Changes) {
		if len(tops) == 0 || !memvfs.Within(change.Path, tops[len(tops)-1].Path) {
			tops = append(tops, change)
		}
	}
	r.set.Changes = tops
}

func (r *restorer) put(c *comparison, p *pair) {
	want := p.new
	if p.old == nil {
		// Beneath a new directory there is nothing to expect, and the old path may lead through a symlink.
		if parent, _ := c.find(path.Dir(want.Path)); isDir(c.pairs[parent].old) {
			r.set.Expect[want.Path] = memvfs.Version{}
		}
	}
	change := memvfs.Change{Meta: want.Meta(), Content: want.Content, Target: want.Target}
	switch first := r.first[want.Ino]; {
	case want.Mode.IsDir():
		if !isDir(p.old) {
			change.Op = memvfs.PutDir
		}
	case first != nil:
		if !first.same || !p.same || p.old.Ino != first.old.Ino {
			change.Op, change.Target = memvfs.PutLink, first.new.Path
		}
	case p.same && p.old.Links == 1 && !sameMeta(p.old, want):
		change.Op = memvfs.SetMeta
	case p.same && sameMeta(p.old, want) && !r.serves[p.old.Ino]:
		if p.old.Links > 1 {
			r.serves[p.old.Ino] = true
		}
	case want.Mode.IsRegular():
		change.Op, p.same = memvfs.PutFile, false
	default:
		change.Op, p.same = memvfs.PutSymlink, false
	}
	if want.Links > 1 && !want.Mode.IsDir() && r.first[want.Ino] == nil {
		r.first[want.Ino] = p
	}
	if change.Op != 0 {
		r.add(p, change)
	}
}
