package memvfs

import (
	"context"
	"syscall"
)

// Options configure a tree. The zero value of each field is its default.
type Options struct {
	// Sink receives every commit. It may also be a [Throttle] and a [Borrower].
	Sink VfsMutationSink
	// MaxBytes caps the bytes of content, holes aside, with ENOSPC. Default 16 GiB; 1 GiB on js.
	MaxBytes int64
	// MaxEntries caps the number of names with ENOSPC. Default 5 million.
	MaxEntries int64
	// Cache holds content that can be read again from a store. The default is one cache of
	// 512 MiB for the whole process.
	Cache *Cache
}

// FS is a tree of files in memory, or a view of one. It is safe for concurrent use.
//
// Its methods behave as the functions of package os with the same names do on Linux. Errors are
// *fs.PathError or *os.LinkError around a syscall.Errno. Relative paths start at "/". Mode bits
// are kept exactly and never enforced.
//
// Chmod, Chtimes and Truncate to the present value change nothing, not even a time.
type FS struct {
	tree   *tree
	guard  Guard
	origin any
	start  *node // of relative paths; nil for the top
	alias  alias

	exclusive chan struct{} // tree.exclusive, if this is the view that may change the tree meanwhile
}

// New returns an empty tree. Nil options are the defaults.
func New(opts *Options) *FS { return NewBuilder(opts).Build() }

// Flush returns nil once every change made before the call is durable. With no sink it does nothing.
func (fsys *FS) Flush(ctx context.Context) error {
	if fsys.tree.sink == nil {
		return nil
	}
	return fsys.tree.sink.Flush(ctx)
}

// Seal makes every later change to the tree fail with EROFS. A guarded view gets EPERM.
func (fsys *FS) Seal() error {
	if fsys.guard != nil {
		return pathError("seal", "/", syscall.EPERM)
	}
	fsys.tree.mu.Lock()
	defer fsys.tree.mu.Unlock()
	fsys.tree.sealed = true
	return nil
}

// Usage is how much of its caps a tree takes.
type Usage struct{ Bytes, MaxBytes, Entries, MaxEntries int64 }

// Usage returns the tree's size and caps.
func (fsys *FS) Usage() Usage {
	t := fsys.tree
	t.mu.RLock()
	defer t.mu.RUnlock()
	return Usage{Bytes: t.bytes, MaxBytes: t.maxBytes, Entries: t.entries, MaxEntries: t.maxEntries}
}
