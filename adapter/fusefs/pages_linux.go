package fusefs

import (
	"math"
	"os"
	"runtime"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// readerGrace is how long after a read was asked for the kernel is taken to have finished it.
const readerGrace = 5 * time.Millisecond

var (
	pageSize   = int64(os.Getpagesize())
	everything = memvfs.Range{Len: math.MaxInt64}
)

// from is the rest of a file.
func from(off int64) memvfs.Range { return memvfs.Range{Off: off, Len: math.MaxInt64 - off} }

// pageAt is the page that has off.
func pageAt(off int64) memvfs.Range { return memvfs.Range{Off: off - off%pageSize, Len: pageSize} }

// span is the least range that covers both.
func span(a, b memvfs.Range) memvfs.Range {
	switch {
	case a.Len == 0:
		return b
	case b.Len == 0:
		return a
	}
	start := min(a.Off, b.Off)
	return memvfs.Range{Off: start, Len: max(a.End(), b.End()) - start}
}

// drop makes the kernel forget an inode's attributes, and its pages in a range that may be empty.
// The kernel first writes back those that are dirty, and waits for those that a request has locked.
// The result is ENOENT if it does not have the inode.
func (f *fileSystem) drop(ino uint64, pages memvfs.Range) fuse.Status {
	switch {
	case pages.Len == 0:
		return f.kernel.InodeNotify(ino, -1, 0)
	case pages.End() == math.MaxInt64:
		return f.kernel.InodeNotify(ino, pages.Off, 0)
	}
	return f.kernel.InodeNotify(ino, pages.Off, pages.Len)
}

// dropUnlocked is drop for a file that may be in the middle of a write.
func (f *fileSystem) dropUnlocked(n *node, pages memvfs.Range) {
	n.view.whileDropping(func() { f.drop(n.ino, pages) })
}

// dropDuringWrite drops a file's pages from off to the end of a write that is being handled.
// fetchedAt is when a read last asked for the write's last page.
//
// The kernel keeps that page locked until the reply, but only if it has no valid content, and then
// it need not be dropped. Nothing tells whether it does, so this returns once that drop has either
// ended or gone to sleep on a lock, which by then no read can be holding.
func (f *fileSystem) dropDuringWrite(n *node, off int64, written memvfs.Range, fetchedAt time.Time) {
	last := (written.End() - 1) / pageSize * pageSize
	if off < last {
		f.drop(n.ino, memvfs.Range{Off: off, Len: last - off})
	}
	threads, done := make(chan uint32), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		threads <- uint32(unix.Gettid())
		f.dropUnlocked(n, memvfs.Range{Off: last, Len: pageSize})
		close(done)
	}()
	id := <-threads
	for deadline := time.Now().Add(time.Second); time.Now().Before(deadline); {
		select {
		case <-done:
			n.view.droppedInTime()
			return
		default:
		}
		if time.Since(fetchedAt) > readerGrace && stateOf(id) == waitingForLock {
			return
		}
		pause()
	}
}

// dropDuringTruncation does not wait for ever, as the kernel writes no dirty page back before the reply.
func (f *fileSystem) dropDuringTruncation(n *node, pages memvfs.Range) {
	select {
	case <-f.startDrop(n, pages):
	case <-time.After(maxPreemption):
	}
}

// startDrop runs dropUnlocked, and closes the result after it.
func (f *fileSystem) startDrop(n *node, pages memvfs.Range) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		f.dropUnlocked(n, pages)
		close(done)
	}()
	return done
}

// track makes the readers of a file known.
func (f *fileSystem) track(n *node) {
	_, cached, _ := n.view.end()
	if n.view.readers.track(cached) {
		f.drop(n.ino, memvfs.Range{})
	}
}

// clear runs drop, and returns once no read will go on with a last page that is no longer cached.
func (f *fileSystem) clear(n *node, drop func()) {
	f.track(n)
	for n.view.readers.anyUntracked() {
		time.Sleep(time.Millisecond)
	}
	drop()
	n.view.readers.await()
}

// grow gives the kernel a larger size, by storing the last byte in its cache. If a reply brought
// the size, the kernel would take what is new for a hole, and zero it under the readers.
func (f *fileSystem) grow(n *node, size int64) {
	last := make([]byte, 1)
	read, _ := n.view.current().ReadAt(last, size-1)
	f.kernel.InodeNotifyStoreCache(n.ino, size-1, last[:read])
}
