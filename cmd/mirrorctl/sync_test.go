//go:build linux

package main

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
)

func TestSyncWatchServesAnImportAndFlushesOnASignal(t *testing.T) {
	store, watched, checkout := t.TempDir()+"/s.db", t.TempDir(), t.TempDir()
	hosttest.Write(t, watched, "first", "1")
	hosttest.Write(t, checkout, "edited", "1", "deleted", "1", "other", "1")
	p := launch(t, exec.Command("mirrorctl", "sync", store, watched, "/watched", "--watch"))
	require.Eventually(t, func() bool { return strings.Contains(p.stdout.String(), "first") }, patience, 5*time.Millisecond)

	ctl(t, "", "import", store, checkout, "/work")
	ctl(t, "2", "put", store, "/work/edited")
	ctl(t, "", "rm", store, "/work/deleted")
	ctl(t, "2", "put", store, "/watched/last")
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.Equal(t, exitInterrupted, p.wait())
	require.Equal(t, map[string]string{"first": "1", "last": "2"}, hosttest.Texts(t, watched))

	hosttest.Write(t, checkout, "other", "3")
	ctl(t, "", "sync", store, checkout, "/work")
	require.Equal(t, map[string]string{"edited": "2", "other": "3"}, hosttest.Texts(t, checkout))
	require.Equal(t, "3", ctl(t, "", "cat", store, "/work/other"))
}
