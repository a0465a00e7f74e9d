package dirsync

import (
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fsnotify/fsnotify"
)

// LimitWatches has the host refuse all but so many watches, as Linux does.
func LimitWatches(t *testing.T, limit int32) {
	var count atomic.Int32
	real := addWatch
	t.Cleanup(func() { addWatch = real })
	addWatch = func(w *fsnotify.Watcher, path string) error {
		if count.Add(1) > limit {
			return syscall.ENOSPC
		}
		return real(w, path)
	}
}

// StallEvents keeps the host's events in the kernel's queue, from the next watch that is added
// for a path that passes test until resume is called.
func StallEvents(t *testing.T, test func(path string) bool) (stalled <-chan struct{}, resume func()) {
	real, started, resumed := addWatch, make(chan struct{}), make(chan struct{})
	t.Cleanup(func() { addWatch = real })
	var once atomic.Bool
	addWatch = func(w *fsnotify.Watcher, path string) error {
		if test(path) && !once.Swap(true) { // under the lock that the next removal's event needs
			close(started)
			<-resumed
		}
		return real(w, path)
	}
	return started, func() { close(resumed) }
}
