package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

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
// replaces. Other changes wait from that snapshot until the commit, so none falls between them. If
// only the last flush fails, the tree is restored, and the result comes with the error.
func (m *Mirror) Restore(ctx context.Context, name string, opts *RestoreOptions) (*Restored, error) {
	if err := needName(name); err != nil {
		return nil, err
	}
	if _, err := m.snapshotStore(ctx); err != nil {
		return nil, err
	}
	opts = cmp.Or(opts, &RestoreOptions{})
	if opts.DryRun {
		return m.restore(ctx, m.fsys, name, opts)
	}
	if err := m.sink.FlushStore(ctx); err != nil { // so that writers do not wait for this backlog too
		return nil, err
	}
	view, release, err := plumbing.Of(m.fsys).Exclusive(ctx)
	if err != nil {
		return nil, err
	}
	result, err := func() (*Restored, error) {
		defer release()
		return m.restore(ctx, view, name, opts)
	}()
	if err != nil || result.Backup == "" {
		return result, err
	}
	if err := m.fsys.Flush(context.WithoutCancel(ctx)); err != nil {
		return result, fmt.Errorf("the restore is made, with what it replaced in snapshot %q, but is not durable yet: %w", result.Backup, err)
	}
	return result, nil
}

// restore compares, takes the backup, and makes the commit through view.
func (m *Mirror) restore(ctx context.Context, view *memvfs.FS, name string, opts *RestoreOptions) (*Restored, error) {
	defer m.fsys.Pin()()
	c, err := m.compare(ctx, "", name, &opts.Selection)
	if err != nil {
		return nil, err
	}
	c.mends = true
	c.spareWhatIsNotCovered()
	c.selectWhatIsPossible()
	differences, err := c.differences(ctx)
	if err != nil {
		return nil, err
	}
	changes := c.changes()
	if opts.DryRun || len(changes) == 0 {
		return &Restored{Differences: differences}, nil
	}
	backup, err := m.snapshotByTime(ctx, "before-restore-")
	if err != nil {
		return nil, err
	}
	if err := view.Apply(memvfs.ChangeSet{Changes: changes}); err != nil {
		return nil, errors.Join(err, m.DeleteSnapshot(context.WithoutCancel(ctx), backup.Name))
	}
	return &Restored{Differences: differences, Backup: backup.Name}, nil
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

// changes turn the old listing into the new one.
func (c *comparison) changes() []memvfs.Change {
	r := restorer{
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
			r.put(p)
		}
	}
	// Dating a directory first keeps the changes in it from moving its mtime.
	var dates []memvfs.Change
	for _, p := range c.pairs {
		if !p.selected || !isDir(p.old) || !isDir(p.new) {
			continue
		}
		if p.old.Mode != p.new.Mode || p.old.Mtime != p.new.Mtime || r.dirty[p.new.Path] {
			dates = append(dates, memvfs.Change{Op: memvfs.SetMeta, Path: p.new.Path, Meta: p.new.Meta()})
		}
	}
	return append(dates, r.changes...)
}

type restorer struct {
	changes []memvfs.Change
	first   map[uint64]*pair // the first name of each inode of the snapshot that has several
	serves  map[uint64]bool  // inodes of the tree with several names that stand for one of the snapshot's
	dirty   map[string]bool  // directories whose entries change
}

func sameMeta(a, b *memvfs.Entry) bool { return a.Mode == b.Mode && a.Mtime == b.Mtime }

func (r *restorer) add(p *pair, change memvfs.Change) {
	change.Path = p.path()
	r.changes = append(r.changes, change)
	r.dirty[path.Dir(change.Path)] = true
}

// mergeDeletes leaves one Delete, and so one record, for each subtree that goes.
func (r *restorer) mergeDeletes() {
	var tops []memvfs.Change
	for _, change := range slices.Backward(r.changes) {
		if len(tops) == 0 || !memvfs.Within(change.Path, tops[len(tops)-1].Path) {
			tops = append(tops, change)
		}
	}
	r.changes = tops
}

func (r *restorer) put(p *pair) {
	want := p.new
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
