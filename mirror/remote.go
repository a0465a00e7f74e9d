package mirror

import (
	"context"
	"time"
)

// Replication has a session pushed behind its back. The zero value of each field is its default.
type Replication struct {
	// Name is what the session is to be called in [Options].Repo, or in the repository of its
	// template. It counts only for a store that has never been pushed.
	Name string
	// Interval is the least time from one push to the next. Default 500 ms.
	Interval time.Duration
	// OnFlush makes every flush and Sync wait for a push, for a machine whose disk may vanish.
	OnFlush bool

	// Lease is how long after each push others need force to resume the session. Default 30 s.
	Lease time.Duration
	// HoldLease renews the lease for as long as the session is open. Without it, a session that has
	// no changes lets its lease run out, and makes no requests.
	HoldLease bool
	// Owner names this holder to others. The default is the host's name and the store's path.
	Owner string
	// Address tells them where it serves the session.
	Address string
}

// A remote is the side of a session that lies in a repository. Only [Open] gives it one, so none of
// that code is linked on js.
type remote interface {
	Stored()                       // after each write to the store; it must not wait
	Flushed(context.Context) error // ends each flush, once the store has all of it
	Describe(*Info)
	Report(*Status)
	CatchUp(context.Context) error // pushes, if the session is replicated
	Finish() error                 // before the store is closed
	Close()                        // after
}

// stored follows each write to the store.
func (m *Mirror) stored() {
	m.upkeep.stored()
	if m.remote != nil {
		m.remote.Stored()
	}
}

// flushed ends each flush.
func (m *Mirror) flushed(ctx context.Context) error {
	if m.remote == nil {
		return nil
	}
	return m.remote.Flushed(ctx)
}

// storeChanged follows a change that went to the store directly, as a flush does one of the tree.
func (m *Mirror) storeChanged(ctx context.Context) error {
	if m.remote != nil {
		m.remote.Stored()
	}
	return m.flushed(ctx)
}
