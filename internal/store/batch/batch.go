// Package batch folds mutation records into the net change that a store has to write.
package batch

import (
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// What the bookkeeping for one row and one range is counted as, in Bytes.
const (
	rowBytes   = 128
	rangeBytes = 16
)

// A Batch is a [sink.Batch] in the making.
type Batch struct {
	sink.Batch

	freed  int64          // about how many bytes of earlier batches its removals drop
	recent [2]*sink.Inode // the last two that were set, such as a file and its directory
	spare  []inode        // allocated together
}

// inode has room for one write, since there are seldom more.
type inode struct {
	sink.Inode
	first [1]memvfs.Range
}

// New returns an empty batch.
func New() *Batch {
	return &Batch{Batch: sink.Batch{Inodes: make(map[uint64]*sink.Inode), Entries: make(map[sink.Name]uint64)}}
}

func nameOf(e *memvfs.Entry) sink.Name {
	return sink.Name{Parent: e.Parent, Name: e.Path[strings.LastIndexByte(e.Path, '/')+1:]}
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
func (b *Batch) SetEntry(name sink.Name, ino uint64) {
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
	b.Bytes -= bytesOf(n)
	if state.Links == 0 {
		b.freed += max(0, state.Content.Allocated()-n.Written)
		*n = sink.Inode{Inode: memvfs.Inode{Ino: state.Ino}}
		return
	}
	n.Inode = *state
	if changed.Len > 0 {
		n.Writes = appendRange(n.Writes, changed)
		n.Written = min(n.Written+changed.Len, n.Content.Allocated())
	}
	b.Bytes += bytesOf(n)
}

// inode finds or adds an inode.
func (b *Batch) inode(ino uint64) *sink.Inode {
	for _, n := range &b.recent {
		if n != nil && n.Ino == ino {
			return n
		}
	}
	n := b.Inodes[ino]
	if n == nil {
		if len(b.spare) == 0 {
			b.spare = make([]inode, min(1+len(b.Inodes), 128))
		}
		room := &b.spare[0]
		b.spare = b.spare[1:]
		n = &room.Inode
		n.Writes = room.first[:0]
		b.Inodes[ino] = n
		b.Bytes += rowBytes
	}
	b.recent = [2]*sink.Inode{n, b.recent[0]}
	return n
}

func bytesOf(n *sink.Inode) int64 { return n.Written + rangeBytes*int64(len(n.Writes)) }

// appendRange adds r, as part of the last range if they touch.
func appendRange(ranges []memvfs.Range, r memvfs.Range) []memvfs.Range {
	if len(ranges) == 0 {
		return append(ranges, r)
	}
	last := &ranges[len(ranges)-1]
	if r.Off > last.End() || last.Off > r.End() {
		return append(ranges, r)
	}
	off := min(last.Off, r.Off)
	*last = memvfs.Range{Off: off, Len: max(last.End(), r.End()) - off}
	return ranges
}

// Merge adds a later batch, which it leaves as it is.
func (b *Batch) Merge(later *sink.Batch) {
	b.Seq = max(b.Seq, later.Seq)
	for _, n := range later.Inodes {
		b.SetInode(&n.Inode, memvfs.Range{})
		for _, r := range n.Writes {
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
