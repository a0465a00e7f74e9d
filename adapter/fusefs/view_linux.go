package fusefs

import (
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// resizeWait bounds the wait for a resize, as the request that waits may hold a lock that the
// resize needs.
const resizeWait = 250 * time.Millisecond

// A view is a regular file as the kernel has it, which is behind the tree from a change made
// elsewhere until the notifier catches up.
//
// The kernel keeps a size and pages, and fills with zeros what a page lacks up to that size. It
// would thus make up bytes if it learnt of a larger size while it has the old last page, or got a
// short answer to a read before it has learnt of a smaller one. So requests are answered from the
// view, and its size changes only while the kernel has the inode locked and the pages are right.
type view struct {
	file *memvfs.File

	mu       sync.Mutex
	content  memvfs.Content
	size     int64
	mtime    int64
	original *memvfs.Content // what the cached pages were read from, while they are being dropped
	resized  chan struct{}   // while the kernel has a size that is about to change; closed when it has

	// From a truncation until the kernel is known to have the smaller size:
	oldSize int64
	cut     memvfs.Content // what the file held, which pads the answers to reads
	cuts    int            // counts the truncations
	padded  bool           // the last page may have bytes of cut

	readers  readers
	hasPages bool      // a read or a write has given the kernel some
	endReads int       // counts the requests for the last page
	held     *heldPage // while the file is being cut inside a page

	// Since the last write through the mount; see mayBeRefetchedLocked:
	fetched   memvfs.Range
	fetchedAt time.Time
	dropped   bool
	dropping  int
	emptied   bool // the kernel has dropped every page by itself, as it does at a truncation
}

// stat returns the inode, and the size that the kernel is to see. If the view is behind, the
// mtime is the old one too, so that no program takes the old content for the new.
//
// If wait is set, it waits for a resize. An answer that brought the kernel the new size would
// also make it zero the rest of the last page, at any later time and with no lock held.
func (v *view) stat(wait bool) (inode memvfs.Inode, size int64, behind bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for wait && v.resized != nil {
		resized := v.resized
		v.mu.Unlock()
		select {
		case <-resized:
		case <-time.After(resizeWait):
			wait = false
		}
		v.mu.Lock()
	}
	inode = v.file.Inode()
	behind = inode.Content != v.content || inode.Size() != v.size
	if behind {
		inode.Mtime = v.mtime
	}
	v.mtime = inode.Mtime
	return inode, v.size, behind
}

// readAt fails with EINTR, and the program tries again, if it has no bytes for a part of the file
// that the kernel still believes in.
func (v *view) readAt(buf []byte, off int64) (int, error) {
	asked := memvfs.Range{Off: off, Len: int64(len(buf))}
	v.mu.Lock()
	for v.held.isIn(asked) {
		held := v.held
		v.mu.Unlock()
		held.wait()
		v.mu.Lock()
	}
	content, cut, expected := v.content, v.cut, min(asked.End(), max(v.size, v.oldSize))
	pad := cut.Size() > content.Size() && asked.End() > content.Size()
	v.padded = v.padded || pad
	v.fetched, v.fetchedAt = span(v.fetched, asked), time.Now()
	v.hasPages = true
	if asked.End() >= v.size {
		v.endReads++
	}
	v.mu.Unlock()

	n, err := content.ReadAt(buf, off)
	if err != nil && !errors.Is(err, io.EOF) {
		n, err = v.file.ReadAt(buf, off) // the store keeps old content only for a while
	}
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	if pad {
		more, _ := cut.ReadAt(buf[n:], off+int64(n))
		n += more
	}
	if off+int64(n) < expected {
		return 0, syscall.EINTR
	}
	return n, nil
}

// adoptLocked makes reads give content. The size stays.
func (v *view) adoptLocked(content memvfs.Content) {
	if content.Size() < v.size {
		v.cutLocked()
	}
	v.content = content
}

func (v *view) cutLocked() {
	v.oldSize = max(v.oldSize, v.size)
	v.cuts++
	if v.content.Size() > v.cut.Size() {
		v.cut = v.content
	}
}

// advance makes reads give the tree's content, and returns the sizes before and after. Unless
// mayResize is set, it does nothing if they differ.
func (v *view) advance(mayResize bool) (before, after int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	content := v.file.Inode().Content
	if mayResize || content.Size() == v.size {
		if v.original == nil && content != v.content {
			v.original = new(v.content)
		}
		v.adoptLocked(content)
	}
	return v.size, content.Size()
}

func (v *view) forgetOriginal() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.original = nil
}

// resize sets the size, once the pages are right for it. The result is for settle.
func (v *view) resize(size int64) (cuts int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.emptied = v.emptied || size < v.size
	v.size = size
	v.beginResizeLocked()
	return v.cuts
}

func (v *view) beginResizeLocked() {
	if v.resized == nil {
		v.resized = make(chan struct{})
	}
}

// settle is called when the kernel has taken in a resize. It returns the size, and whether the page
// there must be dropped for its padding.
func (v *view) settle(cuts int) (size int64, padded bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.size > v.content.Size() { // an append has gone past the end meanwhile
		return v.size, false
	}
	close(v.resized)
	v.resized = nil
	if cuts != v.cuts {
		return v.size, false
	}
	padded = v.padded
	v.oldSize, v.cut, v.padded = 0, memvfs.Content{}, false
	return v.size, padded
}

// truncated is called after a truncation through the mount. It returns the size from before, and
// whether the file has grown by anything but zeros.
func (v *view) truncated(size int64) (before int64, filled bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, content := v.size, v.file.Inode().Content
	v.cutLocked()
	v.content, v.size, v.original, v.emptied = content, size, nil, true
	return before, hasData(content, before, size)
}

// isCut reports whether the kernel may have a size from before a truncation.
func (v *view) isCut() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.oldSize > 0
}

// isStale reports whether the kernel has to drop pages, given the range that is known to have changed.
func (v *view) isStale(changed memvfs.Range) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	content := v.file.Inode().Content
	return changed.Len > 0 || content != v.content || content.Size() != v.size
}

// current is what reads give.
func (v *view) current() memvfs.Content {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.content
}

// end returns the size, whether the kernel may have a page there, and how often it has asked for it.
func (v *view) end() (size int64, cached bool, reads int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.size, v.hasPages && v.size > 0, v.endReads
}

// gotPages is called at the end of a write through the mount.
func (v *view) gotPages() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hasPages = true
}

// hold makes the requests for a page wait until release.
func (v *view) hold(page *heldPage) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.held = page
}

func (v *view) release(page *heldPage) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.held == page {
		v.held = nil
	}
	close(page.released)
}

// whileDropping runs step, which drops pages without the inode's lock.
func (v *view) whileDropping(step func()) {
	v.mu.Lock()
	v.dropping++
	v.mu.Unlock()
	step()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dropping--
	v.dropped = true
}

// droppedInTime says that the drops so far have ended before the reply to a write, so before the next.
func (v *view) droppedInTime() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.dropped = false
}

// mayBeRefetchedLocked reports whether a page that the kernel had copied a write into may have been
// dropped and read again before the tree got that write.
func (v *view) mayBeRefetchedLocked(written memvfs.Range) bool {
	overlaps := v.fetched.Off < written.End() && written.Off < v.fetched.End()
	return overlaps && (v.dropped || v.dropping > 0)
}
