package billyfs

import (
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/go-git/go-billy/v5"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

type file struct {
	*memvfs.File
	owner *adapter

	// Guarded by locks.mu.
	locked, closed bool
}

// locks are the files that are locked, shared by all adapters of one *memvfs.FS.
var locks = struct {
	mu   sync.Mutex
	held map[lockKey]chan struct{} // closed on release
}{held: make(map[lockKey]chan struct{})}

type lockKey struct {
	tree *memvfs.FS
	ino  uint64
}

func (a *adapter) file(f *memvfs.File, err error) (billy.File, error) {
	if err != nil {
		return nil, err
	}
	return &file{File: f, owner: a}, nil
}

// Name is relative to the root.
func (f *file) Name() string {
	if name := f.File.Name()[len(f.owner.root):]; len(name) > 1 {
		return filepath.FromSlash(name[1:])
	}
	return "."
}

func (f *file) key() lockKey { return lockKey{f.owner.whole, f.Inode().Ino} }

// Lock waits until no other handle has the file locked, as flock(2) does.
func (f *file) Lock() error {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	for key := f.key(); !f.locked; {
		switch released := locks.held[key]; {
		case f.closed:
			return &fs.PathError{Op: "lock", Path: f.Name(), Err: fs.ErrClosed}
		case released == nil:
			locks.held[key], f.locked = make(chan struct{}), true
		default:
			locks.mu.Unlock()
			<-released
			locks.mu.Lock()
		}
	}
	return nil
}

func (f *file) Unlock() error {
	f.release(false)
	return nil
}

func (f *file) Close() error {
	f.release(true)
	return f.File.Close()
}

func (f *file) release(closing bool) {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	f.closed = f.closed || closing
	if f.locked {
		key := f.key()
		close(locks.held[key])
		delete(locks.held, key)
		f.locked = false
	}
}
