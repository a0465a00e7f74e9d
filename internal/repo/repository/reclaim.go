package repository

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
)

// Reclaim is the takeover of a session by a store that has had it before. It reports whether the
// store still owns it; if not, it keeps what was not pushed, so that the store may be overwritten.
func (s *Session) Reclaim(ctx context.Context, name string, force bool) (owns bool, err error) {
	err = again(name, func() (err error) {
		owns, err = s.reclaim(ctx, name, force)
		return err
	})
	if err != nil || owns {
		return owns, err
	}
	return false, s.KeepConflict(ctx)
}

func (s *Session) reclaim(ctx context.Context, name string, force bool) (owns bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	head, err := s.repo.Head(ctx, name, SessionKind)
	if err != nil {
		return false, err
	}
	state := s.store.State()
	leftAsConflict := state.Origin == name && state.Name != name
	if !state.isOf(head) && !leftAsConflict { // and the store may be all that is left
		return false, nameError{"the store's session was deleted or never made, and another is now named " + name, fs.ErrExist}
	}
	founding := head.First != state.Head.First // the store has not recorded the push that made it
	owns = state.canFollow(head) || founding && state.owns(head)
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
	state.Next, state.Lost, state.Origin, state.Undone = "", "", "", false
	if founding {
		state.Next = name
	}
	err = s.fenceLocked(ctx, name, state, head)
	return err == nil, err
}

// fenceLocked gives a head that the store owns a new commit, which no copy of the store's file knows.
func (s *Session) fenceLocked(ctx context.Context, name string, state State, head Head) error {
	if err := s.repo.beforeWriting(ctx, ifWrongTag); err != nil {
		return err
	}
	next := head
	next.Seq, next.Commit = head.Seq+1, rand.Text()
	s.repo.grant(&next, s.lease)
	upToDate := state.hasLayers(head.Layers)
	if upToDate {
		next.Base = nil
	}
	if err := s.store.SetState(state.trying(next.Commit, head)); err != nil {
		return err
	}
	next, err := s.repo.swap(ctx, name, head, next)
	if err != nil || !upToDate { // then its next push reads the head
		return err
	}
	s.head, s.seen = next, true
	state.Head, state.Pending = next, nil
	return s.store.SetState(state)
}

// KeepConflict pushes a store that has lost its session as a new one, if it has anything that the
// repository lacks.
func (s *Session) KeepConflict(ctx context.Context) error {
	s.pushing.Lock()
	defer s.pushing.Unlock()
	if err := s.resolve(); err != nil {
		return err
	}
	if s.store.State().Lost == "" {
		if err := s.change(func(state *State) { state.Lost, state.Undone = s.lost.Lost, s.lost.Undone }); err != nil {
			return err
		}
	}
	diverged, err := s.store.Diverged()
	if err != nil || !diverged && !s.store.State().Undone {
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
