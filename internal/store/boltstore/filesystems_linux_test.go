package boltstore_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestAStoreWorksWithoutLinksOwnersOrModes(t *testing.T) {
	dir := hosttest.ExFAT(t)
	m := openSession(t, filepath.Join(dir, "store"), mirror.Options{})
	install(t, m.FS(), "/tree", 50, 1)
	want := dump(t, m)
	require.NoError(t, m.Fork(t.Context(), filepath.Join(dir, "fork"), nil))
	require.ErrorIs(t, m.Fork(t.Context(), filepath.Join(dir, "fork"), nil), os.ErrExist)
	requireStored(t, m)
	_, _, err := mirror.Compact(t.Context(), m.Path(), nil)
	require.NoError(t, err)
	for _, name := range []string{"store", "fork"} {
		m := openSession(t, filepath.Join(dir, name), mirror.Options{})
		require.Equal(t, want, dump(t, m))
		require.NoError(t, m.Close())
	}
}

// XFS has no room even for the lock file, and btrfs needs room to overwrite a page.
func TestDeletingFreesSpaceOnOtherFullFileSystems(t *testing.T) {
	for kind, size := range map[string]int64{"xfs": 300 * mebibyte, "btrfs": 128 * mebibyte} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			disk := powercut.Format(t, size, kind)
			path := filepath.Join(disk.Dir, "store")
			m := openSession(t, path, mirror.Options{})
			install(t, m.FS(), "/old", 1500, 1)
			requireStored(t, m)
			disk.Fill(0)
			if kind == "xfs" {
				for i := 0; os.WriteFile(filepath.Join(disk.Dir, fmt.Sprint(i)), nil, 0o600) == nil; i++ {
					require.Less(t, i, 100_000, "it never runs out of inodes")
				}
			}

			m = openSession(t, path, mirror.Options{})
			require.NoError(t, m.FS().RemoveAll("/old"))
			require.NoError(t, m.FS().Flush(t.Context()))
			_, err := mirror.Open(t.Context(), path, &mirror.Options{LockWait: -1})
			require.ErrorIs(t, err, mirror.ErrInUse)
			install(t, m.FS(), "/again", 800, 2)
			requireStored(t, m)
		})
	}
}

func TestMappingsAreInProportionToTheFile(t *testing.T) {
	m := openSession(t, filepath.Join(t.TempDir(), "store"), mirror.Options{})
	install(t, m.FS(), "/tree", 20, 1)
	require.NoError(t, m.FS().Flush(t.Context()))
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	var mapped int64
	for line := range strings.Lines(string(maps)) {
		if strings.HasSuffix(line, m.Path()+"\n") {
			var from, to int64
			_, err := fmt.Sscanf(line, "%x-%x", &from, &to)
			require.NoError(t, err)
			mapped += to - from
		}
	}
	require.Positive(t, mapped)
	require.LessOrEqual(t, mapped, 2*m.Info().StoreBytes)
}
