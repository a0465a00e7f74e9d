package boltstore_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestADeviceThatFailsReadsGivesErrorsUntilItHeals(t *testing.T) {
	t.Parallel()
	disk := powercut.New(t, 32*mebibyte)
	path, large := filepath.Join(disk.Dir, "store"), noise(1, 4*mebibyte)
	m := openSession(t, path, mirror.Options{})
	require.NoError(t, errors.Join(m.FS().WriteFile("/large", large, 0o644), m.FS().Flush(t.Context())))
	require.NoError(t, errors.Join(m.FS().WriteFile("/journaled", []byte("kept"), 0o644), m.FS().Flush(t.Context())))
	want := dump(t, m)
	disk.Cut()
	_ = m.Close()
	disk.Reboot()

	failsUntilHealed := func(what string, read func() error) {
		heal := disk.FailReads()
		err := read()
		heal()
		require.ErrorIs(t, err, syscall.EIO, what)
		require.NoError(t, read(), what)
	}
	readLarge := func() error {
		data, err := m.FS().ReadFile("/large")
		require.True(t, err != nil || bytes.Equal(large, data))
		return err
	}
	failsUntilHealed("verify", func() error {
		_, err := mirror.Verify(t.Context(), path, nil)
		return err
	})
	failsUntilHealed("open", func() (err error) {
		m, err = mirror.Open(t.Context(), path, &mirror.Options{ReadOnly: true, Cache: memvfs.NewCache(0), Logger: quiet})
		return err
	})
	failsUntilHealed("read through our mapping", readLarge)
	require.Equal(t, want, dump(t, m))
	require.NoError(t, m.Close())

	m = openSession(t, path, mirror.Options{Cache: memvfs.NewCache(0)})
	require.NoError(t, errors.Join(m.FS().Remove("/journaled"), m.FS().Flush(t.Context())))
	failsUntilHealed("read through bbolt", readLarge)
	require.NoError(t, m.FS().Truncate("/large", 100))
	requireStored(t, m)
}
