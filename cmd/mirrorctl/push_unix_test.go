//go:build unix

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/internal/testing/s3test"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livepush"
)

// A holder is a `push --follow` whose session a client keeps busy with a log.
type holder struct {
	*process
	session *live.Client
	stop    func()

	mu              sync.Mutex
	written, pushed string // the log, as far as it may have got, and as far as a push has returned nil
}

func startHolder(t *testing.T, store, log string, turn int) *holder {
	h := &holder{process: launch(t, patiently("push", store, "--follow", "--interval", "20ms", "--lease", "1h")), written: log, pushed: log}
	require.Eventually(t, func() bool {
		var err error
		h.session, err = live.Dial(t.Context(), store)
		return err == nil
	}, patience, 5*time.Millisecond, "%s", &h.stderr)
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	working.Go(func() {
		for i := 0; h.append(ctx, fmt.Sprintf("turn %d, line %d\n", turn, i)) == nil; i++ {
			if i%3 == 0 && livepush.Push(ctx, h.session, livepush.Request{}, nil) == nil {
				h.mu.Lock()
				h.pushed = h.written
				h.mu.Unlock()
			}
		}
	})
	h.stop = func() {
		cancel()
		working.Wait()
	}
	return h
}

func (h *holder) append(ctx context.Context, line string) error {
	h.mu.Lock()
	h.written += line
	h.mu.Unlock()
	return h.session.Put(ctx, "/log", strings.NewReader(line), 0o644, &live.PutOptions{Append: true})
}

func (h *holder) awaitPush(t *testing.T) {
	h.mu.Lock()
	written := len(h.written)
	h.mu.Unlock()
	require.Eventually(t, func() bool {
		h.mu.Lock()
		defer h.mu.Unlock()
		return len(h.pushed) > written
	}, patience, time.Millisecond, "%s", &h.stderr)
}

func TestTortureHandingOverOnMinIO(t *testing.T) {
	server := s3test.NeedMinIO(t)
	s3test.Setenv(t, server.Endpoint)
	location, dirs := s3test.Location(), [2]string{t.TempDir(), t.TempDir()}
	on := func(turn int) (store string) { // each machine has its own disk and cache
		t.Setenv("VFSMIRROR_CACHE_DIR", filepath.Join(dirs[turn%2], "cache"))
		return filepath.Join(dirs[turn%2], "s.db")
	}
	ctl(t, "start\n", "put", on(0), "/log")
	ctl(t, "", "push", on(0), location, "work")

	log, turns := "start\n", testenv.Size(3, 200)
	for turn := range turns {
		h := startHolder(t, on(turn), log, turn)
		require.Eventually(t, func() bool { return strings.Contains(ctl(t, "", "repo", "list", location), "held by") }, patience, time.Millisecond)
		h.awaitPush(t)
		if turn%10 == 1 {
			server.Kill()
			require.NoError(t, server.Start())
			h.awaitPush(t)
		}
		time.Sleep(rand.N(30 * time.Millisecond))

		resume := []string{"resume", location, "work", on(turn + 1)}
		switch turn % 3 {
		case 0:
			require.NoError(t, h.Process.Signal(syscall.SIGTERM))
			require.Equal(t, exitDone, h.wait(), "%s", &h.stderr)
		case 1:
			require.NoError(t, h.Process.Kill())
			h.wait()
			require.NoError(t, os.RemoveAll(dirs[turn%2]))
			require.NoError(t, os.Mkdir(dirs[turn%2], 0o700))
			resume = append(resume, "--force")
		case 2:
			require.NoError(t, h.Process.Signal(syscall.SIGSTOP))
			refused := launch(t, patiently(resume...))
			require.Equal(t, exitInUse, refused.wait())
			require.Contains(t, refused.stderr.String(), filepath.Base(dirs[turn%2])+"/s.db")
			resume = append(resume, "--force")
		}
		ctl(t, "", resume...)
		if turn%3 == 2 {
			require.NoError(t, h.Process.Signal(syscall.SIGCONT))
			require.Equal(t, exitInUse, h.wait(), "%s", &h.stderr)
			require.Contains(t, h.stderr.String(), "was taken over by")
		}
		h.stop()
		if turn%10 == 2 {
			ctl(t, "", "repo", "gc", location, "--grace", "0")
		}

		log = ctl(t, "", "cat", on(turn+1), "/log")
		require.True(t, strings.HasPrefix(log, h.pushed), "turn %d lost what was pushed", turn)
		require.True(t, strings.HasPrefix(h.written, log), "turn %d has what its owner never wrote", turn)
		if turn%3 == 0 {
			require.Equal(t, ctl(t, "", "cat", on(turn), "/log"), log, "a close pushes everything")
		}
	}
	ctl(t, "", "resume", location, "work", filepath.Join(t.TempDir(), "last.db"))
	t.Logf("%d handovers, and a log of %d lines", turns, strings.Count(log, "\n"))
}

func TestTemplatesAndSessionsInS3(t *testing.T) {
	s3test.OnEach(t, func(t *testing.T) {
		location, dir, large := s3test.Location(), t.TempDir(), string(fstesting.Noise(1, 1<<20))
		app, first, second := filepath.Join(dir, "app.db"), filepath.Join(dir, "first.db"), filepath.Join(dir, "second.db")
		ctl(t, large, "put", app, "/large")
		ctl(t, "", "publish", app, location, "App")
		ctl(t, "", "clone", location, "App", first)
		ctl(t, "mine", "put", first, "/own")
		ctl(t, "", "push", first, location, "work")
		assert.Contains(t, ctl(t, "", "repo", "list", location), "1 clone\n")

		t.Setenv("VFSMIRROR_CACHE_DIR", t.TempDir())
		ctl(t, "", "resume", location, "work", second, "--fetch")
		assert.Contains(t, ctl(t, "", "repo", "verify", location), "1 session, 1 template version, 1.0 MiB; 0 damaged")
		stored, err := os.ReadFile(second)
		require.NoError(t, err)
		assert.NotContains(t, string(stored), s3test.SecretKey)

		ctl(t, "", "repo", "delete", location, "work")
		ctl(t, "", "repo", "delete", location, "App")
		assert.Contains(t, ctl(t, "", "repo", "gc", location, "--grace", "0"), "; 0 B in use")
		assert.True(t, large+"mine" == ctl(t, "", "cat", second, "/large", "/own"), "all was fetched")
	})
}
