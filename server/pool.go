package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

const (
	// openLimit is how long a session may take to open, whoever still waits for it.
	openLimit = 5 * time.Minute
	// drainLimit is how long the requests under way have when the server closes.
	drainLimit = 2 * time.Second
	// parallelCloses bounds the sessions that are pushed at once when many close.
	parallelCloses = 32
)

var errClosing = protocol.Errorf(protocol.ErrNotServing, "the server is closing")

// A pool holds the open sessions. A name is in it from before its store is touched until after that is
// closed, so no two things ever happen to one store at once. mu is never held during I/O.
type pool struct {
	opts   *Options
	stores *stores
	close  func() error

	ctx     context.Context // ends when the pool starts to close
	cancel  context.CancelFunc
	running sync.WaitGroup

	opens     atomic.Int64
	unflushed atomic.Int64 // as of the last sweep

	mu       sync.Mutex
	sessions map[string]*session
	charged  int64 // for all sessions
}

func newPool(opts *Options, stores *stores) *pool {
	p := &pool{opts: opts, stores: stores, sessions: make(map[string]*session)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.close = sync.OnceValue(p.closeAll)
	p.running.Go(p.keepBudget)
	return p
}

// An opener returns a session's mirror, or nil if there is to be none.
type opener func(context.Context) (*mirror.Mirror, error)

// acquire returns a session, which stays open until release.
func (p *pool) acquire(ctx context.Context, name string) (*session, error) {
	for {
		s, _, err := p.use(ctx, name, func(ctx context.Context) (*mirror.Mirror, error) { return p.stores.resume(ctx, name) })
		switch {
		case err != nil:
			return nil, err
		case s == nil: // it was being made or deleted
		case takenOver(s.mirror):
			p.release(s)
			_ = p.retire(s) // which logs it
		default:
			return s, nil
		}
	}
}

// alone calls open at a time when the session is not open, and keeps what that returns. If the session
// is open, it first calls ifOpen.
func (p *pool) alone(ctx context.Context, name string, open opener, ifOpen func(*session) error) error {
	for {
		s, mine, err := p.use(ctx, name, open)
		if s != nil {
			p.release(s)
		}
		if mine || err != nil {
			return err
		}
		if s != nil {
			if err := ifOpen(s); err != nil {
				return err
			}
		}
	}
}

// use returns the session of a name, for which it calls open if the pool lacks it. mine says that it did.
// With no error either, a nil session says that an opener gave none.
func (p *pool) use(ctx context.Context, name string, open opener) (_ *session, mine bool, _ error) {
	if err := repo.CheckName(name); err != nil {
		return nil, false, err
	}
	s, mine, err := p.enter(ctx, name, open)
	if err != nil {
		return nil, false, err
	}
	select {
	case <-s.opened:
	case <-ctx.Done():
		p.release(s)
		return nil, mine, ctx.Err()
	}
	if s.mirror != nil {
		return s, mine, nil
	}
	p.release(s)
	if !mine {
		return nil, false, nil // another caller's failure need not be this one's
	}
	return nil, true, s.err
}

// enter counts the caller as a user of a session that is open or opening.
func (p *pool) enter(ctx context.Context, name string, open opener) (_ *session, mine bool, _ error) {
	for {
		p.mu.Lock()
		s := p.sessions[name]
		switch {
		case p.ctx.Err() != nil:
			p.mu.Unlock()
			return nil, false, errClosing
		case s == nil && len(p.sessions) < p.opts.MaxOpen:
			s, mine = &session{name: name, opened: make(chan struct{}), closed: make(chan struct{})}, true
			p.sessions[name] = s
			p.running.Go(func() { p.open(s, open) })
		case s == nil:
			s = p.makeRoomLocked()
		}
		if s != nil && !s.closing {
			s.users++
			s.using.Add(1)
			p.mu.Unlock()
			return s, mine, nil
		}
		p.mu.Unlock()
		if s == nil {
			return nil, false, protocol.Errorf(protocol.ErrNotServing, "all %d sessions that the server may have open are in use", p.opts.MaxOpen)
		}
		select {
		case <-s.closed:
		case <-ctx.Done():
			return nil, false, ctx.Err()
		}
	}
}

// makeRoomLocked returns a session that is closing, or nil if all are in use.
func (p *pool) makeRoomLocked() *session {
	var oldest, closing *session
	for _, s := range p.sessions {
		if s.closing {
			closing = s
		} else if s.users == 0 && s.isOpen() && (oldest == nil || s.lastUsed.Before(oldest.lastUsed)) {
			oldest = s
		}
	}
	if oldest == nil {
		return closing
	}
	oldest.closing = true
	p.running.Go(func() { _ = p.finish(oldest) }) // which logs it
	return oldest
}

func (p *pool) open(s *session, open opener) {
	ctx, cancel := context.WithTimeout(p.ctx, openLimit)
	defer cancel()
	defer close(s.opened)
	m, err := open(ctx)
	if err != nil && p.ctx.Err() != nil {
		err = errClosing
	}
	if m == nil {
		s.err = err
		p.forget(s)
		return
	}
	p.opens.Add(1)
	p.start(s, m)
}

// retain adds a user to a session that has one.
func (p *pool) retain(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users++
	s.using.Add(1)
}

func (p *pool) release(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
	s.using.Done()
}

// retire closes a session, in use or not, and returns once it has left the pool.
func (p *pool) retire(s *session) error {
	<-s.opened
	p.mu.Lock()
	first := !s.closing && s.mirror != nil
	s.closing = true
	p.mu.Unlock()
	if first {
		return p.finish(s)
	}
	<-s.closed
	return nil
}

// finish is called once for an open session, by whoever marked it as closing.
func (p *pool) finish(s *session) error {
	defer p.forget(s)
	err := s.stop()
	if err != nil {
		p.opts.Logger.Error("server: a session did not close cleanly", "session", s.name, "error", err)
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (p *pool) forget(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.sessions, s.name)
	close(s.closed)
}

func (p *pool) all() []*session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.sessions))
}

func (p *pool) closeAll() error {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	deadline := time.Now().Add(drainLimit)
	sessions := p.all()
	errs := make([]error, len(sessions))
	var closing errgroup.Group
	closing.SetLimit(parallelCloses)
	for i, s := range sessions {
		closing.Go(func() error {
			for p.inUse(s) && time.Now().Before(deadline) {
				time.Sleep(10 * time.Millisecond)
			}
			errs[i] = p.retire(s)
			return nil
		})
	}
	_ = closing.Wait() // errs has them all
	p.running.Wait()
	p.stores.peers.leave()
	return errors.Join(errs...)
}

func (p *pool) inUse(s *session) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return s.users > 0
}
