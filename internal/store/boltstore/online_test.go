package boltstore_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// closedStoreOfSmallFiles has so many that a copy of it takes several transactions.
func closedStoreOfSmallFiles(t *testing.T) string {
	m := openSession(t, filepath.Join(t.TempDir(), "store"), mirror.Options{})
	for i := range 12_000 {
		require.NoError(t, m.FS().WriteFile(fmt.Sprint("/", i), noise(i, 1500), 0o644))
	}
	require.NoError(t, m.Close())
	return m.Path()
}

func TestAReopenedStoreIsCompactedAfterAWrite(t *testing.T) {
	m := openSession(t, closedStoreOfSmallFiles(t), mirror.Options{})
	require.NoError(t, m.FS().Remove("/0"))
	_, _, err := m.Compact(t.Context())
	require.NoError(t, err)
	requireStored(t, m)
}

func TestAnOpenStoreIsNotCompactedOverALeafThatNoWriteHasChecked(t *testing.T) {
	path := closedStoreOfSmallFiles(t)
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	// The extent takes the key of an earlier one, which a copy would then overwrite.
	value := bytes.Index(file, noise(6000, 1500))
	key := bytes.LastIndex(file[:value], []byte("x\x00\x00\x00\x00\x00\x00"))
	binary.BigEndian.PutUint64(file[key+1:], 100)
	require.NoError(t, os.WriteFile(path, file, 0o600))

	m, err := mirror.Open(t.Context(), path, nil)
	require.NoError(t, err)
	defer m.Close()
	require.NoError(t, m.FS().Mkdir("/new", 0o755))
	_, _, err = m.Compact(t.Context())
	require.ErrorContains(t, err, "has keys out of place")
}

func TestWritingGoesOnAfterACopyThatCouldNotBeOpenedAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "store")
	testenv.Need(t, os.Symlink("missing", path+".dangling") == nil, "symlinks")
	failOpening := false
	store, err := boltstore.Open(t.Context(), path, boltstore.Hooked(func(call, _ string, do func() error) error {
		if call != "place" || !failOpening {
			return do()
		}
		copied := path + "-vfsmirror-tmp"
		require.NoError(t, errors.Join(os.Rename(copied, path+".aside"), os.Rename(path+".dangling", copied)))
		return errors.Join(do(), os.Rename(path+".aside", path))
	}, 0))
	require.NoError(t, err)
	m, err := mirror.OpenStore(t.Context(), store, &mirror.Options{Logger: quiet})
	require.NoError(t, err)
	defer m.Close()

	failOpening = true
	_, _, err = m.Compact(t.Context())
	require.ErrorIs(t, err, os.ErrNotExist)
	require.NoError(t, m.FS().WriteFile("/later", noise(1, mebibyte), 0o644))
	requireStored(t, m)
}
