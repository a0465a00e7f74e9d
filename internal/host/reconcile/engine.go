// Package reconcile keeps a subtree of a memory tree and a directory of the host in step.
//
// It holds the state on which the two sides last agreed. A pass compares each side with that,
// for the paths that may have changed, and goes through these steps:
//
//	survey   list the tree at one moment, scan the host, and line both up with the agreed state
//	move     repeat the tree's renames on the host
//	decide   find which side changed each entry, and hold back what must not cross; where both
//	         changed it, move one version aside
//	push     build new files and directories out of sight, flush them, and swap them in
//	pull     read what changed on the host
//	commit   flush the host, then change the tree and the agreed state in one commit
//
// Neither side is locked. Each step checks that an entry is still as it was surveyed, and leaves
// it to the next pass if not. The agreed state is never ahead of either side, so after a crash
// both sides have changed and are found to be equal, or a conflict keeps both.
//
// Lock order: Engine.mu, then the tree's lock or a meter's, then Engine.wantedMu.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/transfer/ignore"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	defaultTempDir = "/dsh/tmp"
	maxPasses      = 10 // in one Sync
	remakeAfter    = 10 * time.Second
	maxAttempts    = 5 // in a row at a path that changes under each of them
)

// ErrVanished stops a sync because one side is missing, or is not the one that was synced before.
var ErrVanished = errors.New("sync stopped")

// A Policy says how a tree and a directory are kept in step.
type Policy struct {
	// Exclude has patterns in the syntax of .gitignore. What they match is left alone on both sides.
	Exclude []string
	// Gitignore also leaves alone what the .gitignore files of either side match. What the session
	// stops ignoring is not read from the host until that file is edited there.
	Gitignore bool
	// IncludeGit carries entries named .git, and holds back nothing that git would run. A hook that
	// confined code writes then runs unconfined.
	IncludeGit bool
	// ExactModes gives the host the tree's modes, even where that lets other users in.
	ExactModes bool
	// TempDir is the sandbox's temporary directory in the tree, which is left alone. Default /dsh/tmp.
	TempDir string
	// TrashBytes bounds what is kept of host files that were replaced or deleted. Default 256 MiB.
	TrashBytes int64
	// Report is told of each change, conflict and failure, one at a time. It must not change or
	// flush the tree.
	Report func(Event)
	// Poll, if not 0, has a watch scan the directory at this interval instead of asking the host
	// for events, which network file systems do not send.
	Poll time.Duration
}

// Config is what the packages that use an engine decide.
type Config struct {
	Policy
	Path       string          // the clean absolute path in the tree
	Store      *writeback.Sink // the tree's, which keeps the agreed state; nil keeps it in memory
	StoreFiles []string        // host paths to leave alone
	LockWait   time.Duration
	MaxBytes   int64 // that one pass may read from the host
	MustExist  bool  // do not make the directory
	ReadOnly   bool  // change nothing on the host
	DryRun     bool  // change nothing on either side; the engine is good for one Sync
	Reset      bool  // forget the agreed state
	Progress   func(entries, bytes int64)
}

// An Engine syncs one pair. It is safe for concurrent use; passes run one at a time.
type Engine struct {
	cfg        Config
	dir        string // absolute, with symlinks resolved
	exclude    ignore.Rules
	storeFiles map[string]bool
	modes      hostdir.Modes
	fresh      bool

	wantedMu sync.Mutex
	wanted   *scope // what the next pass looks at, beside the backlog

	mu             sync.Mutex
	fsys           *memvfs.FS
	origin         *origin
	backlog        *memvfs.Subscription
	top            *hostdir.Dir // nil in a dry run on a directory that is not there yet
	stateDir       *stateDir    // nil if the host is not to be changed
	made           bool         // the directory did not exist
	removed        bool         // the state directory was, while the engine ran
	lostAt         time.Time    // when, unless it has been made again
	pair           pair
	agreed         *state
	unsynced       map[string]bool // host entries that the next commit must make durable; true for a directory
	attempts       map[string]int
	failed         map[string]failure
	skipped        map[string]memvfs.Version // what was reported, in which version of the tree
	checkouts      map[string]bool           // the host's directories that have a .git
	history        ignoreHistory
	watcher        Watcher
	pendingDeletes pendingDeletes
	undoLog        []undoRecord // oldest first
}

type failure struct {
	err     error
	unsaved bool // the tree has a change there that the host lacks
}

// origin marks the engine's commits, and hands the store the agreed state with them.
type origin struct{ notes map[string][]byte }

// Notes implements writeback.Noter.
func (o *origin) Notes() (notes map[string][]byte) {
	notes, o.notes = o.notes, nil
	return notes
}

// Open checks that dir is the directory that was synced before, if any was, and locks it.
func Open(ctx context.Context, dir string, cfg Config) (_ *Engine, err error) {
	cfg.TempDir = path.Join("/", cmp.Or(cfg.TempDir, defaultTempDir))
	cfg.ReadOnly = cfg.ReadOnly || cfg.DryRun
	e := &Engine{
		cfg: cfg, dir: hostdir.Resolve(dir), origin: new(origin), wanted: &scope{all: true},
		unsynced: make(map[string]bool), attempts: make(map[string]int),
		failed: make(map[string]failure), skipped: make(map[string]memvfs.Version),
		checkouts: make(map[string]bool), modes: hostdir.NewModes(cfg.ExactModes),
	}
	e.exclude, err = ignore.Parse(cfg.Exclude)
	if err != nil {
		return nil, err
	}
	if err := e.open(ctx); err != nil {
		e.Close()
		return nil, err
	}
	e.storeFiles = hostdir.Inside(e.dir, cfg.StoreFiles)
	if e.top != nil && cfg.Gitignore {
		e.history = readIgnoreHistory(e.top)
	}
	return e, nil
}

