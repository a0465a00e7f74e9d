package batch

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// maxForecast bounds the room that a folder sets aside because the one before it needed as much.
const maxForecast = 4096

// A Folder makes a batch of commits. Fold runs under the tree's lock, so it only lists the names
// that change, and Finish puts them in the batch's map, which by then knows its size.
type Folder struct {
	*Batch
	names []naming
}

type naming struct {
	sink.Name
	ino uint64
}

// NewFolder returns a folder with an empty batch.
func NewFolder() *Folder { return &Folder{Batch: New()} }

// Next returns the folder for the commits after f's.
func (f *Folder) Next() *Folder {
	return &Folder{Batch: &Batch{Batch: sink.Batch{Seq: f.Seq, Inodes: make(map[uint64]*sink.Inode, min(len(f.Inodes), maxForecast))}}}
}

// LeaveStaged moves the staged content that no file uses yet on to the next folder.
func (f *Folder) LeaveStaged(next *Folder) {
	for _, c := range f.Staged {
		for p := range content.Rope(c).All() {
			if p.Block.Files() == 0 {
				next.Stage(c)
			}
			break
		}
	}
	f.Unstage()
}

// Freed is about how many stored bytes the removals so far drop.
func (f *Folder) Freed() int64 { return f.freed }

// Fold adds a commit, and reports whether any of it is to be stored.
func (f *Folder) Fold(c *memvfs.Commit) (stored bool) {
	f.Seq = c.Seq
	for i := range c.Records {
		r := &c.Records[i]
		if r.Volatile || r.Carried {
			continue
		}
		stored = true
		for j := range r.Unlinked {
			f.name(&r.Unlinked[j], 0)
			f.SetInode(&r.Unlinked[j].Inode, memvfs.Range{})
		}
		f.SetInode(&r.Inode, r.Changed)
		if !r.EntryChanged {
			continue
		}
		f.SetInode(&memvfs.Inode{Ino: r.Parent, Mode: r.ParentMode, Links: 1, Mtime: r.ParentMtime, Ctime: c.Time}, memvfs.Range{})
		if r.Kind == memvfs.KindRemove {
			f.name(&r.Entry, 0)
		} else {
			f.name(&r.Entry, r.Ino)
		}
	}
	return stored
}

func (f *Folder) name(e *memvfs.Entry, ino uint64) {
	if len(f.names) == cap(f.names) {
		f.names = slices.Grow(f.names, max(4, len(f.names))) // append would grow a long list by only a quarter
	}
	f.names = append(f.names, naming{nameOf(e), ino})
	f.Bytes += rowBytes
}

// Finish returns the batch of all commits so far. Folding may go on afterwards.
func (f *Folder) Finish() *sink.Batch {
	if len(f.Entries) == 0 {
		f.Entries = make(map[sink.Name]uint64, len(f.names))
	}
	for _, n := range f.names {
		f.Bytes -= rowBytes
		f.SetEntry(n.Name, n.ino)
	}
	f.names = nil
	return &f.Batch.Batch
}
