// Package mirror keeps a memory tree in a store: it hydrates the tree on start, writes behind it,
// and flushes on Sync.
//
//	m, err := mirror.Open(ctx, "session.db", nil)
//	err = m.FS().WriteFile("/notes.txt", data, 0o644) // memory speed
//	err = m.FS().Flush(ctx)                           // durable
//	err = m.Close()
package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/vfsmirror/vfsmirror/hydrate"
	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/plumbing/logs"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/repo"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Errors of opening and reading a store. They match with [errors.Is]. A store that is missing
// matches [fs.ErrNotExist].
var (
	ErrInUse       = sink.ErrInUse
	ErrDamaged     = sink.ErrDamaged
	ErrNewerFormat = sink.ErrNewerFormat
	ErrNotStore    = sink.ErrNotStore
)

const (
	closeTimeout = time.Minute // enough for a full dirty set on a slow disk
	closeRetries = 3
)

// Options configure a session. The zero value of each field is its default.
type Options struct {
	// MustExist makes a missing store an error instead of creating it.
	MustExist bool
	// ReadOnly opens a store that must exist and changes no file; changes to the tree fail with
	// EROFS. Readers can share a store with each other, but not with a writer.
	ReadOnly bool
	// LockWait is how long to wait for a store that is in use. Default 1 s; negative, not at all.
	LockWait time.Duration

	// Roots names the durable subtrees; the rest of the tree is like tmpfs. Nil means those that
	// the store has, or "/" for a new store. Adding a root is fine; leaving one out is an error.
	Roots []string
	// Images are tar layers, of which later ones win. Outside the roots they are seeded at every
	// start and never stored. Inside, they fill each new root once.
	Images []*hydrate.Image

	// Preload reads all content at the start, and keeps all content in memory.
	Preload bool
	// Cache holds content that can be read again from the store. The default is one cache of
	// 512 MiB for the whole process.
	Cache *memvfs.Cache
	// MaxBytes caps the content with ENOSPC. Default 16 GiB; 1 GiB on js.
	MaxBytes int64
	// MaxEntries caps the number of names with ENOSPC. Default 5 million.
	MaxEntries int64
	// MaxStoreBytes caps the store file of [Open], snapshots included, as a full disk would. Default none.
	MaxStoreBytes int64
	// MaxDirtyBytes is how much may wait to be stored before writers wait too, or get ENOSPC while
	// the store is failing. Default 256 MiB.
	MaxDirtyBytes int64

	// Repo is the store's repository. The default is to open the one that the store names, with
	// RepoOptions. Neither is used on js.
	Repo        *repo.Repo
	RepoOptions *repo.Options
	// Replicate pushes behind the session, and once more when it is closed. Without it, only
	// [Mirror.Push] does.
	Replicate *Replication

	// Logger is told of recovery, and when the store fails and heals. Default slog.Default().
	Logger *slog.Logger
	// After runs the session's timers. Default time.AfterFunc. It must not call f before it returns.
	After func(d time.Duration, f func())
}

type (
	// Status says how far the store is behind the tree: PendingBytes, the Lag of the oldest unstored
	// change, and the LastError while the store fails. PushLag and PushError say the same of the repository.
	Status = sink.Status
	// Info describes a store: its ID, Format, Generation, Roots and StoreBytes, and in Recovery what
	// opening it had to recover from. With a Repo, it names the store's Template and Session there.
	Info = sink.Info
)

// A Mirror is a tree and the store that keeps it. It is safe for concurrent use.
type Mirror struct {
	fsys     *memvfs.FS
	sink     *writeback.Sink
	store    sink.Store
	remote   remote // nil unless the store is one of Open
	upkeep   upkeep
	logger   *slog.Logger
	roots    []string
	created  bool
	readOnly bool
	close    func() error
}

// upkeep is work behind a session's back. Only [Open] gives it any.
type upkeep interface {
	stored() // after each write to the store
	finish() // before the tree is sealed
}

type untended struct{}

func (untended) stored() {}
func (untended) finish() {}

// OpenStore hydrates a tree from store and writes behind it. It closes the store if it fails.
// MustExist and LockWait are for whoever opened the store.
func OpenStore(ctx context.Context, store sink.Store, opts *Options) (*Mirror, error) {
	opts = cmp.Or(opts, &Options{})
	if opts.Replicate != nil {
		_ = store.Close() // it is unchanged
		return nil, fmt.Errorf("this kind of store cannot be replicated: %w", errors.ErrUnsupported)
	}
	return openStore(ctx, store, nil, untended{}, opts)
}

func openStore(ctx context.Context, store sink.Store, remote remote, upkeep upkeep, opts *Options) (*Mirror, error) {
	m := &Mirror{store: store, remote: remote, upkeep: upkeep, readOnly: opts.ReadOnly}
	logger := opts.Logger
	if path := m.Path(); path != "" {
		logger = logs.With(logger, "store", path)
	}
	m.logger = logger
	m.sink = writeback.New(store, &writeback.Options{
		MaxDirtyBytes: opts.MaxDirtyBytes, Logger: logger, After: opts.After, Stored: m.stored, Flushed: m.flushed,
		Unpaced: runtime.GOOS == "js", // on one thread, a flush has no bulk writer beside it
	})
	m.close = sync.OnceValue(m.closeOnce)
	if err := m.hydrate(ctx, opts); err != nil {
		_ = store.Close() // err says more
		return nil, err
	}
	if recovery := store.Info().Recovery; recovery != "" {
		logs.Log(logger, slog.LevelWarn, "vfsmirror: recovered the store", "found", recovery)
	}
	return m, nil
}

