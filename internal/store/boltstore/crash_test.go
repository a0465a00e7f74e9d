//go:build unix

package boltstore_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/crashsim"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestTortureCrashStates(t *testing.T) { crashsim.Crashes(t, boot, nil, testenv.Size(250, 100_000)) }

func TestTortureFaults(t *testing.T) {
	crashsim.Faults(t, boot, nil, testenv.Size(2, 4), testenv.Size(47, 1))
}

func TestTortureForks(t *testing.T) {
	crashsim.Forks(t, boot, testenv.Size(2, 16), testenv.Size(23, 1))
}

func TestAFailedCreateLeavesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), storeName)
	for _, failing := range []string{"place", "syncdir"} {
		opts := boltstore.Hooked(func(call, of string, do func() error) error {
			if err := do(); call != failing || filepath.Base(of) != storeName {
				return err
			}
			return syscall.EIO
		}, 0)
		require.ErrorIs(t, opts.Create(t.Context(), path, func(*boltstore.Store) error { return nil }), syscall.EIO)
		left, err := os.ReadDir(filepath.Dir(path))
		require.NoError(t, err)
		require.Empty(t, left, failing)
	}
}

func TestTortureLargeFaults(t *testing.T) {
	crashsim.LargeFaults(t, boot, 9*mebibyte, testenv.Size(91, 3))
}
