//go:build linux

package dirsync_test

import (
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/fsnotify/fsnotify"

	"github.com/vfsmirror/vfsmirror/internal/host/dirwatch"
)

// limitWatches has the host refuse all but so many watches, as Linux does.
func limitWatches(t *testing.T, limit int32) {
	var count atomic.Int32
	real := dirwatch.AddWatch
	t.Cleanup(func() { dirwatch.AddWatch = real })
	dirwatch.AddWatch = func(w *fsnotify.Watcher, path string) error {
		if count.Add(1) > limit {
			return syscall.ENOSPC
		}
		return real(w, path)
	}
}

// stallEvents keeps the host's events in the kernel's queue, from the next watch that is added
// for a path that passes test until resume is called.
func stallEvents(t *testing.T, test func(path string) bool) (stalled <-chan struct{}, resume func()) {
	real, started, resumed := dirwatch.AddWatch, make(chan struct{}), make(chan struct{})
	t.Cleanup(func() { dirwatch.AddWatch = real })
	var once atomic.Bool
	dirwatch.AddWatch = func(w *fsnotify.Watcher, path string) error {
		if test(path) && !once.Swap(true) { // under the lock that the next removal's event needs
			close(started)
			<-resumed
		}
		return real(w, path)
	}
	return started, func() { close(resumed) }
}
