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

// catchUp brings the kernel up to date with a file. If lock is set, it waits for a write in
// progress even if the size has not changed.
func (f *fileSystem) catchUp(n *node, changed memvfs.Range, lock bool) {
	defer n.view.forgetOriginal()
	if !lock {
		before, after := n.view.advance(false)
		if before == after {
			f.dropUnlocked(n, changed)
			return
		}
	}
	var cuts int
	update := func() {
		f.appends.end(n.ino)
		before, after := n.view.advance(true)
		if before != after {
			changed = span(changed, from(min(before, after)))
		}
		drop := func() { f.drop(n.ino, changed) }
		if after > before {
			n.view.beforeGrowth(drop)
		} else {
			drop()
		}
		cuts = n.view.resize(after)
	}
	if !f.notifier.replayer.withInodeLocked(n.ino, update) { // the mount has been detached from its directory
		n.view.whileDropping(update)
		f.drop(n.ino, memvfs.Range{})
	}
	if size, padded := n.view.settle(cuts); padded {
		f.dropUnlocked(n, from(size))
	}
}
