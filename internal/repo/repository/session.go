package repository

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
	"github.com/vfsmirror/vfsmirror/internal/store/layer"
)

// ErrTakenOver says that a store no longer owns its session.
var ErrTakenOver = errors.New("this store no longer owns its session")

// State is what a store durably records of its session.
type State struct {
	Name string `json:"name,omitempty"` // empty until a push has succeeded
	Head Head   `json:"head,omitzero"`  // whose layers are the rows that the store counts as sent
	// Pending are the commits that the store has tried to write since. Each is recorded first, which
	// tells its own push, whose response was lost, from one by a copy of its file.
	Pending []string `json:"pending,omitempty"`
	Next    string   `json:"next,omitempty"`   // the next push makes a new session of this name
	Lost    string   `json:"lost,omitempty"`   // how the store lost its session
	Origin  string   `json:"origin,omitempty"` // that session, once a conflict has been tried
}

// Err says why the store must take no more writes, or is nil.
func (s State) Err() error {
	switch {
	case s.Lost == "":
		return nil
	case s.isConflict() && s.Next == "":
		return fmt.Errorf("%w: %s; what had not been pushed is kept as the session %s", ErrTakenOver, s.Lost, s.Name)
	}
	return fmt.Errorf("%w: %s", ErrTakenOver, s.Lost)
}

// isConflict reports whether the store's session is a conflict that it has made.
func (s State) isConflict() bool { return s.Origin != "" && s.Name != "" && s.Name != s.Origin }

// makesConflict reports whether the next push is to be one.
func (s State) makesConflict() bool {
	return s.Origin != "" && s.Next != s.Origin && strings.Contains(s.Next, conflictMark)
}

func (s State) owns(head Head) bool {
	return head.Kind == SessionKind && (head.Commit == s.Head.Commit || slices.Contains(s.Pending, head.Commit))
}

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
	lost   string // as in State, where it may not have been recorded yet
	unsure bool   // a Sent has failed, and may have happened all the same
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
	// A head that is ahead keeps the layers that the store builds on, unless a copy of the store has let them go.
	keepsBase := head.Commit == state.Head.Commit || slices.EqualFunc(head.Base, state.Head.Layers, pack.Ref.Equal)
	if state.owns(head) && keepsBase {
		s.head = head
		return nil
	}
	return s.loseLocked(state, state.Name, head)
}

func (s *Session) loseLocked(state State, name string, head Head) error {
	state.Lost = fmt.Sprintf("%s was taken over by %s", name, head.Holder.Owner)
	if head.Kind != SessionKind || head.First != state.Head.First && !slices.Contains(state.Pending, head.First) {
		state.Lost = name + " was deleted"
	}
	s.lost = state.Lost
	if !s.unsure {
		_ = s.store.SetState(state) // or else KeepConflict records it
	}
	return state.Err()
}

func (s *Session) refreshLocked(ctx context.Context) error {
	head, err := s.repo.readHead(ctx, s.store.State().Name)
	if err != nil {
		return err
	}
	return s.seeLocked(ctx, head)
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
	if err := s.repo.beforeWriting(ctx); err != nil {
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
	return s.rememberTagLocked()
}

// rememberTagLocked spares the store's next push a request.
func (s *Session) rememberTagLocked() error {
	state := s.store.State()
	if s.unsure || s.head.Commit != state.Head.Commit || s.head.Tag == state.Head.Tag {
		return nil
	}
	state.Head = s.head
	return s.store.SetState(state)
}

// Reclaim is the takeover of a session by a store that has had it before. It reports whether the
// store still owns it; if not, it keeps what was not pushed, so that the store may be overwritten.
func (s *Session) Reclaim(ctx context.Context, name string, force bool) (owns bool, err error) {
	head, err := s.repo.Head(ctx, name, SessionKind)
	if err != nil {
		return false, err
	}
	owns, err = s.reclaim(ctx, name, head, force)
	if err != nil || owns {
		return owns, err
	}
	return false, s.KeepConflict(ctx)
}

func (s *Session) reclaim(ctx context.Context, name string, head Head, force bool) (owns bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.store.State()
	if state.Name == name && head.First != state.Head.First && !state.owns(head) { // and the store may be all that is left
		return false, nameError{"the store's session was deleted, and another is now named " + name, fs.ErrExist}
	}
	owns = state.Name == name && state.owns(head)
	ownLease := owns && head.Holder.Owner == s.lease.Owner // from before a crash
	if !force && !ownLease && s.repo.isHeld(head) {
		return false, held(name, head)
	}
	if !owns {
		if state.Lost == "" {
			_ = s.loseLocked(state, name, head)
		}
		return false, nil
	}
	state.Next, state.Lost, state.Origin = "", "", ""
	if err := s.store.SetState(state); err != nil {
		return false, err
	}
	s.head = head
	if s.lease.Time == 0 && !s.repo.isHeld(head) {
		return true, nil
	}
	if err := s.renewLocked(ctx); err != nil {
		return false, err
	}
	return true, s.rememberTagLocked()
}

// KeepConflict pushes a store that has lost its session as a new one, if it has unsent changes.
func (s *Session) KeepConflict(ctx context.Context) error {
	s.pushing.Lock()
	defer s.pushing.Unlock()
	if err := s.resolve(); err != nil {
		return err
	}
	if s.store.State().Lost == "" {
		if err := s.change(func(state *State) { state.Lost = s.lost }); err != nil {
			return err
		}
	}
	if diverged, err := s.store.Diverged(); err != nil || !diverged {
		return err
	}
	for n := 1; ; n++ {
		err := s.change(func(state *State) {
			if state.makesConflict() && n == 1 { // an earlier attempt may have got somewhere
				return
			}
			if state.Origin == "" {
				state.Origin = state.Name
			}
			if state.Origin == "" { // its first push was taken over before it knew
				state.Origin = state.Next
			}
			state.Next = conflictName(state.Origin, s.repo.now(), n)
		})
		if err == nil {
			err = s.push(ctx, PushOptions{})
		}
		if !errors.Is(err, fs.ErrExist) && !errors.Is(err, ErrTakenOver) || n == maxRaces {
			return err
		}
	}
}
