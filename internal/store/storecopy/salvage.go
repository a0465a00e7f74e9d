package storecopy

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Salvage copies what is readable into fresh, a new store, which it closes whatever the result.
func Salvage(ctx context.Context, store DamagedStore, fresh sink.Store) (*Report, error) {
	report, err := rescue(ctx, store, fresh)
	closeErr := fresh.Close()
	if err == nil {
		err = closeErr
	}
	if err != nil {
		return nil, err
	}
	return report, nil
}

// rescuer reads all that a survey found, and copies it if it has a store to copy to.
type rescuer struct {
	*schema.Survey
	*copier
	report Report
}

func rescue(ctx context.Context, store DamagedStore, fresh sink.Store) (*Report, error) {
	survey, err := store.Survey()
	if err != nil {
		return nil, err
	}
	r := rescuer{Survey: survey, report: Report{Entries: int64(len(survey.Entries) - len(survey.Roots)), Recovery: store.Info().Recovery}}
	for _, fault := range store.Faults() {
		r.report.Damage = append(r.report.Damage, schema.Damage{Problem: schema.Detail(fault)})
	}
	r.report.Damage = append(r.report.Damage, survey.Damage...)
	r.copier, err = newCopier(fresh)
	if err != nil {
		return nil, err
	}
	entries, err := r.tree(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.snapshots(ctx); err != nil {
		return nil, err
	}
	if fresh != nil {
		if err := r.finish(entries); err != nil {
			return nil, err
		}
	}
	r.report.Bytes = r.bytes
	return &r.report, nil
}

// sort copies the entries' content, and parts the entries that are whole from those that are not.
func (r *rescuer) sort(ctx context.Context, entries []memvfs.Entry, snapshot string) (whole, broken []memvfs.Entry, err error) {
	whole = entries[:0]
	for _, e := range entries {
		var damaged int64
		e.Content, damaged, err = r.content(ctx, e.Content)
		if err != nil {
			return nil, nil, err
		}
		damage := schema.Damage{Path: e.Path, Snapshot: snapshot}
		switch {
		case snapshot == "" && r.Incomplete[e.Ino]:
			damage.Problem = "part of its content is lost"
		case damaged > 0:
			damage.Problem = fmt.Sprintf("%d of its %d bytes are damaged", damaged, e.Size())
		default:
			whole = append(whole, e)
			continue
		}
		r.report.Damage, broken = append(r.report.Damage, damage), append(broken, e)
	}
	return whole, broken, nil
}

// tree returns what the copy is to hold in the end.
func (r *rescuer) tree(ctx context.Context) ([]memvfs.Entry, error) {
	entries, broken, err := r.sort(ctx, r.Entries, "")
	if err != nil {
		return nil, err
	}
	// Notes describe the tree as it was. With files gone they would pass the loss off as deletions.
	if len(r.report.Damage) > 0 {
		r.Notes = nil
	}
	for _, e := range broken {
		if e.Content.Allocated() > 0 {
			name := fmt.Sprintf("%d-%s", e.Ino, path.Base(e.Path))
			e.Path, e.Parent = schema.LostAndFound+"/"+name[:min(len(name), memvfs.MaxNameLen)], schema.NoParent
			entries = append(entries, e)
		}
	}
	return entries, nil
}

func (r *rescuer) finish(entries []memvfs.Entry) error {
	for key, value := range r.Notes {
		r.staged.SetNote(key, value)
	}
	entries, roots := r.houseOrphans(entries)
	return r.writeTree(entries, roots, r.LastIno)
}

// houseOrphans makes a directory for the entries that have none, under a name that is free.
func (r *rescuer) houseOrphans(entries []memvfs.Entry) ([]memvfs.Entry, []string) {
	if !slices.ContainsFunc(entries, func(e memvfs.Entry) bool { return e.Parent == schema.NoParent }) {
		return entries, r.Roots
	}
	now := time.Now().UnixNano()
	home := memvfs.Entry{Path: schema.LostAndFound, Parent: 1, Inode: memvfs.Inode{
		Ino: max(r.LastIno, 1) + 1, Mode: fs.ModeDir | 0o700, Links: 2, Mtime: now, Ctime: now,
	}}
	for n := 2; slices.ContainsFunc(entries, func(e memvfs.Entry) bool { return e.Path == home.Path }) || plumbing.AboveAny(home.Path, r.Roots); n++ {
		home.Path = fmt.Sprintf("%s.%d", schema.LostAndFound, n)
	}
	roots := r.Roots
	if !plumbing.WithinAny(home.Path, roots) {
		roots = append(slices.Clone(roots), home.Path)
	}
	for i := range entries {
		if entries[i].Parent == schema.NoParent {
			entries[i].Parent = home.Ino
		}
	}
	return append(entries, home), roots
}

// snapshots checks the snapshots, and copies them oldest first.
func (r *rescuer) snapshots(ctx context.Context) error {
	if r.store == nil && len(r.report.Damage) == 0 {
		whole, err := r.snapshotsAreWhole(ctx)
		if whole || err != nil {
			return err
		}
	}
	for i, snapshot := range r.Snapshots {
		if err := r.snapshot(ctx, i+1, snapshot); err != nil {
			return err
		}
	}
	return nil
}

// snapshotsAreWhole checks what the snapshots hold, without listing each of them.
func (r *rescuer) snapshotsAreWhole(ctx context.Context) (bool, error) {
	for _, snapshot := range r.Snapshots {
		pieces, err := snapshot.Pieces()
		if errors.Is(err, sink.ErrDamaged) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		for _, p := range pieces {
			p.Off = 0
			_, damaged, err := r.content(ctx, memvfs.Content(content.Rope{}.WithPiece(p)))
			if damaged > 0 || err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func (r *rescuer) snapshot(ctx context.Context, number int, snapshot schema.SurveyedSnapshot) error {
	name := snapshot.Name
	report := func(path, problem string) {
		r.report.Damage = append(r.report.Damage, schema.Damage{Path: path, Snapshot: snapshot.Name, Problem: problem})
	}
	entries, err := snapshot.Entries(func(path string, err error) {
		if path != "" {
			report(path, schema.Detail(err))
			return
		}
		name = schema.LostName(number, name)
		report("", "its files may be missing, or wholly or partly of another time: "+schema.Detail(err))
	})
	if errors.Is(err, sink.ErrDamaged) {
		report("", "it is lost: "+schema.Detail(err))
		return nil
	} else if err != nil {
		return err
	}
	entries, _, err = r.sort(ctx, entries, snapshot.Name)
	store, keeps := r.store.(schema.SnapshotStore)
	if err != nil || !keeps {
		return err
	}
	entries, roots := withinRoots(entries)
	for i := range entries {
		r.LastIno = max(r.LastIno, entries[i].Ino)
	}
	if err := r.writeTree(entries, roots, 0); err != nil {
		return err
	}
	_, err = store.CreateSnapshot(name, snapshot.Time)
	return err
}

// withinRoots takes from a snapshot's listing the directories that only lead to its roots.
func withinRoots(listing []memvfs.Entry) (entries []memvfs.Entry, roots []string) {
	entries = slices.DeleteFunc(listing, func(e memvfs.Entry) bool { return e.Links == 0 })
	for _, e := range entries {
		if len(roots) == 0 || !memvfs.Within(e.Path, roots[len(roots)-1]) {
			roots = append(roots, e.Path)
		}
	}
	return entries, roots
}
