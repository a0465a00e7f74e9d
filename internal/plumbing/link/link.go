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

// Locked is plumbing.Locked, over the types of memvfs.
type Locked[Inode, Entry, Commit, Subscription any] interface {
	// Lookup returns the inode at name, whose Ino is 0 if there is none.
	Lookup(name string) Inode
	// List is FS.List, and empty if there is nothing at name.
	List(name string, depth int) []Entry
	// Take empties a backlog. If it overflowed, the result is one commit that says so.
	Take(backlog *Subscription) []Commit
}

// Plan is plumbing.Plan.
type Plan[Change any] struct {
	Changes []Change // by absolute paths
	// DirTimes are mtimes for directories. Where the changes add or remove an entry, that record
	// carries the time, so watchers hear of the entry alone.
	DirTimes map[string]int64
}

// A Folder is a sink that keeps inodes and entries, not paths. When a directory moves, the tree
// spares it the records of all that is carried along.
type Folder interface{ FoldsByInode() }
