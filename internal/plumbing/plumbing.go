// Package plumbing is the side of a tree that only the project's own packages use. It keeps those
// calls out of the API of package memvfs, which implements them.
package plumbing

import (
	"context"
	"io/fs"
	"time"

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
	// Put is WriteContent or, with atEnd, AppendContent, and returns the version that it made. Unless expect
	// is nil or the file's version, it fails with ErrChanged.
	Put(name string, c memvfs.Content, perm fs.FileMode, atEnd bool, expect *memvfs.Version) (memvfs.Version, error)
	// Exclusive makes every change wait until release is called, but those made through view.
	// Reads go on. It waits for another holder, unless ctx ends.
	Exclusive(ctx context.Context) (view *memvfs.FS, release func(), err error)
	// ExclusiveToOrigin is Exclusive for all views that have this view's origin.
	ExclusiveToOrigin() (release func())
	// SubscribeToOthers subscribes, with no bound on the queue, to the commits that lack this view's origin.
	SubscribeToOthers(handler func(memvfs.Commit)) (*memvfs.Subscription, error)
	// Defragment writes the files that small writes have cut into many pieces again, in whole blocks.
	// Only the sink hears of it, and no time moves. It leaves most of those that have changed since
	// quietSince for later, and reports whether there are any. It passes over files that might take the
	// store more than room bytes in all.
	Defragment(ctx context.Context, quietSince time.Time, room int64) (left bool)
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

	// Restricted reports whether a change through this view can be denied, by a guard or a seal.
	Restricted() bool
	// OpenEntry opens whatever has this name for reading, even a symlink, as O_PATH with O_NOFOLLOW does.
	OpenEntry(name string) (*memvfs.File, error)
	// LinkFile makes newname a hard link to the open file, which must still have a name.
	LinkFile(f *memvfs.File, newname string) error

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
