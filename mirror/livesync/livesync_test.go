//go:build linux || darwin

package livesync_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
)

func serve(t *testing.T, opts *live.Options) (*mirror.Mirror, *live.Client) {
	m, err := mirror.Open(t.Context(), filepath.Join(t.TempDir(), "s.db"), &mirror.Options{MaxBytes: 1 << 20})
	require.NoError(t, err)
	server, err := live.Serve(m, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(server.Close(), m.Close())) })
	var client *live.Client
	require.Eventually(t, func() bool {
		client, err = live.Dial(t.Context(), m.Path())
		return err == nil
	}, time.Minute, time.Millisecond)
	return m, client
}

func TestSync(t *testing.T) {
	m, client := serve(t, livesync.Offer(nil))
	dir := filepath.Join(t.TempDir(), "dir")
	require.NoError(t, errors.Join(os.Mkdir(dir, 0o755), m.FS().WriteFile("/ours", []byte("ours"), 0o644),
		os.WriteFile(dir+"/theirs", nil, 0o644), os.WriteFile(dir+"/excluded", nil, 0o644)))
	events := map[string]dirsync.Event{}
	opts := &dirsync.Options{Policy: dirsync.Policy{Exclude: []string{"excluded"}, Report: func(e dirsync.Event) { events[e.Path] = e }}}
	require.NoError(t, livesync.Sync(t.Context(), client, dir, opts))
	assert.Equal(t, map[string]dirsync.Event{
		"ours":   {Kind: dirsync.Added, Side: dirsync.Directory, Path: "ours"},
		"theirs": {Kind: dirsync.Added, Side: dirsync.Session, Path: "theirs"},
	}, events)
	assert.FileExists(t, dir+"/ours")

	require.NoError(t, os.WriteFile(dir+"/large", bytes.Repeat([]byte("x"), 2<<20), 0o644))
	err := livesync.Sync(t.Context(), client, dir, opts)
	assert.ErrorIs(t, err, livesync.ErrIncomplete)
	assert.ErrorIs(t, err, syscall.ENOSPC)
	assert.Error(t, events["large"].Err)

	require.NoError(t, os.RemoveAll(dir))
	assert.ErrorIs(t, livesync.Sync(t.Context(), client, dir, nil), dirsync.ErrVanished)
}

func TestWatchCarriesTheLastChangeOver(t *testing.T) {
	m, client := serve(t, livesync.Offer(nil))
	dir := t.TempDir()
	require.NoError(t, m.FS().WriteFile("/first", nil, 0o644))
	ctx, cancel := context.WithCancel(t.Context())
	err := livesync.Watch(ctx, client, dir, &dirsync.Options{Policy: dirsync.Policy{Report: func(e dirsync.Event) {
		if e.Path == "first" {
			assert.NoError(t, m.FS().WriteFile("/last", nil, 0o644))
			cancel()
		}
	}}})
	assert.ErrorIs(t, err, context.Canceled)
	assert.FileExists(t, dir+"/last")
}

func TestTheOwnerDecides(t *testing.T) {
	dir := t.TempDir()
	_, client := serve(t, nil)
	assert.ErrorIs(t, livesync.Sync(t.Context(), client, dir, nil), live.ErrNoHandler)
	_, client = serve(t, livesync.Offer(&live.Options{ReadOnly: true}))
	assert.ErrorIs(t, livesync.Sync(t.Context(), client, dir, nil), syscall.EROFS)
	assert.NoError(t, livesync.Sync(t.Context(), client, dir, &dirsync.Options{DryRun: true}))
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
