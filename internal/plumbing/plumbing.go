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
	// Back makes source the store of the content of a tree that is being built.
	Back(source content.Source) *content.Keeper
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
}
