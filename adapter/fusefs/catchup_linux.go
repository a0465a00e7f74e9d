package fusefs

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// evictionRetry leaves the processor to the reader that has a page. A mapping never gives it up.
const evictionRetry = time.Millisecond

// catchUp brings the kernel up to date with a file. If lock is set, it waits for a write in
// progress even if the size has not changed.
func (f *fileSystem) catchUp(n *node, changed memvfs.Range, lock bool) {
	defer n.view.forgetOriginal()
	if n.view.isStale(changed) {
		f.track(n)
		f.outwaitUntracked(n)
	}
	if !lock {
		before, after := n.view.advance(false)
		if before == after {
			f.dropUnlocked(n, changed)
			return
		}
	}
	var cuts int
	update := func(link string) {
		f.appends.end(n.ino)
		before, after := n.view.advance(true)
		if before != after {
			changed = span(changed, from(min(before, after)))
		}
		if changed.Len > 0 {
			f.clear(n, func() { f.drop(n.ino, changed) })
		}
		if after < before && after%pageSize != 0 && link != "" {
			f.holdUntilCut(n, after, link)
		}
		cuts = n.view.resize(after)
		if after > before {
			f.grow(n, after)
		}
	}
	if !f.notifier.replayer.withInodeLocked(n.ino, update) { // the mount has been detached from its directory
		n.view.whileDropping(func() { update("") })
		f.drop(n.ino, memvfs.Range{})
	}
	size, padded := n.view.settle(cuts)
	if padded {
		f.dropUnlocked(n, from(size))
	}
}

// outwaitUntracked returns once no read from before the tracking has a file's last page. That is
// when the kernel, asked to evict the page, has done so: it keeps one that anyone is using.
func (f *fileSystem) outwaitUntracked(n *node) {
	v := n.view
	if !v.readers.anyUntracked() {
		return
	}
	f.notifier.replayer.withFileOpen(n.ino, func(fd int) {
		size, _, before := v.end()
		for size > 0 && v.readers.anyUntracked() {
			_ = unix.Fadvise(fd, pageAt(size-1).Off, 0, unix.FADV_DONTNEED)
			_, _ = unix.Pread(fd, make([]byte, 1), size-1)
			var reads int
			size, _, reads = v.end()
			if reads != before {
				v.readers.noneUntracked()
				return
			}
			time.Sleep(evictionRetry)
		}
	})
}

// A heldPage is one whose requests wait.
type heldPage struct {
	off      int64
	asked    func()
	released chan struct{}
}

func (p *heldPage) isIn(r memvfs.Range) bool { return p != nil && r.Off <= p.off && p.off < r.End() }

func (p *heldPage) wait() {
	p.asked()
	<-p.released
}

// holdUntilCut keeps the page where a file is about to be cut from every reader, until the kernel
// has the new size. The kernel then zeroes the rest of that page in place, and a read that had
// taken the old size would copy those zeros. link leads to the file.
func (f *fileSystem) holdUntilCut(n *node, size int64, link string) {
	asked := make(chan struct{})
	page := &heldPage{off: size, asked: sync.OnceFunc(func() { close(asked) }), released: make(chan struct{})}
	n.view.hold(page)
	select {
	case <-f.startDrop(n, pageAt(size)):
	case <-asked: // so the kernel has no content for it, and the drop may be waiting for the answer
	}
	go func() {
		deadline := time.Now().Add(maxPreemption)
		for cachedSize(link) > size && time.Now().Before(deadline) {
			pause()
		}
		n.view.release(page)
	}()
}

// cachedSize is the size that the kernel has for a file, or 0 if there is none. It makes no request.
func cachedSize(path string) int64 {
	var stat unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_SIZE, &stat)
	return int64(stat.Size)
}
