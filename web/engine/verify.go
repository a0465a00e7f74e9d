//go:build js && full

package main

import (
	"context"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
)

func init() {
	methods["verify"] = verify
	methods["salvage"] = salvage
}

// reportTo makes damage a result and not an error.
func reportTo(r *storecopy.Report, err error) (any, error) {
	if r == nil {
		return nil, err
	}
	damage := arrayOf(r.Damage, func(d schema.Damage) any {
		return object{"path": d.Path, "problem": d.Problem, "snapshot": d.Snapshot}
	})
	return object{"entries": r.Entries, "bytes": r.Bytes, "damage": damage, "recovery": r.Recovery}, nil
}

func verify(js.Value) (any, error) {
	damaged, err := logstore.OpenDamaged(hostFile(0), hostFile(1))
	if err != nil {
		return nil, err
	}
	return reportTo(storecopy.Verify(context.Background(), damaged))
}

func salvage(js.Value) (any, error) {
	damaged, err := logstore.OpenDamaged(hostFile(0), hostFile(1))
	if err != nil {
		return nil, err
	}
	fresh, err := logstore.Open(hostFile(2), hostFile(3), nil)
	if err != nil {
		return nil, err
	}
	return reportTo(storecopy.Salvage(context.Background(), damaged, fresh))
}
