// Package dirstore keeps a tree as plain files in a directory of the host. Most programs use it
// through mirror.OpenDir, which also watches the directory.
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
// Inode numbers, ctimes, and setuid and setgid bits are not kept. What the [Policy] leaves alone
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
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

type (
	// A Policy says what is left alone, and who is told of conflicts. Its fields are Exclude,
	// Gitignore, IncludeGit, TempDir, TrashBytes, Report and Poll; see docs/directories.md.
	Policy = reconcile.Policy
	// An Event is what [Policy].Report is told.
	Event = reconcile.Event
)

// Options configure a store. The zero value of each field is its default.
type Options struct {
	Policy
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
	s.rooted.Store(!engine.Fresh())
	return s, nil
}

// Load implements [sink.Store]. An entry that cannot be read is an error.
func (s *Store) Load(b *memvfs.Builder) error {
	if s.rooted.Load() { // so that images leave it alone
		const top = 1
		if err := errors.Join(b.Add(memvfs.Meta{Ino: top, Mode: fs.ModeDir | 0o755}, memvfs.Content{}, ""), b.Graft("/", top)); err != nil {
			return err
		}
	}
	b.CheckNames(s.engine.CheckName)
	return s.hydrate(b.FS())
}

// Write implements [sink.Store]. A batch names inodes, and a directory needs paths, so this
// writes the tree as it is now, which includes the batch. If some entries cannot be written, the
// rest are, and it returns an error until those are written, renamed or removed.
func (s *Store) Write(b *sink.Batch) error {
	if _, whole := b.Roots["/"]; b.Roots != nil && !whole {
		return fmt.Errorf("a directory keeps the whole tree, not some roots: %w", errors.ErrUnsupported)
	} else if s.readOnly {
		return syscall.EROFS
	}
	if s.engine.Failure(true) != nil {
		s.engine.Retry()
	}
	if err := cmp.Or(s.engine.Sync(context.Background()), s.engine.Failure(true)); err != nil {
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

// Engine is for package dirsync, which feeds it the host's events. It is not a stable name.
func (s *Store) Engine() *reconcile.Engine { return s.engine }

// Close implements [sink.Store].
func (s *Store) Close() error {
	s.engine.Close()
	return nil
}
