//go:build js

package main

import (
	"context"
	"errors"
	"fmt"
	"syscall/js"
	"time"

	"github.com/vfsmirror/vfsmirror/mirror"
)

func init() {
	for name, do := range map[string]func(*mirror.Mirror, js.Value) (any, error){
		"createSnapshot": createSnapshot, "listSnapshots": listSnapshots, "deleteSnapshot": deleteSnapshot,
		"openSnapshot": openSnapshot, "closeSnapshot": closeSnapshot, "restoreSnapshot": restoreSnapshot, "diff": diff,
		"pruneSnapshots": pruneSnapshots,
	} {
		methods[name] = func(args js.Value) (any, error) {
			if current.mirror == nil {
				return nil, fmt.Errorf("a session with no store has no snapshots: %w", errors.ErrUnsupported)
			}
			return do(current.mirror, args)
		}
	}
}

func snapshotTo(s mirror.Snapshot) any {
	return object{"name": s.Name, "timeMs": s.Time.UnixMilli(), "entries": s.Entries, "bytes": s.Bytes, "ownBytes": s.OwnBytes}
}

func differenceTo(d mirror.Difference) any {
	o := object{"kind": string(d.Kind), "path": d.Path(), "contentChanged": d.ContentChanged}
	if d.Kind == mirror.Moved {
		o["from"] = d.Old.Path
	}
	return o
}

func selectionFrom(args js.Value) mirror.Selection {
	return mirror.Selection{Paths: stringsFrom(args.Get("paths")), Exclude: stringsFrom(args.Get("exclude"))}
}

func createSnapshot(m *mirror.Mirror, name js.Value) (any, error) {
	s, err := m.CreateSnapshot(context.Background(), name.String())
	return snapshotTo(s), err
}

func listSnapshots(m *mirror.Mirror, _ js.Value) (any, error) {
	list, err := m.Snapshots(context.Background())
	return arrayOf(list, snapshotTo), err
}

func deleteSnapshot(m *mirror.Mirror, name js.Value) (any, error) {
	return nil, m.DeleteSnapshot(context.Background(), name.String())
}

func pruneSnapshots(m *mirror.Mirror, args js.Value) (any, error) {
	deleted, err := mirror.PruneSnapshots(context.Background(), m, mirror.PruneOptions{
		KeepLast: int(intFrom(args.Get("keepLast"))), KeepWithin: time.Duration(intFrom(args.Get("keepWithinMs"))) * time.Millisecond, DryRun: args.Get("dryRun").Truthy(),
	})
	return arrayOf(deleted, snapshotTo), err
}

// openSnapshot returns the number of a tree.
func openSnapshot(m *mirror.Mirror, name js.Value) (any, error) {
	frozen, err := m.OpenSnapshot(context.Background(), name.String())
	if err != nil {
		return nil, err
	}
	return addTree(&tree{FS: frozen.FS, release: frozen.Close}), nil
}

func closeSnapshot(_ *mirror.Mirror, number js.Value) (any, error) {
	return nil, closeTree(number.Int())
}

func restoreSnapshot(m *mirror.Mirror, args js.Value) (any, error) {
	opts := &mirror.RestoreOptions{Selection: selectionFrom(args), DryRun: args.Get("dryRun").Truthy()}
	restored, err := m.Restore(context.Background(), args.Get("name").String(), opts)
	if err != nil {
		return nil, err
	}
	return object{"differences": arrayOf(restored.Differences, differenceTo), "backup": restored.Backup}, nil
}

func diff(m *mirror.Mirror, args js.Value) (any, error) {
	list, err := m.Diff(context.Background(), args.Get("from").String(), args.Get("to").String(), new(selectionFrom(args)))
	return arrayOf(list, differenceTo), err
}
