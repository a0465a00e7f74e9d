//go:build linux

package main

import (
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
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
	require.Equal(t, exitDone, p.wait())
	require.Equal(t, map[string]string{"first": "1", "last": "2"}, hosttest.Texts(t, watched))

	hosttest.Write(t, checkout, "other", "3")
	ctl(t, "", "sync", store, checkout, "/work")
	require.Equal(t, map[string]string{"edited": "2", "other": "3"}, hosttest.Texts(t, checkout))
	require.Equal(t, "3", ctl(t, "", "cat", store, "/work/other"))
}

func TestAStoppedWatchExitsAsASyncDoes(t *testing.T) {
	t.Parallel()
	// Under nohup, mirrorctl would inherit that SIGHUP is ignored. It inherits no handler.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	for _, served := range []bool{false, true} {
		for stop, want := range map[syscall.Signal]int{syscall.SIGINT: exitDone, syscall.SIGHUP: exitDone, syscall.SIGTERM: exitConflicts} {
			store, dir := t.TempDir()+"/s.db", t.TempDir()
			hosttest.Write(t, dir, "first", "1")
			if want == exitConflicts {
				ctl(t, "other", "put", store, "/first")
			}
			if served {
				server, err := live.Serve(hold(t, store), livesync.Offer(nil))
				require.NoError(t, err)
				t.Cleanup(func() { server.Close() })
			}
			p := launch(t, exec.Command("mirrorctl", "sync", store, dir, "--watch", "--poll", "1h"))
			p.stdout.await(t, "first")
			hosttest.Write(t, dir, "last", "2")
			p.signal(t, stop)
			require.Equal(t, want, p.wait(), p.stderr.String())
			require.Equal(t, "2", ctl(t, "", "cat", store, "/last"))
		}
	}
}
