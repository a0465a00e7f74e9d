// Package dirstore keeps a tree as plain files in a directory of the host. It is the store of
// mirror.OpenDir.
//
// Its promise is per file. Once a flush has returned nil, every earlier change is durable. After a
// crash, each change since then is there or not, independently of the others:
//
//   - a file that was written has its old content or its new, whole;
//   - a file that was appended to has its old content and some of the tail;
//   - a file with several names is rewritten in place, and may be cut short;
//   - a new directory is there with all that it held, or not at all;
//   - a renamed entry has its old name or its new one.
//
// Inode numbers, ctimes, and setuid and setgid bits are not kept. What the policy leaves alone
// is not loaded. The name .git is refused with EPERM, and while the tree has a change to anything
// else that is left alone, but for the sandbox's temporary directory, flushes fail with EPERM.
// All content is read at the start and stays in memory.
package dirstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/dirwatch"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Options configure a store. The zero value of each field is its default.
type Options struct {
	reconcile.Policy
	// MustExist makes a missing directory an error instead of creating it.
	MustExist bool
	// ReadOnly reads a directory that must exist, without locking or changing it.
	ReadOnly bool
	// LockWait is how long to wait for a directory that is in use. Default 1 s; negative, not at all.
	LockWait time.Duration
	// MaxBytes is the most content that is read into memory. Default 16 GiB.
	MaxBytes int64
}

// Store is a [sink.Store] over a directory.
type Store struct {
	engine   *reconcile.Engine
	hydrate  func(*memvfs.FS) error
	readOnly bool
	rooted   atomic.Bool
	writes   atomic.Uint64

	open     context.Context // until Close
	closing  context.CancelFunc
	watching sync.WaitGroup
}

// Open locks dir, which it makes if it is missing. ctx also bounds Load. Nil options are the defaults.
func Open(ctx context.Context, dir string, opts *Options) (*Store, error) {
	opts = cmp.Or(opts, &Options{})
	engine, err := reconcile.Open(ctx, dir, reconcile.Config{
		Policy: opts.Policy, Path: "/", MustExist: opts.MustExist || opts.ReadOnly, ReadOnly: opts.ReadOnly,
		LockWait: opts.LockWait, MaxBytes: cmp.Or(opts.MaxBytes, memvfs.New(nil).Usage().MaxBytes),
	})
	if err != nil {
		return nil, err
	}
	s := &Store{engine: engine, readOnly: opts.ReadOnly, hydrate: func(fsys *memvfs.FS) error { return engine.Hydrate(ctx, fsys) }}
	s.open, s.closing = context.WithCancel(context.Background())
	s.rooted.Store(!engine.Fresh())
	return s, nil
}

// Load implements [sink.Store]. An entry that cannot be read is an error.
func (s *Store) Load(b *memvfs.Builder) error {
	if s.rooted.Load() { // so that images leave it alone
		const top = 1
		if err := b.Add(memvfs.Meta{Ino: top, Mode: fs.ModeDir | 0o755}, memvfs.Content{}, ""); err != nil {
			return err
		}
		if err := b.Graft("/", top); err != nil {
			return err
		}
	}
	plumbing.OfBuilder(b).CheckNames(s.engine.CheckName)
	return s.hydrate(b.FS())
}

// Write implements [sink.Store]. A batch names inodes, and a directory needs paths, so this
// writes the tree as it is now, which includes the batch. If some entries cannot be written, the
// rest are, and it returns an error until those are written, renamed or removed.
func (s *Store) Write(b *sink.Batch) error {
	if _, whole := b.Roots["/"]; b.Roots != nil && !whole {
		return fmt.Errorf("a directory keeps the whole tree, not some roots: %w", errors.ErrUnsupported)
	}
	if s.readOnly {
		return syscall.EROFS
	}
	if s.engine.Failure(true) != nil {
		s.engine.Retry()
	}
	if err := s.engine.Sync(context.Background()); err != nil {
		return err
	}
	if err := s.engine.Failure(true); err != nil {
		return err
	}
	s.rooted.Store(true)
	s.writes.Add(1)
	return nil
}

// Info implements [sink.Store]. The generation counts from each Open.
func (s *Store) Info() sink.Info {
	info := sink.Info{Generation: s.writes.Load()}
	if s.rooted.Load() {
		info.Roots = []string{"/"}
	}
	return info
}

// Path is the directory's absolute path, with symlinks resolved.
func (s *Store) Path() string { return s.engine.Dir() }

// Watch brings the edits that others make in the directory into the tree, from after Load until Close.
func (s *Store) Watch() {
	s.watching.Go(func() { _ = dirwatch.New(s.engine).Run(s.open, func(error) bool { return false }) })
}

// Close implements [sink.Store].
func (s *Store) Close() error {
	s.closing()
	s.watching.Wait()
	s.engine.Close()
	return nil
}
