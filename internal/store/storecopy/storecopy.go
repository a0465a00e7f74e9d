// Package storecopy reads all the content of a tree, to check it or to put it in a new store. It is
// the work of forking, verifying and salvaging, for every kind of store.
package storecopy

import (
	"time"

	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Store is a sink.Store.
type Store interface {
	Load(*memvfs.Builder) error
	Info() schema.Info
	Write(*batch.Batch) error
	Close() error
}

// A stager is a sink.Stager.
type stager interface {
	Claim(memvfs.Content) (memvfs.Content, error)
}

// A snapshotKeeper is a store that has snapshots.
type snapshotKeeper interface {
	CreateSnapshot(name string, at time.Time, entries []memvfs.Entry) (schema.Snapshot, error)
}
