package writeback

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vfsmirror/vfsmirror/sink"
)

// A Noter is the origin of a commit that carries notes: they become durable with that commit or
// not at all. See [memvfs.FS.WithOrigin].
type Noter interface {
	// Notes maps keys to new values; nil deletes. It is called under the tree's lock.
	Notes() map[string][]byte
}

// Notes returns the values kept beside the tree whose keys start with prefix. It flushes first.
func (s *Sink) Notes(ctx context.Context, prefix string) (map[string][]byte, error) {
	keeper, ok := s.store.(sink.NoteKeeper)
	if !ok {
		return nil, fmt.Errorf("this kind of store keeps no notes: %w", errors.ErrUnsupported)
	}
	if err := s.FlushStore(ctx); err != nil {
		return nil, err
	}
	return keeper.Notes(prefix)
}

// SetNotes queues notes behind all commits so far. A nil value deletes. Snapshots and forks leave
// notes out, and so does the salvage of a damaged store.
func (s *Sink) SetNotes(notes map[string][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.setNotesLocked(notes)
}

func (s *Sink) setNotesLocked(notes map[string][]byte) {
	for key, value := range notes {
		s.dirty.SetNote(key, value)
	}
	if len(notes) > 0 {
		s.changedLocked(time.Now().UnixNano())
	}
}