func (m *Mirror) hydrate(ctx context.Context, opts *Options) error {
	cache := opts.Cache
	if opts.Preload {
		cache = memvfs.NewCache(math.MaxInt64)
	}
	b := memvfs.NewBuilder(&memvfs.Options{Sink: m.sink, MaxBytes: opts.MaxBytes, MaxEntries: opts.MaxEntries, Cache: cache})
	if err := m.sink.Load(b, opts.Roots); err != nil {
		return err
	}
	m.roots = m.sink.Roots()
	m.created = len(m.store.Info().Roots) == 0 && !opts.ReadOnly
	for _, image := range opts.Images {
		if err := image.Seed(b); err != nil {
			return fmt.Errorf("seed an image: %w", err)
		}
	}
	m.fsys = b.Build()
	if err := ctx.Err(); err != nil {
		return err
	}
	var err error
	if opts.ReadOnly {
		err = m.fsys.Seal()
	} else {
		err = m.sink.StoreRoots(m.fsys)
	}
	if err == nil && opts.Preload {
		err = m.preload(ctx)
	}
	return err
}

func (m *Mirror) preload(ctx context.Context) error {
	entries, err := m.fsys.List("/", -1)
	if err != nil {
		return err
	}
	for _, e := range entries {
		for p := range content.Rope(e.Content).All() {
			err := ctx.Err()
			if err == nil {
				err = p.Block.Preload()
			}
			if err != nil && !errors.Is(err, ErrDamaged) { // which fails that file alone
				return &fs.PathError{Op: "preload", Path: e.Path, Err: err}
			}
		}
	}
	return nil
}

// FS returns the tree.
func (m *Mirror) FS() *memvfs.FS { return m.fsys }

// Created reports whether the store is new, rather than resumed.
func (m *Mirror) Created() bool { return m.created }

// ReadOnly reports whether the session was opened read-only.
func (m *Mirror) ReadOnly() bool { return m.readOnly }

// Roots returns the durable subtrees.
func (m *Mirror) Roots() []string { return slices.Clone(m.roots) }

// Path is the store's absolute path with symlinks resolved, or empty if it has none.
func (m *Mirror) Path() string {
	if store, ok := m.store.(interface{ Path() string }); ok {
		return store.Path()
	}
	return ""
}

// Status says how far the store, and its repository, are behind the tree.
func (m *Mirror) Status() Status {
	status := m.sink.Status()
	if m.remote != nil {
		m.remote.Report(&status)
	}
	return status
}

// Info describes the store.
func (m *Mirror) Info() Info {
	info := m.store.Info()
	if m.remote != nil {
		m.remote.Describe(&info)
	}
	return info
}

// Stage sends content to the store ahead of the change set that will use it, so that a set can be
// larger than memory. The set must use the content that Stage returns, and [memvfs.FS.Pin] must be
// held from the first Stage until the set is applied.
func (m *Mirror) Stage(c memvfs.Content) (memvfs.Content, error) {
	if m.readOnly {
		return c, nil // the set will fail
	}
	return m.sink.Stage(c)
}

// Shutdown makes further changes fail with EROFS, flushes, pushes a replicated session, and closes the
// store. If a step fails, the session stays readable and keeps its lock, to try again or to export.
func (m *Mirror) Shutdown(ctx context.Context) error {
	m.upkeep.finish()
	if err := m.fsys.Seal(); err != nil {
		return err
	}
	if err := m.fsys.Flush(ctx); err != nil {
		return err
	}
	if m.remote != nil {
		if err := m.remote.CatchUp(ctx); err != nil {
			return err
		}
	}
	return m.Close()
}

// Close flushes and lets go of the store. It tries for at most a minute, and its error says if
// changes were lost. A replicated session gets another minute to push and let its lease go. Content that is not in memory cannot be read afterwards. Closing again
// returns the same result.
func (m *Mirror) Close() error { return m.close() }

func (m *Mirror) closeOnce() error {
	m.upkeep.finish()
	if err := m.fsys.Seal(); err != nil {
		return err
	}
	var pushErr error
	if m.remote != nil {
		pushErr = m.remote.Finish()
		defer m.remote.Close()
	}
	if err := m.closeStore(); err != nil {
		return err
	}
	if pushErr != nil {
		return fmt.Errorf("close: all changes are stored, but the last push failed: %w", pushErr)
	}
	return nil
}

func (m *Mirror) closeStore() error {
	var flushErr error
	done := make(chan error, 1)
	go func() {
		retry := backoff.WithMaxRetries(backoff.NewExponentialBackOff(backoff.WithInitialInterval(20*time.Millisecond)), closeRetries)
		flushErr = backoff.Retry(func() error { return m.sink.FlushStore(context.Background()) }, retry)
		done <- m.sink.Close()
	}()
	select {
	case err := <-done:
		if flushErr != nil {
			return fmt.Errorf("close: changes since the last flush may be lost: %w", flushErr)
		}
		if err != nil {
			return fmt.Errorf("close: all changes are stored, but the store was not closed cleanly: %w", err)
		}
		return nil
	case <-time.After(closeTimeout): // the store is let go when its write returns
		return fmt.Errorf("close: the store does not answer, and changes may be lost: %w", context.DeadlineExceeded)
	}
}
