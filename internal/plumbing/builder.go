package plumbing

import (
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/link"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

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
