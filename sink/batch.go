package sink

import (
	"cmp"
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Batch is the net effect of consecutive commits, keyed by inode so that a rename is one entry
// and repeated writes are one state.
type Batch struct {
	// Seq is the last commit that the batch includes.
	Seq uint64
	// Inodes holds the latest state of each inode that changed.
	Inodes map[uint64]*Inode
	// Entries maps each name that changed to its inode number, or to 0 if it is gone.
	Entries map[Name]uint64
	// Notes are values that are kept beside the tree and change with it. Nil deletes one.
	Notes map[string][]byte
	// Roots, if not nil, replaces the store's roots. It maps each path to its inode number.
	Roots map[string]uint64
	// Staged is content that a later batch will use. A store that keeps content in memory gets none.
	Staged []memvfs.Content
	// Bytes estimates the memory that the batch holds on to.
	Bytes int64
}

// ChangesTree reports whether the batch holds more than staged content.
func (b *Batch) ChangesTree() bool {
	return len(b.Inodes) > 0 || len(b.Entries) > 0 || len(b.Notes) > 0 || b.Roots != nil
}

// A Name is an entry of a directory.
type Name struct {
	Parent uint64
	Name   string
}

// An Inode is an inode's latest state. Links is 0 if it is gone; other counts may be stale.
type Inode struct {
	memvfs.Inode
	// Writes are the ranges that were written or cut off, as they came. They may overlap.
	Writes []memvfs.Range
	// Written is about how many bytes of the content they cover.
	Written int64
}

// Changed returns the ranges that were written or cut off, in order and apart.
func (n *Inode) Changed() []memvfs.Range {
	if len(n.Writes) < 2 {
		return n.Writes
	}
	sorted := slices.SortedFunc(slices.Values(n.Writes), func(a, b memvfs.Range) int { return cmp.Compare(a.Off, b.Off) })
	merged := sorted[:1]
	for _, r := range sorted[1:] {
		last := &merged[len(merged)-1]
		if r.Off > last.End() {
			merged = append(merged, r)
		} else {
			last.Len = max(last.End(), r.End()) - last.Off
		}
	}
	return merged
}
