package logstore

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/schema"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A session is the little of a mirror.Mirror that these tests need, as that package imports this one.
type session struct {
	*Store
	fsys *memvfs.FS
	sink *writeback.Sink
}

// startSession returns one that writes only when it is flushed, and caches nothing.
func startSession(store *Store) (*session, error) {
	s := &session{Store: store}
	s.sink = writeback.New(store, &writeback.Options{Logger: slog.New(slog.DiscardHandler), After: func(time.Duration, func()) {}})
	b := memvfs.NewBuilder(&memvfs.Options{Sink: s.sink, Cache: memvfs.NewCache(0)})
	err := s.sink.Load(b, nil)
	if err == nil {
		s.fsys = b.Build()
		err = s.sink.StoreRoots(s.fsys)
	}
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return s, nil
}

func (s *session) FS() *memvfs.FS { return s.fsys }

func (s *session) Close() error { return errors.Join(flush(s), s.sink.Close()) }

func (s *session) CreateSnapshot(_ context.Context, name string) (schema.Snapshot, error) {
	if err := flush(s); err != nil {
		return schema.Snapshot{}, err
	}
	return s.Store.CreateSnapshot(name, time.Now())
}

func (s *session) DeleteSnapshot(_ context.Context, name string) error {
	return s.Store.DeleteSnapshot(name)
}

func (s *session) OpenSnapshot(_ context.Context, name string) (*memvfs.Frozen, error) {
	unpin := s.fsys.Pin()
	entries, err := s.ReadSnapshot(name)
	if err != nil {
		unpin()
		return nil, err
	}
	return plumbing.NewFrozen(entries, unpin)
}
