package plumbing

import (
	"github.com/vfsmirror/vfsmirror/internal/plumbing/link"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// functions are those that need no tree.
type functions interface {
	NewFrozen(entries []memvfs.Entry, release func()) (*memvfs.Frozen, error)
	OpenWriter(f *memvfs.File, flag int) (*memvfs.File, error)
	Mark(s *memvfs.Subscription, origin any)
}

var hidden = link.Internals((*memvfs.FS)(nil)).(functions)

// NewFrozen returns a read-only tree of entries, which are as List("/", -1) gives them. Its Close
// calls release, and so does a failure.
func NewFrozen(entries []memvfs.Entry, release func()) (*memvfs.Frozen, error) {
	return hidden.NewFrozen(entries, release)
}

// OpenWriter returns a new handle for changing f's inode, whether or not it still has a name. It is
// write-only, and appends if flag has O_APPEND. A guard must allow one of the inode's names.
func OpenWriter(f *memvfs.File, flag int) (*memvfs.File, error) { return hidden.OpenWriter(f, flag) }

// Mark queues a commit with no records and this origin. When the handler gets it, it has had all
// that was committed before the call. An overflow drops it like any other.
func Mark(s *memvfs.Subscription, origin any) { hidden.Mark(s, origin) }
