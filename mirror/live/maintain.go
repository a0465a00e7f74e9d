package live

import (
	"context"
	"net/http"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// Verify needs full access, since flushes wait for it.
func (l *local) Verify(ctx context.Context) (*mirror.Report, error) {
	if err := l.mayChange("/"); err != nil {
		return nil, err
	}
	return l.m.Verify(ctx)
}

func (l *local) Compact(ctx context.Context) (before, after int64, _ error) {
	if err := l.mayChange("/"); err != nil {
		return 0, 0, err
	}
	return l.m.Compact(ctx)
}

func (q *request) verify() error {
	report, err := q.session.Verify(q.ctx)
	if report == nil {
		return err
	}
	result := protocol.Report{Entries: report.Entries, Bytes: report.Bytes, Recovery: report.Recovery, Damage: []protocol.Damage{}, Error: protocol.NewError(q.explain(err))}
	for _, d := range report.Damage {
		problem := q.explain(protocol.Errorf(mirror.ErrDamaged, "%s", d.Problem)).Error()
		result.Damage = append(result.Damage, protocol.Damage{Path: d.Path, PathBase64: protocol.Exact(d.Path), Problem: problem, Snapshot: d.Snapshot})
	}
	return q.reply(result)
}

func (q *request) compact() error {
	before, after, err := q.session.Compact(q.ctx)
	if err != nil {
		return err
	}
	return q.reply(protocol.Compacted{OldStoreBytes: before, StoreBytes: after})
}

// Verify implements [Session].
func (c *Client) Verify(ctx context.Context) (*mirror.Report, error) {
	var result protocol.Report
	if err := c.ask(ctx, call{method: http.MethodPost, route: "verify"}, &result); err != nil {
		return nil, err
	}
	report := &mirror.Report{Entries: result.Entries, Bytes: result.Bytes, Recovery: result.Recovery}
	for _, d := range result.Damage {
		report.Damage = append(report.Damage, mirror.Damage{Path: protocol.Text(d.Path, d.PathBase64), Problem: d.Problem, Snapshot: d.Snapshot})
	}
	if result.Error != nil {
		return report, result.Error
	}
	return report, nil
}

// Compact implements [Session].
func (c *Client) Compact(ctx context.Context) (before, after int64, _ error) {
	var result protocol.Compacted
	err := c.ask(ctx, call{method: http.MethodPost, route: "compact"}, &result)
	return result.OldStoreBytes, result.StoreBytes, err
}
