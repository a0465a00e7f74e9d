package fusefs

import (
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

func (f *fileSystem) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	write, flag := f.writeAt, 0
	switch {
	case in.WriteFlags&fuse.WRITE_CACHE != 0: // under the flags of any open file
		write = f.writeBack
	case int(in.Flags)&os.O_APPEND != 0:
		write, flag = f.append, os.O_APPEND
	}
	return uint32(len(data)), f.change(in.NodeId, flag, func(n *node, w *memvfs.File) error {
		if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 {
			if err := f.dropPrivileges(w); err != nil {
				return err
			}
		}
		return write(n, w, data, int64(in.Offset))
	})
}

func (f *fileSystem) writeAt(n *node, w *memvfs.File, data []byte, off int64) error {
	_, err := w.WriteAt(data, off)
	if err != nil {
		return err
	}
	f.wrote(n, memvfs.Range{Off: off, Len: int64(len(data))}, false)
	return nil
}

// wrote updates the view after a write through the mount. The kernel has already copied the data
// into its pages, and the reply will make it show them, and all before them. misplaced says that
// the tree has the data at another offset.
func (f *fileSystem) wrote(n *node, written memvfs.Range, misplaced bool) {
	v := n.view
	v.mu.Lock()
	content, oldSize, padded := v.file.Inode().Content, v.size, v.padded
	if !padded && oldSize <= v.content.Size() { // a write comes after the reply to any truncation
		v.oldSize, v.cut = 0, memvfs.Content{}
	}
	v.adoptLocked(content)
	v.size, v.original = max(oldSize, written.End()), nil
	pastEnd := v.size > content.Size() // the file was cut elsewhere
	if pastEnd {
		v.beginResizeLocked()
	}
	refetched := v.mayBeRefetchedLocked(written)
	var fetchedAt time.Time
	if refetched {
		fetchedAt = v.fetchedAt
	}
	lostPages := v.dropped || v.dropping > 0 || v.emptied
	v.fetched, v.dropped, v.emptied = memvfs.Range{}, false, false
	v.mu.Unlock()

	skipped := written.Off > oldSize && oldSize%pageSize != 0
	if misplaced || refetched || skipped && (padded || hasData(content, oldSize, written.Off)) {
		f.clear(n, func() { f.dropDuringWrite(n, min(oldSize, written.Off), written, fetchedAt) })
	} else if lostPages {
		v.readers.await()
	}
	v.gotPages()
	if misplaced || pastEnd {
		f.notifier.addInode(n.ino, staleInode{lock: pastEnd})
	}
}

// writeBack takes pages that a program has changed through a mapping. The kernel sends them whole,
// so if the file has changed elsewhere since they were read, only what the program changed counts.
func (f *fileSystem) writeBack(n *node, w *memvfs.File, data []byte, off int64) error {
	v := n.view
	v.mu.Lock()
	current := v.file.Inode().Content
	if v.original == nil && current != v.content {
		v.original = new(v.content)
	}
	original := v.original
	v.mu.Unlock()

	if original != nil {
		f.notifier.addInode(n.ino, staleInode{}) // which ends the merging, also after a change that had no record
		data = merge(*original, current, data, off)
	}
	_, err := w.WriteAt(data, off)

	v.mu.Lock()
	defer v.mu.Unlock()
	v.adoptLocked(v.file.Inode().Content)
	return err
}

// merge returns the bytes of current at off, with those of data that differ from original.
func merge(original, current memvfs.Content, data []byte, off int64) []byte {
	data = data[:max(0, min(int64(len(data)), current.Size()-off))]
	before, merged := make([]byte, len(data)), make([]byte, len(data))
	known, _ := original.ReadAt(before, off) // what cannot be read counts as changed
	if n, _ := current.ReadAt(merged, off); n < len(merged) {
		return data
	}
	for i, b := range data {
		if i >= known || b != before[i] {
			merged[i] = b
		}
	}
	return merged
}
