// Package batch folds mutation records into the net change that a store has to write.
package batch

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// What the bookkeeping for one row and one range is counted as, in Bytes.
const (
	rowBytes   = 128
	rangeBytes = 16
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
	// Staged is content that a later batch will use. Storing it early lets it leave memory.
	Staged []memvfs.Content
	// Bytes estimates the memory that the batch holds on to.
	Bytes int64

	freed  int64     // about how many bytes of earlier batches its removals drop
	recent [2]*Inode // the last two that were set, such as a file and its directory
	spare  []Inode   // allocated together
}

// A Name is an entry of a directory.
type Name struct {
	Parent uint64
	Name   string
}

// An Inode is an inode's latest state. Links is 0 if it is gone; other counts may be stale.
type Inode struct {
	memvfs.Inode
	changed []memvfs.Range
	first   [1]memvfs.Range // room for changed, which seldom needs more
	written int64
}

// New returns an empty batch.
func New() *Batch {
	return &Batch{Inodes: make(map[uint64]*Inode), Entries: make(map[Name]uint64)}
}

// ChangesTree reports whether the batch holds more than staged content.
func (b *Batch) ChangesTree() bool {
	return len(b.Inodes) > 0 || len(b.Entries) > 0 || len(b.Notes) > 0 || b.Roots != nil
}

func nameOf(e *memvfs.Entry) Name {
	return Name{Parent: e.Parent, Name: e.Path[strings.LastIndexByte(e.Path, '/')+1:]}
}

// SetRoots names the store's roots, and adds entries, which must include each root, whole.
func (b *Batch) SetRoots(roots []string, entries []memvfs.Entry) {
	b.Roots = make(map[string]uint64)
	for i := range entries {
		e := &entries[i]
		b.SetInode(&e.Inode, memvfs.Range{Len: e.Content.Size()})
		if slices.Contains(roots, e.Path) {
			b.Roots[e.Path] = e.Ino
		} else {
			b.SetEntry(nameOf(e), e.Ino)
		}
	}
}

// SetEntry points a name at an inode, or with 0 removes it.
func (b *Batch) SetEntry(name Name, ino uint64) {
	before := len(b.Entries)
	b.Entries[name] = ino
	b.Bytes += rowBytes * int64(len(b.Entries)-before)
}

// SetNote sets a note, or with nil deletes it.
func (b *Batch) SetNote(key string, value []byte) {
	if b.Notes == nil {
		b.Notes = make(map[string][]byte)
	}
	if old, ok := b.Notes[key]; ok {
		b.Bytes -= rowBytes + int64(len(old))
	}
	b.Notes[key] = value
	b.Bytes += rowBytes + int64(len(value))
}

// Stage adds content that a later batch will use.
func (b *Batch) Stage(c memvfs.Content) {
	b.Staged = append(b.Staged, c)
	b.Bytes += rowBytes + c.Allocated()
}

// Unstage forgets the staged content. It is stored all the same once the tree uses it.
func (b *Batch) Unstage() {
	for _, c := range b.Staged {
		b.Bytes -= rowBytes + c.Allocated()
	}
	b.Staged = nil
}

// SetInode notes an inode's new state, and the bytes in which it differs from the one before.
func (b *Batch) SetInode(state *memvfs.Inode, changed memvfs.Range) {
	n := b.inode(state.Ino)
	b.Bytes -= n.bytes()
	if state.Links == 0 {
		b.freed += max(0, state.Content.Allocated()-n.written)
		*n = Inode{Inode: memvfs.Inode{Ino: state.Ino}}
		return
	}
	n.Inode = *state
	if changed.Len > 0 {
		if last := len(n.changed) - 1; last < 0 || !absorb(&n.changed[last], changed) {
			n.changed = append(n.changed, changed)
		}
		n.written = min(n.written+changed.Len, n.Content.Allocated())
	}
	b.Bytes += n.bytes()
}

// inode finds or adds an inode.
func (b *Batch) inode(ino uint64) *Inode {
	for _, n := range &b.recent {
		if n != nil && n.Ino == ino {
			return n
		}
	}
	n := b.Inodes[ino]
	if n == nil {
		if len(b.spare) == 0 {
			b.spare = make([]Inode, min(1+len(b.Inodes), 128))
		}
		n, b.spare = &b.spare[0], b.spare[1:]
		n.changed = n.first[:0]
		b.Inodes[ino] = n
		b.Bytes += rowBytes
	}
	b.recent = [2]*Inode{n, b.recent[0]}
	return n
}

func (n *Inode) bytes() int64 { return n.written + rangeBytes*int64(len(n.changed)) }

// absorb extends r by other, if they touch.
func absorb(r *memvfs.Range, other memvfs.Range) bool {
	if other.Off > r.End() || r.Off > other.End() {
		return false
	}
	off := min(r.Off, other.Off)
	*r = memvfs.Range{Off: off, Len: max(r.End(), other.End()) - off}
	return true
}

// Changed returns the ranges that were written or cut off, in order and apart.
func (n *Inode) Changed() []memvfs.Range {
	if len(n.changed) < 2 {
		return n.changed
	}
	sorted := slices.SortedFunc(slices.Values(n.changed), func(a, b memvfs.Range) int { return cmp.Compare(a.Off, b.Off) })
	merged := sorted[:1]
	for _, r := range sorted[1:] {
		if !absorb(&merged[len(merged)-1], r) {
			merged = append(merged, r)
		}
	}
	return merged
}

// Merge adds a later batch, which it leaves as it is.
func (b *Batch) Merge(later *Batch) {
	b.Seq = max(b.Seq, later.Seq)
	for _, n := range later.Inodes {
		b.SetInode(&n.Inode, memvfs.Range{})
		for _, r := range n.changed {
			b.SetInode(&n.Inode, r)
		}
	}
	for name, ino := range later.Entries {
		b.SetEntry(name, ino)
	}
	for key, value := range later.Notes {
		b.SetNote(key, value)
	}
	for _, c := range later.Staged {
		b.Stage(c)
	}
	if later.Roots != nil {
		b.Roots = maps.Clone(later.Roots)
	}
}
