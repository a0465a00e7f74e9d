package mirror_test

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/sink"
)

var errUnplugged = errors.New("unplugged")

type flakyStore struct {
	*boltstore.Store
	failing atomic.Bool
}

func (s *flakyStore) Write(b *sink.Batch) error {
	if s.failing.Load() {
		return errUnplugged
	}
	return s.Store.Write(b)
}

// failingSession has flushed /safe, and cannot flush /queued.
func failingSession(t *testing.T) (*mirror.Mirror, *flakyStore) {
	bolt, err := boltstore.Open(t.Context(), storePath(t), nil)
	require.NoError(t, err)
	store := &flakyStore{Store: bolt}
	m, err := mirror.OpenStore(t.Context(), store, &mirror.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	writeFiles(t, m.FS(), "/safe", "safe")
	require.NoError(t, m.FS().Flush(t.Context()))
	store.failing.Store(true)
	writeFiles(t, m.FS(), "/queued", "queued")
	return m, store
}

func TestShutdownThatFailsCanBeRetried(t *testing.T) {
	m, store := failingSession(t)
	require.ErrorIs(t, m.Shutdown(t.Context()), errUnplugged)
	require.ErrorIs(t, m.Status().LastError, errUnplugged)
	require.ErrorIs(t, m.FS().Mkdir("/late", 0o755), syscall.EROFS)
	requireFile(t, m.FS(), "/queued", "queued")
	_, err := mirror.Open(t.Context(), m.Path(), &mirror.Options{LockWait: -1})
	require.ErrorIs(t, err, mirror.ErrInUse)

	rescued := storePath(t)
	require.NoError(t, m.Fork(t.Context(), rescued, nil))
	store.failing.Store(false)
	require.NoError(t, m.Shutdown(t.Context()))
	for _, path := range []string{m.Path(), rescued} {
		requireFile(t, openSession(t, path, mirror.Options{}).FS(), "/queued", "queued")
	}
}

func TestCloseReportsWhatItCouldNotFlushAndLetsGo(t *testing.T) {
	m, _ := failingSession(t)
	require.ErrorIs(t, m.Close(), errUnplugged)
	require.ErrorIs(t, m.Close(), errUnplugged)
	tree := dumpTree(t, openSession(t, m.Path(), mirror.Options{LockWait: -1}).FS())
	require.Contains(t, tree, "/safe")
	require.NotContains(t, tree, "/queued")
}
