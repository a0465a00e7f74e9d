package mirror_test

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func storePath(t *testing.T) string { return filepath.Join(t.TempDir(), "session.db") }

// openSession opens a store, and at the end of the test checks that it closes and verifies.
func openSession(t *testing.T, path string, opts mirror.Options) *mirror.Mirror {
	t.Helper()
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	m, err := mirror.Open(t.Context(), path, &opts)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, m.Close())
		if _, err := os.Stat(path); err == nil {
			_, err = mirror.Verify(context.Background(), path, &mirror.Options{LockWait: -1})
			require.True(t, err == nil || errors.Is(err, mirror.ErrInUse), "%v", err)
		}
	})
	return m
}

func reopenSession(t *testing.T, m *mirror.Mirror, opts mirror.Options) *mirror.Mirror {
	t.Helper()
	require.NoError(t, m.Close())
	return openSession(t, m.Path(), opts)
}

func dumpTree(t *testing.T, fsys *memvfs.FS) fstesting.Tree {
	t.Helper()
	tree, err := fstesting.Dump(fsys)
	require.NoError(t, err)
	return tree
}

// copyAsKilled copies an idle, open store's files, which are then as a kill would leave them.
func copyAsKilled(t *testing.T, path string) string {
	t.Helper()
	copied := storePath(t)
	for _, suffix := range []string{"", "-wal", "-lock"} {
		data, err := os.ReadFile(path + suffix)
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(copied+suffix, data, 0o600))
		}
	}
	return copied
}
