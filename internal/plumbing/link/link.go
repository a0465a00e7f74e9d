// Package link lets package plumbing reach into memvfs, which cannot import it.
package link

// Internals returns the hidden side of a *memvfs.FS, which is a plumbing.Tree. Package memvfs sets it.
var Internals func(fsys any) any

// Directories, records and listings hold whole paths. So that their memory stays in proportion to the
// number of entries, all paths of a tree together may take only so much.
const (
	PathBytesPerEntry = 512
	SparePathBytes    = 64 << 20
)

// BuilderInternals is Internals for a *memvfs.Builder, and returns a plumbing.Builder.
var BuilderInternals func(b any) any
