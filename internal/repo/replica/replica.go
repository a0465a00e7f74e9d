//go:build !js

package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/repo/repository"
	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/sink"
)

// A Tree is the open session in front of a store.
type Tree struct {
	Flush    func(context.Context) error // to the store alone
	Seal     func() error
	ReadOnly bool
	Logger   *slog.Logger
}

// A Replica pushes an open store. It is safe for concurrent use.
//
// One push runs at a time, and those who ask meanwhile share the next. Locks are taken in this
// order: turn, sessionMu, mu.
type Replica struct {
	store   linked
	tree    Tree // set by Start
	onFlush atomic.Bool
	wake    chan struct{} // holds a token once there may be something to push
	turn    chan struct{} // holds a token during a push

	sessionMu sync.Mutex
	session   *repository.Session // made on first use, since that opens the repository

	mu       sync.Mutex
	lease    repository.Lease
	next     *round // has yet to flush
	follower *Follower
	closed   bool
	since    time.Time // of the oldest write to the store that may not be pushed
	later    time.Time // likewise, of those after the running push began
	lastErr  error
}

type round struct {
	done chan struct{}
	err  error
}

// New returns the replica of a store that was opened with conn, and which it makes no use of until Start.
func New(store *boltstore.Store, conn *Connection) *Replica {
	conn.storePath = store.Path()
	r := &Replica{store: linked{store, conn}, wake: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
	r.lease.Owner = whereIs(store.Path())
	return r
}

// Start comes once the tree is loaded. It seals the tree of a store that has lost its session.
func (r *Replica) Start(tree Tree) error {
	r.tree = tree
	r.since = time.Time{}
	if r.store.Unsent() {
		r.since = time.Now()
	}
	r.lastErr = r.store.State().Err()
	if r.lastErr == nil || tree.ReadOnly {
		return nil
	}
	tree.Logger.Warn("vfsmirror: the store takes no writes until it is resumed", "error", r.lastErr)
	return tree.Seal()
}

// Connection is the store's.
func (r *Replica) Connection() *Connection { return r.store.conn }

// Stored notes a write to the store.
func (r *Replica) Stored() {
	r.mu.Lock()
	if r.since.IsZero() {
		r.since = time.Now()
	}
	if r.later.IsZero() {
		r.later = time.Now()
	}
	r.mu.Unlock()
	r.signal()
}

func (r *Replica) signal() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Flushed pushes, if every flush must.
func (r *Replica) Flushed(ctx context.Context) error {
	if !r.onFlush.Load() {
		return nil
	}
	if err := r.Push(ctx); err != nil {
		return ioError{err}
	}
	return nil
}

// Describe adds the store's link to its description.
func (r *Replica) Describe(info *sink.Info) {
	l := r.store.link()
	if l.repo.ID == "" {
		return
	}
	info.Repo = l.repo.locations(r.store.Path())[0]
	if opened := r.store.conn.repo.Load(); opened != nil {
		info.Repo = opened.Location()
	}
	if l.template != nil {
		info.Template, info.TemplateVersion = l.template.Name, l.template.Version
	}
	info.Session, info.Pushed = cmp.Or(l.state.Name, l.state.Next), l.state.Head.Pushed
	info.SessionID = l.state.Head.First
	info.Unpushed = l.hasSession() && (r.store.Unsent() || l.state.Name == "")
}

// Report adds how far the repository is behind to how far the store is.
func (r *Replica) Report(status *sink.Status) {
	if r.store.Link().Replica == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	status.PushLag, status.PushError = status.Lag, r.lastErr
	if !r.since.IsZero() && r.store.Unsent() {
		status.PushLag = max(status.Lag, time.Since(r.since))
	}
}

func (r *Replica) openSession(ctx context.Context) (*repository.Session, error) {
	r.sessionMu.Lock()
	defer r.sessionMu.Unlock()
	if r.session != nil {
		return r.session, nil
	}
	l := r.store.link()
	if l.repo.ID == "" {
		return nil, repository.ErrNoSession
	}
	opened, err := r.store.conn.open(ctx, l.repo)
	if err != nil {
		return nil, err
	}
	r.session = opened.Session(r.store, repository.Holder{})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.session.SetLease(r.lease)
	return r.session, nil
}

// takeTurn waits for the push that is running.
func (r *Replica) takeTurn(ctx context.Context) (end func(), _ error) {
	if r.tree.ReadOnly {
		return nil, fmt.Errorf("a push is recorded in the store, which is open for reading: %w", syscall.EROFS)
	}
	select {
	case r.turn <- struct{}{}:
		return func() { <-r.turn }, nil
	case <-r.store.conn.life.Done():
		return nil, fs.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Attach says where pushes go from now on. A nil repository is the store's own. It makes no request.
func (r *Replica) Attach(ctx context.Context, to *repository.Repository, name string) error {
	if err := repository.CheckName(name); err != nil {
		return err
	}
	end, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer end()
	if to == nil {
		to = r.store.conn.config.Repo
	}
	if to != nil {
		if err := r.useRepository(to); err != nil {
			return err
		}
	}
	session, err := r.openSession(ctx)
	if err != nil {
		return err
	}
	return session.Attach(name)
}

func (r *Replica) useRepository(to *repository.Repository) error {
	r.sessionMu.Lock()
	defer r.sessionMu.Unlock()
	l := r.store.link()
	if l.repo.ID == to.ID() {
		if r.session != nil {
			return nil
		}
		r.store.conn.repo.Store(to)
		return r.store.relink(to)
	}
	if l.template != nil || l.state.Name != "" {
		return foreign(l.repo, to)
	}
	r.session = nil
	r.store.conn.repo.Store(to)
	return r.store.SetLink(link{repo: addressOf(to, r.store.Path())}.encode())
}

// Push returns nil once the repository has every change made before the call. If ctx ends, the
// push goes on for the others.
func (r *Replica) Push(ctx context.Context) error {
	r.mu.Lock()
	mine := r.next
	if mine == nil {
		mine = &round{done: make(chan struct{})}
		r.next = mine
		go r.run(mine)
	}
	r.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		r.mu.Lock()
		defer r.mu.Unlock()
		return errors.Join(context.Cause(ctx), r.lastErr)
	}
}

func (r *Replica) run(mine *round) {
	defer close(mine.done)
	ctx := r.store.conn.life
	end, err := r.takeTurn(context.Background())
	r.mu.Lock()
	r.next = nil
	r.mu.Unlock()
	if err != nil {
		mine.err = err
		return
	}
	defer end()
	mine.err = r.pushInTurn(ctx, repository.PushOptions{})
}

// PushAlone is Push with options, in a push of its own, which ends with ctx.
func (r *Replica) PushAlone(ctx context.Context, opts repository.PushOptions) error {
	end, err := r.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer end()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.store.conn.life, cancel)()
	return r.pushInTurn(ctx, opts)
}

func (r *Replica) pushInTurn(ctx context.Context, opts repository.PushOptions) error {
	if r.store.conn.life.Err() != nil {
		return fs.ErrClosed
	}
	if err := r.tree.Flush(ctx); err != nil {
		return err
	}
	r.mu.Lock()
	r.later = time.Time{}
	r.mu.Unlock()
	err := adviseIfMoved(r.send(ctx, opts))
	if ctx.Err() != nil && err != nil {
		return err
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.since = r.later
		if !r.store.Unsent() {
			r.since = time.Time{}
		}
	}
	switch {
	case r.follower == nil: // the caller hears of it
	case err == nil && r.lastErr != nil:
		r.tree.Logger.Info("vfsmirror: pushing again")
	case err != nil && (r.lastErr == nil || errors.Is(err, repository.ErrTakenOver) && err.Error() != r.lastErr.Error()):
		r.tree.Logger.Error("vfsmirror: cannot push; changes stay in the store", "error", err)
	}
	r.lastErr = err
	return err
}

// errNotKept marks a takeover after which the store still has changes that the repository lacks.
var errNotKept = errors.New("what had not been pushed is only in the store so far")

func (r *Replica) send(ctx context.Context, opts repository.PushOptions) error {
	session, err := r.openSession(ctx)
	if err != nil {
		return err
	}
	founding := r.store.State().Name == ""
	err = session.Push(ctx, opts)
	if l := r.store.link(); err == nil && founding && l.template != nil {
		// The session has a record of its own now, and this one would outlive a machine that dies.
		_ = r.store.conn.repo.Load().Unrecord(ctx, *l.template) // removing the store tries again
	}
	if !errors.Is(err, repository.ErrTakenOver) {
		return err
	}
	keepErr := r.tree.Seal()
	if keepErr == nil {
		keepErr = r.tree.Flush(ctx)
	}
	if keepErr == nil {
		keepErr = session.KeepConflict(ctx)
	}
	if keepErr != nil {
		return fmt.Errorf("%w; %w: %w", err, errNotKept, keepErr)
	}
	if now := r.store.State().Err(); now != nil { // which names the conflict
		return now
	}
	return err
}

// CatchUp pushes, if there is a follower.
func (r *Replica) CatchUp(ctx context.Context) error {
	r.mu.Lock()
	followed := r.follower != nil
	r.mu.Unlock()
	if !followed {
		return nil
	}
	return r.Push(ctx)
}

// Finish comes before the store is closed. It stops the follower, which pushes what is left, and ends
// any other push.
func (r *Replica) Finish() (err error) {
	r.mu.Lock()
	r.closed = true
	follower := r.follower
	r.mu.Unlock()
	if follower != nil {
		err = follower.Stop()
	}
	r.store.conn.cancel()
	r.turn <- struct{}{}
	return err
}

// Close comes after the store is closed.
func (r *Replica) Close() { r.store.conn.Close() }
