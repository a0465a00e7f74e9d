//go:build unix

package boltstore_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/boltstore"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// victimVariable makes the test binary a process to be killed. It holds a role.
const victimVariable = "VFSMIRROR_VICTIM"

type role string

const (
	writing       role = "writing"
	compacting    role = "compacting"
	withoutSyncs  role = "writing, but never syncing a frame"
	roundsPerLife      = 25 // of one store, so that creation is hit too
)

func TestMain(m *testing.M) {
	if as := role(os.Getenv(victimVariable)); as != "" {
		go func() { // it must not outlive a test that dies first
			_, _ = os.Stdin.Read(make([]byte, 1))
			os.Exit(1)
		}()
		fmt.Fprintln(os.Stderr, victim(as, os.Args[1]))
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// victim returns only with an error.
func victim(as role, path string) error {
	ctx := context.Background()
	report(event{Kind: started})
	for as == compacting {
		if _, _, err := mirror.Compact(ctx, path, nil); err != nil {
			return err
		}
	}
	opts := boltstore.Hooked(nil, []int{0, 16}[rand.IntN(2)])
	if as == withoutSyncs {
		created := false // the journal itself is synced, so that only its frames are not
		opts = boltstore.Hooked(func(call, path string, do func() error) error {
			if strings.HasSuffix(path, "-wal") {
				created = created || call == "syncdir"
				if created && call == "sync" {
					return nil
				}
			}
			return do()
		}, 0)
	}
	// A loop device has no cache of its own, so only a write through the page cache needs its sync there.
	store, err := boltstore.Open(ctx, path, opts.CacheJournal(as == withoutSyncs || rand.IntN(2) == 0))
	if err != nil {
		return err
	}
	m, err := mirror.OpenStore(ctx, store, &mirror.Options{Logger: quiet, Cache: memvfs.NewCache(int64(rand.IntN(2)) << 20)})
	if err != nil {
		return err
	}
	return runWriters(m)
}

// output collects what a process reports.
type output struct {
	mu    sync.Mutex
	bytes []byte
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes = append(o.bytes, data...)
	return len(data), nil
}

func (o *output) count(text string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return bytes.Count(o.bytes, []byte(text))
}

func (o *output) lines() int { return o.count("\n") }

// strike starts a process, and kills it at a random moment soon after it has acknowledged so many
// flushes; with none, that is while it opens the store. If cut is not nil, it is called first, and
// what the process acknowledges from then on does not count.
func (p *promises) strike(t *testing.T, as role, flushes int, cut func()) (inFork bool) {
	var stdout, stderr output
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, p.path)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), victimVariable+"="+string(as)), &stdout, &stderr
	_, err = cmd.StdinPipe()
	require.NoError(t, errors.Join(err, cmd.Start()))
	kill := sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	defer kill()

	require.Eventually(t, func() bool {
		return stdout.lines() > 0 && stdout.count(string(flushed)) >= flushes || stderr.lines() > 0
	}, 2*time.Minute, time.Millisecond)
	time.Sleep(rand.N(30 * time.Millisecond))
	failed, heard := stderr.lines() > 0, math.MaxInt
	if cut != nil {
		heard = stdout.lines()
		cut()
	}
	kill()
	require.False(t, failed, "the process failed: %s", stderr.bytes)
	for i, line := range slices.Collect(bytes.Lines(stdout.bytes)) {
		var e event
		require.NoError(t, json.Unmarshal(line, &e))
		p.withdraw(e)
		if i < heard {
			p.note(e)
			inFork = e.Kind == forking || inFork && e.Kind != forked
		}
	}
	return inFork
}

// torture strikes so many writing processes, and a compacting one after every fourth.
func torture(t *testing.T, dir string, rounds int, cut, reboot func()) {
	start := time.Now()
	var p *promises
	var compactions, inForks int
	acknowledged := make(map[eventKind]int)
	strike := func(as role, flushes int) {
		if p.strike(t, as, flushes, cut) {
			inForks++
		}
		reboot()
		require.NoError(t, p.check(t.Context()), "while %s", as)
	}
	for round := range rounds {
		if round%roundsPerLife == 0 {
			p = newPromises(filepath.Join(dir, fmt.Sprint("store", round)))
			p.counts = acknowledged
		}
		strike(writing, round%2*(1+rand.IntN(180)))
		if round%4 == 3 && p.exists {
			strike(compacting, 0)
			compactions++
		}
		if (round+1)%roundsPerLife == 0 {
			require.NoError(t, mirror.Remove(t.Context(), p.path, nil))
			_ = mirror.Remove(t.Context(), forkPath(p.path), nil) // there may be none
		}
	}
	require.Positive(t, acknowledged[flushed])
	t.Logf("%s: %d writing processes, %d of them in a fork, and %d compacting ones, after %d acknowledged flushes and %d forks, in %v",
		t.Name(), rounds, inForks, compactions, acknowledged[flushed], acknowledged[forked], time.Since(start).Round(time.Second))
}

func TestTortureKills(t *testing.T) {
	t.Parallel()
	torture(t, t.TempDir(), testenv.Size(4, 1000), nil, func() {})
}