func (e *Engine) open(ctx context.Context) (err error) {
	e.top, err = hostdir.Open(e.dir)
	e.made = errors.Is(err, fs.ErrNotExist)
	if err != nil && !e.made {
		return err
	}
	if err := e.resume(ctx); err != nil {
		return err
	}
	e.fresh = e.made
	if !e.made && e.cfg.Store == nil {
		names, err := e.top.Names()
		e.fresh = err == nil && len(names) == 0
	}
	switch {
	case e.made && e.cfg.MustExist:
		return err
	case e.cfg.ReadOnly:
		return nil
	case e.made:
		e.top, err = hostdir.Make(e.dir)
		if err != nil {
			return err
		}
		e.dir = hostdir.Resolve(e.dir)
		e.pair.place, err = placeOf(e.top, e.dir)
		if err != nil {
			return err
		}
	}
	e.stateDir, err = lockStateDir(ctx, e.top, &e.cfg)
	return err
}

// Dir is the directory's absolute path.
func (e *Engine) Dir() string { return e.dir }

// Fresh reports whether the directory was missing, or empty and never synced.
func (e *Engine) Fresh() bool { return e.fresh }

// Attach gives the engine its tree. The first Sync looks at everything.
func (e *Engine) Attach(fsys *memvfs.FS) {
	e.fsys, e.backlog = fsys.WithOrigin(e.origin), plumbing.Of(fsys).Backlog(e.cfg.Path)
}

// Hydrate is Attach for a tree that nobody uses yet, which it first fills from the directory.
func (e *Engine) Hydrate(ctx context.Context, fsys *memvfs.FS) error {
	e.fsys = fsys
	if err := fsys.Chtimes(e.cfg.Path, time.Time{}, time.Unix(0, -1<<62)); err != nil { // so that the host's wins
		return err
	}
	if err := e.Sync(ctx); err != nil {
		return err
	}
	if err := e.Failure(false); err != nil {
		return err
	}
	e.Attach(fsys)
	return nil
}

// Touch has the next Sync look at a path, relative to the top, and if deep at all beneath it.
func (e *Engine) Touch(name string, deep bool) {
	e.wantedMu.Lock()
	defer e.wantedMu.Unlock()
	e.wanted = e.including(e.wanted, name, deep)
}

// including returns s with all that a change at a path concerns.
func (e *Engine) including(s *scope, name string, deep bool) *scope {
	if dir, base := hostdir.Split(name); e.cfg.Gitignore && base == gitignore {
		return s.add(dir, true)
	}
	return s.add(name, deep)
}

// Pending reports whether something waits for the next Sync, the tree's changes aside.
func (e *Engine) Pending() bool {
	e.wantedMu.Lock()
	defer e.wantedMu.Unlock()
	return e.wanted != nil
}

// Retry has the next Sync try again what failed.
func (e *Engine) Retry() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name := range e.failed {
		e.Touch(name, true)
	}
}

// Sync carries over the tree's changes so far, and the host's at the paths that were touched.
// Both sides are durable when it returns. What fails for one entry is reported and does not stop
// the rest; see [Engine.Failure].
func (e *Engine) Sync(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.agreed == nil {
		return fs.ErrClosed
	}
	for left := maxPasses - 1; ; left-- {
		p := &pass{Engine: e, ctx: ctx}
		err := p.run()
		if err != nil {
			e.Touch(".", true) // whatever the pass had taken on
			p.again = errors.Is(err, fs.ErrNotExist) && e.stateDir != nil && !e.stateDir.intact(e.top)
		}
		if errors.Is(err, ErrVanished) && len(e.undoLog) > 0 && e.emptied() {
			err = errors.Join(err, e.undoDeletes())
		}
		if !p.again || left == 0 {
			return err
		}
	}
}

// Failure describes the entries that are out of step because something failed, or is nil. With
// unsaved, only those count at which the host lacks a change of the tree.
func (e *Engine) Failure(unsaved bool) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(e.failed)), func(name string) bool {
		return unsaved && !e.failed[name].unsaved
	})
	switch len(names) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%q is not in step: %w", names[0], e.failed[names[0]].err)
	}
	return fmt.Errorf("%q and %d more are not in step: %w", names[0], len(names)-1, e.failed[names[0]].err)
}

// Close lets go of the directory. Closing twice is fine.
func (e *Engine) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.trimUndoLog(0)
	if e.backlog != nil {
		e.backlog.Close()
	}
	if e.stateDir != nil {
		e.stateDir.close()
	}
	if e.top != nil {
		e.top.Close()
	}
	e.backlog, e.stateDir, e.top, e.agreed = nil, nil, nil, nil
}

// inTree turns a path relative to the top into the tree's own.
func (e *Engine) inTree(name string) string {
	if name == "." {
		return e.cfg.Path
	}
	return strings.TrimSuffix(e.cfg.Path, "/") + "/" + name
}

// relative is the reverse of inTree. A path above the top counts as the top.
func (e *Engine) relative(name string) string {
	if len(name) <= len(e.cfg.Path) || !memvfs.Within(name, e.cfg.Path) {
		return "."
	}
	return strings.TrimPrefix(name[len(e.cfg.Path):], "/")
}

func (e *Engine) report(event Event) {
	if e.cfg.Report != nil {
		e.cfg.Report(event)
	}
}

// transient reports whether an error only says that an entry is not as it was surveyed.
func transient(err error) bool {
	return slices.ContainsFunc([]error{
		errRaced, hostdir.ErrChanged, fs.ErrNotExist, fs.ErrExist, syscall.ENOTDIR, syscall.EISDIR, syscall.ELOOP,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

var errRaced = errors.New("it keeps changing")
