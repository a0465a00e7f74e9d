package live

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// Restored is a [mirror.Restored] without the content.
type Restored struct {
	Differences []Difference
	Backup      string
}

// A Difference is a [mirror.Difference] without the content.
type Difference struct {
	Kind           mirror.DiffKind
	Path, From     string      // From is set for a move
	Mode, OldMode  fs.FileMode // equal for an entry that is on one side only
	ContentChanged bool
}

func summarize(differences []mirror.Difference) []Difference {
	list := make([]Difference, len(differences))
	for i, d := range differences {
		list[i] = Difference{Kind: d.Kind, Path: d.Path(), Mode: d.New.Mode, OldMode: d.Old.Mode, ContentChanged: d.ContentChanged}
		switch d.Kind {
		case mirror.Added:
			list[i].OldMode = d.New.Mode
		case mirror.Removed:
			list[i].Mode = d.Old.Mode
		case mirror.Moved:
			list[i].From = d.Old.Path
		}
	}
	return list
}

func (l *local) CreateSnapshot(ctx context.Context, name string) (mirror.Snapshot, error) {
	if err := l.writable(); err != nil {
		return mirror.Snapshot{}, err
	}
	snapshot, err := l.m.CreateSnapshot(ctx, name)
	if err != nil {
		return snapshot, err
	}
	return snapshot, l.passBarrier(ctx)
}

// DeleteSnapshot does not flush: it may be what makes room for a flush.
func (l *local) DeleteSnapshot(ctx context.Context, name string) error {
	if err := l.mayChange("/"); err != nil {
		return err
	}
	if err := l.m.DeleteSnapshot(ctx, name); err != nil {
		return err
	}
	return l.passBarrier(ctx)
}

func (l *local) Snapshots(ctx context.Context) ([]mirror.Snapshot, error) { return l.m.Snapshots(ctx) }

func (l *local) Restore(ctx context.Context, name string, opts *mirror.RestoreOptions) (*Restored, error) {
	o := *cmp.Or(opts, &mirror.RestoreOptions{})
	if len(o.Paths) == 0 && l.workspace() != "" {
		o.Paths = []string{l.workspace()}
	}
	if !o.DryRun {
		if err := l.mayRestore(o.Paths); err != nil {
			return nil, err
		}
	}
	restored, err := l.m.Restore(ctx, name, &o)
	if err != nil && restored != nil && l.opts.Conceal != nil { // which would hide the name of the backup
		return nil, fmt.Errorf("restored, with what it replaced in the snapshot %q, but that is not durable: %w", restored.Backup, l.conceal(err))
	}
	if err != nil {
		return nil, err
	}
	if !o.DryRun {
		l.refresh(ctx)
		if err := l.passBarrier(ctx); err != nil {
			return nil, fmt.Errorf("restored, with what it replaced in the snapshot %q, but %w", restored.Backup, err)
		}
	}
	return &Restored{summarize(restored.Differences), restored.Backup}, nil
}

func (l *local) mayRestore(paths []string) error {
	for _, name := range paths {
		if err := l.mayChange(name); err != nil {
			return err
		}
	}
	return l.writable()
}

func (l *local) Diff(ctx context.Context, from, to string, selection *mirror.Selection) ([]Difference, error) {
	differences, err := l.m.Diff(ctx, from, to, selection)
	return summarize(differences), err
}

func (l *local) WritePatch(ctx context.Context, w io.Writer, from, to string, selection *mirror.Selection) error {
	lease := transfer.NewLease(l.opts.StallLimit, l.m.FS().Pin())
	defer lease.End()
	differences, err := l.m.Diff(ctx, from, to, selection)
	if err != nil {
		return err
	}
	return mirror.WritePatch(ctx, output(func(data []byte) error {
		_ = lease.Renew() // content that is still in the tree or a snapshot stays readable after it lapses
		_, err := w.Write(data)
		return err
	}), differences)
}
