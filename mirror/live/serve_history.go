package live

import (
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func (q *request) snapshots() error {
	list, err := q.session.Snapshots(q.ctx)
	if err != nil {
		return err
	}
	result := protocol.Snapshots{Snapshots: make([]protocol.Snapshot, len(list))}
	for i, s := range list {
		result.Snapshots[i] = protocol.NewSnapshot(s)
	}
	return q.reply(result)
}

func (q *request) createSnapshot() error {
	var body protocol.SnapshotName
	if err := q.decode(&body); err != nil {
		return err
	}
	snapshot, err := q.session.CreateSnapshot(q.ctx, protocol.Text(body.Name, body.NameBase64))
	if err != nil {
		return err
	}
	return q.reply(protocol.NewSnapshot(snapshot))
}

func (q *request) deleteSnapshot() error { return q.session.DeleteSnapshot(q.ctx, q.operand) }

func (q *request) selection() *mirror.Selection {
	return &mirror.Selection{Paths: q.query["path"], Exclude: q.query["exclude"]}
}

func (q *request) restore() error {
	if _, err := q.readAll(0); err != nil { // paths that were put there by mistake would restore everything
		return protocol.Invalid("a restore takes its options in the query, and no body")
	}
	restored, err := q.session.Restore(q.ctx, q.operand, &mirror.RestoreOptions{Selection: *q.selection(), DryRun: q.flag("dry_run")})
	if err != nil {
		return err
	}
	return q.reply(encodeDifferences(restored.Differences, restored.Backup))
}

func (q *request) diff() error {
	differences, err := q.session.Diff(q.ctx, q.query.Get("from"), q.query.Get("to"), q.selection())
	if err != nil {
		return err
	}
	return q.reply(encodeDifferences(differences, ""))
}

func (q *request) patch() error {
	q.willSend(protocol.Bytes)
	return q.session.WritePatch(q.ctx, q, q.query.Get("from"), q.query.Get("to"), q.selection())
}
