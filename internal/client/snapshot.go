package client

import (
	"context"
	"fmt"
	"slices"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// DeleteSnapshots deletes nothing unless every name is a snapshot's, so that a typo is harmless.
func DeleteSnapshots(ctx context.Context, s live.Session, names []string) error {
	list, err := s.Snapshots(ctx)
	if err != nil {
		return err
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if !slices.ContainsFunc(list, func(s mirror.Snapshot) bool { return s.Name == name }) {
			return fmt.Errorf("there is no snapshot %q", name)
		}
	}
	for _, name := range names {
		if err := s.DeleteSnapshot(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// AtSnapshot returns a session whose listings are of a snapshot, until release is called.
func AtSnapshot(s live.Session, name string) (_ live.Session, release func()) {
	at := &atSnapshot{Session: s, name: name}
	return at, at.close
}

// A listing may have the session load all of the snapshot, so from the second on they come from one copy.
type atSnapshot struct {
	live.Session
	name   string
	listed bool
	tree   *memvfs.Frozen
}

func (s *atSnapshot) List(ctx context.Context, name string, q live.Query) (*live.Listing, error) {
	if !s.listed {
		s.listed, q.At = true, s.name
		return s.Session.List(ctx, name, q)
	}
	if s.tree == nil {
		all, err := s.Session.List(ctx, "/", live.Query{Depth: -1, At: s.name})
		if err == nil {
			s.tree, err = plumbing.NewFrozen(all.Entries, all.Close)
		}
		if err != nil {
			return nil, err
		}
	}
	if q.Follow {
		e, err := s.tree.Lookup(name)
		if err != nil {
			return nil, err
		}
		name = e.Path
	}
	entries, err := s.tree.List(name, q.Depth)
	return &live.Listing{Entries: entries}, err
}

func (s *atSnapshot) close() {
	if s.tree != nil {
		s.tree.Close()
	}
}
