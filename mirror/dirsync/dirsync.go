// Package dirsync keeps a part of a session and a directory of the host in step, both ways.
//
//	s, err := dirsync.Open(ctx, m, "./checkout", &dirsync.Options{Path: "/workspace"})
//	defer s.Close()
//	err = s.Sync(ctx)  // once
//	err = s.Watch(ctx) // until ctx ends
//
// The state on which both sides last agreed is kept in the store, so edits made on either side in
// the meantime merge. No version is lost: a conflict keeps both, an edit beats a delete, and host
// files that are replaced or deleted go to DIR/.vfsmirror/trash.
package dirsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/dirwatch"
	"github.com/vfsmirror/vfsmirror/internal/host/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrVanished stops a sync because the directory, or the path in the session, is missing or is
// not the one that was synced before. [Options.Reset] starts afresh.
var ErrVanished = reconcile.ErrVanished

// A Policy says what is left alone, and who is told of changes and conflicts. Its fields are:
//
//	Exclude    []string      // patterns in the syntax of .gitignore, left alone on both sides
//	Gitignore  bool          // also leave alone what either side's .gitignore files match
//	IncludeGit bool          // carry .git, and hold back nothing that git would run
//	ExactModes bool          // set the tree's modes, even where that lets other users in
//	TempDir    string        // the sandbox's temporary directory, which is left alone; default /dsh/tmp
//	TrashBytes int64         // how much the trash keeps; default 256 MiB
//	Poll       time.Duration // if not 0, a watch scans at this interval instead of waiting for events
//	Report     func(Event)   // told of one event at a time; it must not change or flush the tree
type Policy = reconcile.Policy

// An Event is something that a sync did, or in a dry run would do. It prints as a sentence. Its fields are:
//
//	Kind  Kind
//	Side  Side   // that was changed
//	Path  string // relative to the two tops, with slashes
//	From  string // of a move
//	Aside string // where the other version of a conflict is, or what was held back
//	Err   error  // why an entry was skipped, failed or stays in conflict
type Event = reconcile.Event

// Kind says what an event is.
type Kind = reconcile.Kind

// Side is the session or the directory.
type Side = reconcile.Side

// The kinds of event.
const (
	Added    = reconcile.Added
	Changed  = reconcile.Changed
	Removed  = reconcile.Removed
	Moved    = reconcile.Moved    // from Event.From
	Chmod    = reconcile.Chmod    // the mode or a file's mtime
	Conflict = reconcile.Conflict // the version of Event.Side is now at Event.Aside; or see Event.Err
	Skipped  = reconcile.Skipped  // no tree holds it, or it is held back; see Event.Err and Event.Aside
	Failed   = reconcile.Failed   // the entry stays out of step; see Event.Err
	Warning  = reconcile.Warning  // about the sync as a whole; see Event.Err
)

// The sides.
const (
	Session   = reconcile.Session
	Directory = reconcile.Directory
)

// A Mirror is a session with a store that keeps notes: a *mirror.Mirror from mirror.Open.
type Mirror interface {
	FS() *memvfs.FS
	Path() string
	Roots() []string
	ReadOnly() bool
}

// Options configure a sync. The zero value of each field is its default.
type Options struct {
	Policy
	// Path is the directory in the session. It must lie in a durable root. Default "/".
	Path string
	// DryRun reports what one call of Sync would do, and changes nothing.
	DryRun bool
	// Reset forgets the agreed state, so that the two sides are merged as in a first sync.
	Reset bool
	// LockWait is how long to wait for a directory that is in use. Default 1 s; negative, not at all.
	LockWait time.Duration
	// Progress is told how many entries and bytes a pass has handled so far.
	Progress func(entries, bytes int64)
}

// A Syncer is one path of a session and one directory. It is safe for concurrent use.
type Syncer struct {
	engine *reconcile.Engine
	fsys   *memvfs.FS
}

// Open locks dir, which it makes if it is missing and was never synced. Nil options are the defaults.
func Open(ctx context.Context, m Mirror, dir string, opts *Options) (*Syncer, error) {
	opts = cmp.Or(opts, &Options{})
	fsys := m.FS()
	store := writeback.Of(fsys)
	if store == nil {
		return nil, fmt.Errorf("sync: the tree has no store to keep the agreed state: %w", errors.ErrUnsupported)
	}
	path, err := fsys.Resolve(cmp.Or(opts.Path, "/"))
	switch {
	case err != nil:
		return nil, err
	case m.ReadOnly() && !opts.DryRun:
		return nil, &fs.PathError{Op: "sync", Path: path, Err: syscall.EROFS}
	case !plumbing.WithinAny(path, m.Roots()):
		// After a restart it would be empty, and that would be taken as deleting everything.
		return nil, fmt.Errorf("sync %q: it is not inside one of the durable roots %q", path, m.Roots())
	}
	info, err := fsys.Stat(path)
	if err == nil && !info.IsDir() {
		return nil, &fs.PathError{Op: "sync", Path: path, Err: syscall.ENOTDIR}
	}
	cfg := reconcile.Config{
		Policy: opts.Policy, Path: path, Store: store, MustExist: err != nil, MaxBytes: fsys.Usage().MaxBytes,
		LockWait: opts.LockWait, DryRun: opts.DryRun, Reset: opts.Reset, Progress: opts.Progress,
	}
	if m.Path() != "" {
		cfg.StoreFiles = boltstore.Files(m.Path())
	}
	engine, err := reconcile.Open(ctx, dir, cfg)
	if err != nil {
		return nil, err
	}
	engine.Attach(fsys)
	return &Syncer{engine, fsys}, nil
}

// Sync compares both sides in full and brings them into step. Both are durable when it returns.
// A conflict is no error. If some entries fail, the rest are synced, and the error is an [*IncompleteError].
func (s *Syncer) Sync(ctx context.Context) error {
	s.engine.Touch(".", true)
	if err := s.engine.Sync(ctx); err != nil {
		return err
	}
	if err := s.engine.Failure(false); err != nil {
		return &IncompleteError{err}
	}
	return nil
}

// IncompleteError is the error of a sync in which some entries failed. Each was reported.
type IncompleteError struct{ error }

// Unwrap returns the first failure.
func (e *IncompleteError) Unwrap() error { return e.error }

// Watch syncs, and then carries each change over as it happens. What fails is reported and tried
// again. When ctx ends it carries over the session's last changes and returns the context's
// error; otherwise it returns only [ErrVanished], or fs.ErrClosed after Close.
func (s *Syncer) Watch(ctx context.Context) error {
	if s.engine.Config().DryRun {
		return errors.New("a dry run cannot watch")
	}
	w := dirwatch.New(s.engine)
	changes, err := s.fsys.Subscribe(func(memvfs.Commit) { w.Wake() }, &memvfs.SubscribeOptions{Path: s.engine.Config().Path})
	if err != nil {
		return err
	}
	defer changes.Close()
	return w.Run(ctx, func(err error) bool { return errors.Is(err, ErrVanished) || errors.Is(err, fs.ErrClosed) })
}

// Close lets go of the directory. Closing twice is fine.
func (s *Syncer) Close() { s.engine.Close() }
