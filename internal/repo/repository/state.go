package repository

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/repo/pack"
)

// maxPending bounds [State.Pending]. Forgetting a commit can only make a store think that it was
// taken over, which loses nothing.
const maxPending = 16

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
	Undone  bool     `json:"undone,omitempty"` // the repository has lost pushes, so the store may be all that has them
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

// Knows reports whether the store has, or may have, pushed to a name.
func (s State) Knows(name string) bool {
	return s.Name == name || s.Origin == name || s.Next == name && len(s.Pending) > 0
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

// isOf reports whether a head is that of the store's session, whoever owns it now.
func (s State) isOf(head Head) bool {
	return head.Kind == SessionKind && (head.First == s.Head.First || slices.Contains(s.Pending, head.First))
}

// hasLayers reports whether these are the layers that the store counts as sent.
func (s State) hasLayers(layers []pack.Ref) bool {
	return slices.EqualFunc(layers, s.Head.Layers, pack.Ref.Equal)
}

// canFollow reports whether the store's next push can follow a head. One that is ahead of the store
// keeps the layers that the store builds on, unless a copy of the store has let them go.
func (s State) canFollow(head Head) bool {
	return s.owns(head) && (s.hasLayers(head.Layers) || s.hasLayers(head.Base))
}

// trying returns the state that must be recorded before commit is written over a head.
func (s State) trying(commit string, over Head) State {
	s.Pending = append(slices.Clone(s.Pending), commit)
	if len(s.Pending) > maxPending {
		oldest := slices.IndexFunc(s.Pending, func(commit string) bool { return commit != over.Commit && commit != over.First })
		s.Pending = slices.Delete(s.Pending, oldest, oldest+1)
	}
	return s
}

// losing returns the state of a store that has found a head which it cannot follow.
func (s State) losing(name string, head Head) State {
	switch {
	case !s.isOf(head):
		s.Lost = name + " was deleted"
	case head.First == s.Head.First && head.Seq <= s.Head.Seq:
		s.Lost, s.Undone = name+" has gone back to before this store's last push, as if the repository were an older copy", true
	default:
		s.Lost = fmt.Sprintf("%s was taken over by %s", name, head.Holder.Owner)
	}
	return s
}
