package dirwatch

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
)

// AddWatch is replaced by tests, which cannot lower the host's limit.
var AddWatch = (*fsnotify.Watcher).Add

// events turns the host's events into paths for the engine to look at. What an event says beyond
// its path is not relied on.
type events struct {
	engine  *reconcile.Engine
	host    *fsnotify.Watcher
	readers sync.WaitGroup

	mu     sync.Mutex
	ids    map[string]hostdir.ID // of the watched directories
	paths  map[hostdir.ID]string
	failed error
}

func listen(engine *reconcile.Engine, wake func()) *events {
	e := &events{engine: engine, ids: make(map[string]hostdir.ID), paths: make(map[hostdir.ID]string)}
	var err error
	e.host, err = fsnotify.NewWatcher()
	if err != nil {
		e.fail(err, "fs.inotify.max_user_instances or ulimit -n")
		return e
	}
	e.readers.Go(func() {
		for event := range e.host.Events {
			e.handle(event)
			wake()
		}
	})
	e.readers.Go(func() { // apart, since fsnotify holds its lock while it sends an error
		for range e.host.Errors { // above all an overflow: events were lost
			engine.Touch(".", true)
			wake()
		}
	})
	return e
}

func (e *events) handle(event fsnotify.Event) {
	name, err := filepath.Rel(e.engine.Dir(), event.Name)
	if err != nil || !filepath.IsLocal(name) {
		name = "."
	}
	name = filepath.ToSlash(name)
	if event.Has(fsnotify.Remove) {
		e.mu.Lock()
		e.forgetLocked(name)
		e.mu.Unlock()
	}
	e.engine.Touch(name, event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename))
}

// enter watches a directory that is about to be listed. A watch keeps the path that it was added
// with, so one that has moved is dropped first.
func (e *events) enter(name string, id hostdir.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failed != nil {
		return
	}
	if old, ok := e.paths[id]; ok && old != name && id.Ino != 0 {
		e.unwatchLocked(old)
	}
	if old, ok := e.ids[name]; ok && old != id {
		e.unwatchLocked(name)
	}
	e.ids[name], e.paths[id] = id, name
	err := AddWatch(e.host, filepath.Join(e.engine.Dir(), name))
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, fs.ErrPermission):
		// The scan meets the same.
	case errors.Is(err, syscall.ENOSPC):
		e.fail(errors.New("the limit on watches is reached"), "fs.inotify.max_user_watches")
	default:
		e.fail(err, "ulimit -n")
	}
}

func (e *events) unwatchLocked(name string) {
	_ = e.host.Remove(filepath.Join(e.engine.Dir(), name)) // it may have gone by itself
	e.forgetLocked(name)
}

func (e *events) forgetLocked(name string) {
	if id, ok := e.ids[name]; ok {
		delete(e.paths, id)
		delete(e.ids, name)
	}
}

func (e *events) fail(err error, limit string) {
	if runtime.GOOS != "linux" {
		limit = "ulimit -n"
	}
	e.failed = fmt.Errorf("cannot watch %q (%w; see %s, or exclude large directories), so it is scanned every %v instead",
		e.engine.Dir(), err, limit, defaultPoll)
}

func (e *events) failure() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failed
}

// close may be called twice.
func (e *events) close() {
	if e.host != nil {
		e.host.Close()
		e.readers.Wait()
	}
}
