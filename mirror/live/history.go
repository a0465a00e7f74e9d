package live

import (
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
	return l.m.CreateSnapshot(ctx, name)
}

// DeleteSnapshot does not flush: it may be what makes room for a flush.
func (l *local) DeleteSnapshot(ctx context.Context, name string) error {
	if err := l.writable(); err != nil {
		return err
	}
	return l.m.DeleteSnapshot(ctx, name)
}

func (l *local) Snapshots(ctx context.Context) ([]mirror.Snapshot, error) { return l.m.Snapshots(ctx) }

func (l *local) Restore(ctx context.Context, name string, opts *mirror.RestoreOptions) (*Restored, error) {
	if err := l.writable(); err != nil && (opts == nil || !opts.DryRun) {
		return nil, err
	}
	restored, err := l.m.Restore(ctx, name, opts)
	if err != nil {
		return nil, err
	}
	l.refresh(ctx)
	return &Restored{summarize(restored.Differences), restored.Backup}, nil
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

// answerHistory is answer for the calls about snapshots, and for those that nobody knows.
func (c *served) answerHistory() (err error) {
	var m message
	switch c.Call {
	case "snapshot":
		m.Snapshots = make([]mirror.Snapshot, 1)
		m.Snapshots[0], err = c.local.CreateSnapshot(c.ctx, c.Name)
	case "delete-snapshot":
		err = c.local.DeleteSnapshot(c.ctx, c.Name)
	case "snapshots":
		m.Snapshots, err = c.local.Snapshots(c.ctx)
	case "restore":
		m.Restored, err = c.local.Restore(c.ctx, c.Name, c.Restore)
	case "diff":
		m.Differences, err = c.local.Diff(c.ctx, c.Name, c.To, c.Selection)
	case "patch":
		w := output(func(data []byte) error { return c.send(message{Data: data}) })
		return c.local.WritePatch(c.ctx, w, c.Name, c.To, c.Selection)
	default:
		return fmt.Errorf("%s: %w", c.Call, ErrNoHandler)
	}
	if err != nil {
		return err
	}
	return c.queue(m)
}

// CreateSnapshot implements [Session].
func (c *Client) CreateSnapshot(ctx context.Context, name string) (mirror.Snapshot, error) {
	switch m, err := c.ask(ctx, request{Call: "snapshot", Name: name}); {
	case err != nil:
		return mirror.Snapshot{}, err
	case len(m.Snapshots) != 1:
		return mirror.Snapshot{}, errProtocol
	default:
		return m.Snapshots[0], nil
	}
}

// DeleteSnapshot implements [Session].
func (c *Client) DeleteSnapshot(ctx context.Context, name string) error {
	_, err := c.ask(ctx, request{Call: "delete-snapshot", Name: name})
	return err
}

// Snapshots implements [Session].
func (c *Client) Snapshots(ctx context.Context) ([]mirror.Snapshot, error) {
	m, err := c.ask(ctx, request{Call: "snapshots"})
	return m.Snapshots, err
}

// Restore implements [Session].
func (c *Client) Restore(ctx context.Context, name string, opts *mirror.RestoreOptions) (*Restored, error) {
	m, err := c.ask(ctx, request{Call: "restore", Name: name, Restore: opts})
	if err == nil && m.Restored == nil {
		err = errProtocol
	}
	return m.Restored, err
}

// Diff implements [Session].
func (c *Client) Diff(ctx context.Context, from, to string, selection *mirror.Selection) ([]Difference, error) {
	m, err := c.ask(ctx, request{Call: "diff", Name: from, To: to, Selection: selection})
	return m.Differences, err
}

// WritePatch implements [Session].
func (c *Client) WritePatch(ctx context.Context, w io.Writer, from, to string, selection *mirror.Selection) error {
	k, err := c.start(ctx, request{Call: "patch", Name: from, To: to, Selection: selection})
	if err != nil {
		return err
	}
	defer k.close()
	for {
		var m message
		if err := k.receive(&m); err != nil || m.Done {
			return err
		}
		if _, err := w.Write(m.Data); err != nil {
			return err
		}
	}
}
