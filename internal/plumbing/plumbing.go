// Package plumbing is the side of a tree that only the project's own packages use. It keeps those
// calls out of the API of package memvfs, which implements them.
package plumbing

import (
	"context"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/link"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Of returns the hidden side of a tree, or of a view with its guard and origin.
func Of(fsys *memvfs.FS) Tree { return link.Internals(fsys).(Tree) }

// A Tree is what a *memvfs.FS can do beyond its public methods.
type Tree interface {
	// Keeper owns the tree's stored content. It is nil if all content is in memory.
	Keeper() *content.Keeper
	// Sink receives the tree's commits. It may be nil.
	Sink() memvfs.VfsMutationSink
	// ListPinned is List with a pin that keeps the content of that moment, and nothing that others
	// look up later.
	ListPinned(name string, depth int) (entries []memvfs.Entry, unpin func(), err error)
	// Exclusive makes every change wait until release is called, but those made through view.
	// Reads go on. It waits for another holder, unless ctx ends.
	Exclusive(ctx context.Context) (view *memvfs.FS, release func(), err error)
	// ExclusiveToOrigin is Exclusive for all views that have this view's origin.
	ExclusiveToOrigin() (release func())
	// SubscribeToOthers subscribes, with no bound on the queue, to the commits that lack this view's origin.
	SubscribeToOthers(handler func(memvfs.Commit)) (*memvfs.Subscription, error)
	// WithFallbackAlias is WithAlias for an alias that hides nothing: it applies only to absolute
	// paths, and only while the tree has no entry of that name.
	WithFallbackAlias(name, target string) *memvfs.FS

	// Track is Subscribe for a path that is resolved again whenever it may lead elsewhere. The
	// handler is told root, the resolved path, which is empty while there is none, as in a loop.
	//
	// The stream comes in segments. Each starts with a commit with Time 0, which lists what is at
	// root, and goes on from there with no gap. A new segment starts when root changes, and in place
	// of an overflow notice, with Overflow set. Without Existing, the listing stops at root's own
	// entry, unless root changed.
	Track(handler func(root string, c memvfs.Commit), opts memvfs.SubscribeOptions) (*memvfs.Subscription, error)

	// Inspect calls look while nothing changes.
	Inspect(look func(Locked))
	// Update applies what decide returns, and if that succeeds calls then, all in one commit. Unlike
	// Apply it never waits for the sink, so a store may call it. Content must be in memory or in the
	// tree's own store.
	Update(decide func(Locked) Plan, then func(Locked)) error
	// Backlog subscribes to the clean absolute path dir with no handler. The commits wait for
	// Locked.Take, so that they and the state that they led to can be seen at the same moment.
	Backlog(dir string) *memvfs.Subscription
}

// Locked is the tree at one moment, for code that keeps something else in step with it. It is valid
// only during the call that it is passed to, which must not wait or call the tree. Its paths are
// clean and absolute, and no symlink in them is followed.
type Locked = link.Locked[memvfs.Inode, memvfs.Entry, memvfs.Commit, memvfs.Subscription]

// A Plan is what [Tree.Update] applies.
type Plan = link.Plan[memvfs.Change]

// NewFrozen returns a read-only tree of entries, which are as List("/", -1) gives them. Its Close
// calls release, and so does a failure.
func NewFrozen(entries []memvfs.Entry, release func()) (*memvfs.Frozen, error) {
	return link.NewFrozen.(func([]memvfs.Entry, func()) (*memvfs.Frozen, error))(entries, release)
}

// OfBuilder returns the hidden side of a builder.
func OfBuilder(b *memvfs.Builder) Builder { return link.BuilderInternals(b).(Builder) }

// A Builder is what a *memvfs.Builder can do beyond its public methods.
type Builder interface {
	// Back makes source the store of the tree's content. The tree also shares the content of base,
	// if that is not nil.
	Back(source content.Source, base *content.Keeper) *content.Keeper
	// CheckNames has check allow or refuse each new name from now on, for a store that cannot keep
	// them all. It runs under the tree's lock.
	CheckNames(check func(name string) error)
	// Check follows the grafts. It fails if an inode lies under none of them.
	Check() error
	// Template ends the building, and returns the tree in the form that Inherit takes.
	Template() any
	// Inherit starts the tree as a template, at a cost that does not depend on its size. Then Add
	// replaces an inode of the template and Drop forgets one. After all of those, Detach takes
	// away names of the template, and after all of these Attach adds names. The roots are grafted as usual.
	Inherit(template any)
	Drop(ino uint64)
	Detach(parent uint64, name string)
}
