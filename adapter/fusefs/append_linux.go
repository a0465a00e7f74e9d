package fusefs

import (
	"io"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// nextPieceWait is how long after a piece the notifier is asked whether it was the last.
	nextPieceWait = time.Millisecond
	// maxHold ends a hold if neither a piece nor the notifier comes.
	maxHold = 5 * time.Second
)

// append writes at the end of the file, which is not off if the kernel's view is behind.
func (f *fileSystem) append(n *node, w *memvfs.File, data []byte, off int64) error {
	f.track(n) // ahead of an append that is misplaced, which would have to wait for it
	written := memvfs.Range{Off: off, Len: int64(len(data))}
	if written.End()%pageSize == 0 || written.Len == maxWrite {
		f.appends.begin(f, n.ino)
	} else {
		defer f.appends.end(n.ino)
	}
	if _, err := w.Write(data); err != nil {
		return err
	}
	end, err := w.Seek(0, io.SeekCurrent)
	f.wrote(n, written, end != written.End())
	return err
}

// An appendHold keeps changes made elsewhere from landing inside an append.
//
// The kernel cuts a write into pieces at the ends of pages, and does not mark the last piece. So a
// piece that ends with a page makes other writers wait, until one comes that does not, or the
// notifier has had the inode's lock, which the kernel keeps for the whole of a write. Uncached files
// would need none of this, but asking for them costs every open a request.
type appendHold struct {
	beginning sync.Mutex // held while waiting for the tree, which must not hold up end

	mu      sync.Mutex
	open    map[uint64]openAppend // by inode number
	release func()                // of the tree, while any is open
}

type openAppend struct{ ask, giveUp *time.Timer }

// begin is called before a piece that may not be the last.
func (h *appendHold) begin(f *fileSystem, ino uint64) {
	h.beginning.Lock()
	defer h.beginning.Unlock()
	h.mu.Lock()
	defer h.mu.Unlock()
	if a, ok := h.open[ino]; ok {
		a.giveUp.Reset(maxHold)
		return
	}
	if len(h.open) == 0 {
		h.mu.Unlock()
		release := plumbing.Of(f.tree).ExclusiveToOrigin()
		h.mu.Lock()
		h.open, h.release = make(map[uint64]openAppend), release
	}
	h.open[ino] = openAppend{
		ask:    time.AfterFunc(nextPieceWait, func() { f.notifier.addInode(ino, staleInode{lock: true}) }),
		giveUp: time.AfterFunc(maxHold, func() { h.end(ino) }),
	}
}

// end is called when no append to the inode is under way.
func (h *appendHold) end(ino uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	a, ok := h.open[ino]
	if !ok {
		return
	}
	a.ask.Stop()
	a.giveUp.Stop()
	delete(h.open, ino)
	if len(h.open) == 0 {
		h.release()
	}
}
