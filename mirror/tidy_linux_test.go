package mirror_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/mirror"
)

func TestJoiningPiecesNeverFillsADisk(t *testing.T) {
	scatterInLittleRoom(t, hosttest.Tmpfs(t, 7<<20)+"/session.db", 0)
}

func TestAQuietSessionStartsNoCopyThatCannotFit(t *testing.T) {
	var clock timers
	var log strings.Builder
	opts := mirror.Options{After: clock.after, Logger: slog.New(slog.NewTextHandler(&log, nil))}
	m := openSession(t, hosttest.Tmpfs(t, 84<<20)+"/session.db", opts)
	writeFiles(t, m.FS(), "/removed", string(noise(1, 42<<20)), "/kept", string(noise(2, 24<<20)))
	require.NoError(t, errors.Join(m.FS().Flush(t.Context()), m.FS().Remove("/removed"), m.FS().Flush(t.Context())))
	for clock.fire() > 0 {
		require.NoError(t, m.Status().LastError)
	}
	assert.Empty(t, log.String())
}
