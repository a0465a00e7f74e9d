package repository

import (
	"context"
	"errors"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// A Store is the local side of a session.
type Store interface {
	// State is the one last recorded. After a failed Sent, only a successful Outgoing makes it certain.
	State() State
	SetState(State) error
	// Template is the store's, or nil.
	Template() *TemplateRef
	// Unsent reports whether rows have changed since the last Sent.
	Unsent() bool
	// Diverged is Unsent, but leaves out changes that only free space.
	Diverged() (bool, error)
	// Outgoing returns those rows, or all. One is open at a time.
	Outgoing(all bool) (Outgoing, error)
}

// An Outgoing is what a store has to send, as of one commit.
type Outgoing interface {
	// Rows returns the changed rows. If whole, they are all rows but those of chunks.
	Rows() (rows layer.Layer, whole bool)
	// Extents returns those to send: the new ones, or all if whole.
	Extents() []uint64
	// Chunks returns the rows of all extents that have been sent before.
	Chunks() (layer.Layer, error)
	// Resend adds some of those to Extents.
	Resend(ids []uint64)
	AppendExtent(dst []byte, id uint64) ([]byte, error)
	// Sent records, in one step, that the rows and these chunks were sent.
	Sent(chunks layer.Layer, state State) error
	Close()
}

// A Session sends a store's changes to its head. It is safe for concurrent use.
type Session struct {
	repo  *Repository
	store Store

	pushing sync.Mutex // taken first; lets the lease be renewed during an upload

	mu     sync.Mutex // held while the head or the state is written
	head   Head       // as last seen in the bucket, which may be ahead of the state's
	lease  Lease
	seen   bool  // head is from the bucket, and not just the state's
	lost   State // the one that says so, which may not have been recorded yet
	unsure bool  // a Sent has failed, and may have happened all the same
}

// Session returns the session of a store. It makes no request.
func (r *Repository) Session(store Store, holder Holder) *Session {
	return &Session{repo: r, store: store, head: store.State().Head, lease: Lease{Holder: holder}}
}

// SetLease sets the lease that each later write of the head takes.
func (s *Session) SetLease(lease Lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease = lease
}

// resolve finds out what a failed Sent has left. It needs s.pushing.
func (s *Session) resolve() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.unsure {
		return nil
	}
	out, err := s.store.Outgoing(false)
	if err != nil {
		return err
	}
	out.Close()
	s.unsure = false
	return nil
}

// change records a change to the state. It needs s.pushing.
func (s *Session) change(edit func(*State)) error {
	if err := s.resolve(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.store.State()
	edit(&state)
	return s.store.SetState(state)
}

// Attach makes the next push create a session of this name, unless the store has it already.
func (s *Session) Attach(name string) error {
	if err := CheckName(name); err != nil {
		return err
	}
	s.pushing.Lock()
	defer s.pushing.Unlock()
	state, next := s.store.State(), name
	if state.Name == name && (state.Lost == "" || state.isConflict()) {
		next = ""
	}
	if state.Next == next {
		return nil
	}
	return s.change(func(state *State) { state.Next = next })
}

// seeLocked takes note of the session's head. If that is no longer the store's, it returns why.
func (s *Session) seeLocked(ctx context.Context, head Head) error {
	state := s.store.State()
	if head.Tag == "" {
		return s.repo.missingHead(ctx, state.Name)
	}
	if !state.canFollow(head) {
		return s.loseLocked(state, state.Name, head)
	}
	s.head, s.seen = head, true
	return nil
}

func (s *Session) loseLocked(state State, name string, head Head) error {
	s.lost = state.losing(name, head)
	if !s.unsure {
		_ = s.store.SetState(s.lost) // or else KeepConflict records it
	}
	return s.lost.Err()
}

// refreshLocked reads the head. One that the store owns also shows that the repository is the right one.
func (s *Session) refreshLocked(ctx context.Context) error {
	state := s.store.State()
	head, err := s.repo.readHead(ctx, state.Name)
	if errors.Is(err, pack.ErrDamaged) || err == nil && !state.owns(head) {
		if err := s.repo.beforeWriting(ctx); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return s.seeLocked(ctx, head)
}

// prepareLocked comes before each write over the head. The first must not go by the state's tag
// alone, since some servers take any tag for a head that is missing.
func (s *Session) prepareLocked(ctx context.Context) error {
	if err := s.repo.proveOnce(ctx); err != nil || s.seen {
		return err
	}
	return s.refreshLocked(ctx)
}

// Renew writes the head again with a fresh lease, unless two thirds of the last are left.
func (s *Session) Renew(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.head.Holder == s.lease.Holder && s.head.Expires.Sub(s.repo.now()) > s.lease.Time*2/3 {
		return nil
	}
	return s.renewLocked(ctx)
}

func (s *Session) renewLocked(ctx context.Context) error {
	state := s.store.State()
	if state.Lost != "" || state.Name == "" || state.Next != "" || s.unsure {
		return state.Err()
	}
	if err := s.prepareLocked(ctx); err != nil {
		return err
	}
	return again(state.Name, func() error {
		next := s.head
		s.repo.grant(&next, s.lease)
		if next.Commit == state.Head.Commit { // so the store builds on these layers
			next.Base = nil
		}
		head, err := s.repo.swap(ctx, state.Name, s.head, next)
		if err != nil && !errors.Is(err, errChanged) {
			return err
		}
		if lost := s.seeLocked(ctx, head); lost != nil {
			return lost
		}
		return err
	})
}

// Release lets the lease go, if there is one.
func (s *Session) Release(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lease.Time = 0
	if s.repo.isHeld(s.head) {
		if err := s.renewLocked(ctx); err != nil {
			return err
		}
	}
	state := s.store.State()
	if s.unsure || s.head.Commit != state.Head.Commit || s.head.Tag == state.Head.Tag {
		return nil
	}
	state.Head = s.head // so that the next follower knows that it has no lease
	return s.store.SetState(state)
}
