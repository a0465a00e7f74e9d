package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/schema"
	"github.com/vfsmirror/vfsmirror/internal/storeerr"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// salvageMemory bounds both the cache and the dirty set of a store that is being salvaged into.
const salvageMemory = 64 << 20

// Damage is one thing that is wrong with a store.
type Damage = schema.Damage

// A Report is the result of verifying or salvaging a store.
type Report struct {
	Entries  int64    // found, the roots aside
	Bytes    int64    // of content that passed its checksum
	Damage   []Damage // what is wrong, or was lost
	Recovery string   // as in [Info]
}

// A Wreck is a store that is open for reading whatever its state, such as from
// boltstore.OpenDamaged.
type Wreck interface {
	Survey() (*schema.Survey, error)
	Faults() []error
	Info() Info
}

// VerifyStore is [Verify] for any store.
func VerifyStore(ctx context.Context, store Wreck) (*Report, error) {
	r, err := newRescue(store)
	if err != nil {
		return nil, err
	}
	if err := r.run(ctx, nil); err != nil {
		return nil, err
	}
	if n := len(r.report.Damage); n > 0 {
		first := r.report.Damage[0]
		if first.Path != "" {
			first.Problem = fmt.Sprintf("%q: %s", first.Path, first.Problem)
		}
		if n > 1 {
			first.Problem += fmt.Sprintf(" (and %d more)", n-1)
		}
		return &r.report, storeerr.Damaged("%s", first.Problem)
	}
	return &r.report, nil
}

// SalvageStore is [Salvage] for any stores. It closes fresh, which must be new, if it succeeds.
//
// No path gets wrong bytes: a file with a damaged part goes under /lost+found, with zeros there.
func SalvageStore(ctx context.Context, store Wreck, fresh sink.Store, opts *Options) (*Report, error) {
	r, err := newRescue(store)
	if err != nil {
		return nil, err
	}
	roots := r.Roots
	if len(roots) == 0 {
		roots = []string{"/"}
	}
	m, err := OpenStore(ctx, fresh, &Options{
		Roots: append(slices.Clone(roots), r.extraRoot(ctx, roots)...), Logger: cmp.Or(opts, &Options{}).Logger,
		MaxBytes: math.MaxInt64, MaxEntries: math.MaxInt64, MaxDirtyBytes: salvageMemory, Cache: memvfs.NewCache(salvageMemory),
	})
	if err != nil {
		return nil, err
	}
	unpin := m.fsys.Pin()
	if err = r.run(ctx, m.Stage); err == nil {
		err = m.fsys.Apply(memvfs.ChangeSet{Changes: r.changes})
	}
	unpin()
	// Notes describe the tree as it was. With files gone they would pass the loss off as deletions.
	if len(r.report.Damage) == 0 {
		m.SetNotes(r.Notes)
	}
	if err = cmp.Or(err, m.Close()); err != nil {
		return nil, err
	}
	return &r.report, nil
}

// rescue reads all the content that a survey found.
type rescue struct {
	*schema.Survey
	report  Report
	changes []memvfs.Change
	buf     []byte
}

func newRescue(store Wreck) (*rescue, error) {
	survey, err := store.Survey()
	if err != nil {
		return nil, err
	}
	r := &rescue{Survey: survey, buf: make([]byte, memvfs.BlockSize)}
	r.report.Recovery = store.Info().Recovery
	for _, fault := range store.Faults() {
		r.report.Damage = append(r.report.Damage, Damage{Problem: storeerr.Detail(fault)})
	}
	r.report.Damage = append(r.report.Damage, survey.Damage...)
	return r, nil
}

// extraRoot returns /lost+found if it is needed and no root covers it.
func (r *rescue) extraRoot(ctx context.Context, roots []string) []string {
	if slices.Contains(roots, "/") {
		return nil
	}
	trial := rescue{Survey: r.Survey, buf: r.buf}
	if trial.run(ctx, nil) == nil && len(trial.report.Damage)+len(r.Damage) == 0 {
		return nil
	}
	return []string{schema.LostAndFound}
}

type stageFunc func(memvfs.Content) (memvfs.Content, error)

// run checks each file once. With stage, it also prepares the changes that copy the tree.
func (r *rescue) run(ctx context.Context, stage stageFunc) error {
	type file struct{ path, problem string }
	seen := make(map[uint64]file)
	for _, e := range r.Entries {
		if !slices.Contains(r.Roots, e.Path) {
			r.report.Entries++
		}
		change := memvfs.Change{Path: e.Path, Meta: e.Meta(), Target: e.Target}
		first, linked := seen[e.Ino]
		switch {
		case linked:
			change.Op, change.Target = memvfs.PutLink, first.path
		case e.Mode.IsDir():
			change.Op = memvfs.PutDir
		case e.Mode&fs.ModeSymlink != 0:
			change.Op = memvfs.PutSymlink
		default:
			var err error
			change.Op = memvfs.PutFile
			if change.Content, first.problem, err = r.read(ctx, &e.Inode, stage); err != nil {
				return err
			}
		}
		if first.problem != "" {
			if !strings.HasPrefix(e.Path, schema.LostAndFound+"/") {
				change.Path = path.Join(schema.LostAndFound, e.Path)
			}
			r.report.Damage = append(r.report.Damage, Damage{Path: e.Path, Problem: first.problem})
			if change.Op == memvfs.PutFile && change.Content.Allocated() == 0 || linked && first.path == "" {
				change.Path = "" // nothing of it is left
			}
		}
		if !linked && !e.Mode.IsDir() {
			seen[e.Ino] = file{change.Path, first.problem}
		}
		if stage != nil && change.Path != "" {
			r.changes = append(r.changes, change)
		}
	}
	return nil
}

// read returns a file's content with holes for what is damaged, and says what that is.
func (r *rescue) read(ctx context.Context, n *memvfs.Inode, stage stageFunc) (whole memvfs.Content, problem string, err error) {
	var lost int64
	for p := range n.Content.Pieces(0, n.Content.Size()) {
		data := r.buf[:p.Len]
		switch _, err := n.Content.ReadAt(data, p.Off); {
		case errors.Is(err, ErrDamaged):
			lost += int64(p.Len)
			continue
		case cmp.Or(err, ctx.Err()) != nil:
			return whole, "", cmp.Or(err, ctx.Err())
		}
		if r.report.Bytes += int64(p.Len); stage != nil {
			part, err := stage(memvfs.NewContent(data))
			if err != nil {
				return whole, "", err
			}
			whole = whole.Splice(p.Off, part)
		}
	}
	switch {
	case r.Incomplete[n.Ino]:
		problem = "part of its content is lost"
	case lost > 0:
		problem = fmt.Sprintf("%d of its %d bytes are damaged", lost, n.Content.Size())
	}
	return whole.Resize(n.Content.Size()), problem, nil
}
