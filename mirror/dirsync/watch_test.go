//go:build linux

package dirsync_test

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/hosttest"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

// patience is well short of the watch's own rescan, which would hide a lost event.
const patience = 40 * time.Second

// watch runs until stop is called. ended waits for it to stop by itself.
func (p *pair) watch() (stop, ended func() error) {
	s, err := dirsync.Open(p.t.Context(), p.m, p.dir, &p.opts)
	p.must(err)
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	result := make(chan error, 1)
	go func() {
		err := s.Watch(ctx)
		s.Close()
		result <- err
	}()
	ended = sync.OnceValue(func() error { return <-result })
	stop = func() error {
		cancel()
		return ended()
	}
	p.t.Cleanup(func() { _ = stop() })
	return stop, ended
}

func (p *pair) awaitSession(want texts) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(t *assert.CollectT) { assert.Equal(t, want, p.sessionTexts()) }, patience, 10*time.Millisecond)
}

func (p *pair) awaitHost(name, want string) {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		got, _ := os.ReadFile(p.at(name))
		return string(got) == want
	}, patience, 5*time.Millisecond)
}

// awaitQuiet waits for a spell in which the store is not written to.
func (p *pair) awaitQuiet() {
	p.t.Helper()
	require.Eventually(p.t, func() bool {
		before := p.m.Info().Generation
		time.Sleep(400 * time.Millisecond)
		return p.m.Info().Generation == before
	}, patience, time.Millisecond)
}

func TestWatchCarriesBothWaysWithNoEcho(t *testing.T) {
	p := agreed(t, "f", "1")
	var (
		mu      sync.Mutex
		records []string
	)
	sub, err := p.Subscribe(func(c memvfs.Commit) {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range c.Records {
			if r.Path != "/" { // whose mtime follows with the entry or a pass later
				records = append(records, fmt.Sprint(r.Kind, " ", r.Path))
			}
		}
	}, nil)
	p.must(err)
	defer sub.Close()
	stop, _ := p.watch()

	outside := filepath.Dir(p.dir)
	hosttest.Write(t, outside, "a/b/f", "2", "saved", "3")
	p.must(os.Rename(outside+"/a", p.at("a")))
	p.awaitSession(texts{"f": "1", "a/b/f": "2"})
	p.must(os.Rename(outside+"/saved", p.at("f")))
	p.awaitSession(texts{"f": "3", "a/b/f": "2"})
	saved := p.hostInfo("f")
	p.inSession("/a/g", "4")
	p.awaitHost("a/g", "4")
	p.awaitQuiet()

	p.inSession("/last", "5")
	require.ErrorIs(t, stop(), context.Canceled)
	require.True(t, os.SameFile(saved, p.hostInfo("f")))
	require.Empty(t, p.trash())
	p.awaitQuiet()
	mu.Lock()
	require.Equal(t, []string{"mkdir /a", "mkdir /a/b", "write /a/b/f", "write /f", "write /a/g", "write /last"}, records)
	mu.Unlock()
	p.reported()
	p.requireBoth(texts{"f": "3", "a/b/f": "2", "a/g": "4", "last": "5"})
}

func TestWatchFollowsDirectoriesThatMove(t *testing.T) {
	p := agreed(t, "d/sub/f", "0")
	p.watch()
	for i, step := range []func() string{
		func() string { return "d" },
		func() string { p.must(os.Rename(p.at("d"), p.at("e"))); return "e" },
		func() string { p.must(os.Rename(p.at("e"), p.at("d"))); return "d" },
		func() string { p.must(os.RemoveAll(p.at("d"))); return "d" },
		func() string { p.must(p.Rename("/d", "/g")); p.awaitHost("g/sub/f", "3 again"); return "g" },
	} {
		name := step() + "/sub/f"
		for _, text := range []string{fmt.Sprint(i), fmt.Sprint(i, " again")} { // the second needs the watch
			p.onHost(name, text)
			p.awaitSession(texts{name: text})
		}
	}
}

func TestWatchSurvivesAnOverflow(t *testing.T) {
	limit, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	require.NoError(t, err)
	queued, _ := strconv.Atoi(strings.TrimSpace(string(limit)))
	testenv.Need(t, queued <= 1<<17, "an event queue that a test can fill")
	p := agreed(t, "a", "", "b", "", "gone", "", "old/f", "1")
	stalled, resume := stallEvents(t, func(path string) bool { return strings.HasSuffix(path, "/new") })
	p.watch()
	p.inSession("/ready", "x")
	p.awaitHost("ready", "x")
	p.must(os.Mkdir(p.at("new"), 0o755))
	<-stalled
	p.must(os.Remove(p.at("gone")))
	for range queued/2 + 4096 {
		p.must(os.Chmod(p.at("a"), 0o644), os.Chmod(p.at("b"), 0o644))
	}
	p.onHost("old/f", "its event is lost")
	resume()
	p.awaitSession(texts{"a": "", "b": "", "ready": "x", "old/f": "its event is lost"})
}

func TestWatchPollsPastTheLimit(t *testing.T) {
	p := agreed(t, "a/f", "1", "node_modules/x/f", "1")
	limitWatches(t, 2)
	p.watch()
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.events) == 1 && strings.Contains(p.events[0].String(), "fs.inotify.max_user_watches")
	}, patience, 10*time.Millisecond)
	p.onHost("node_modules/x/f", "2")
	p.awaitSession(texts{"a/f": "1", "node_modules/x/f": "2"})
}

func TestWatchStopsWhenTheDirectoryGoes(t *testing.T) {
	for _, steps := range [][]string{{"mv dir old"}, {"rm -r dir"}, {"rm -r dir/a dir/.vfsmirror", "rm dir/*; rmdir dir"}, {"rm -r dir/*", "rm -r dir"}} {
		p := agreed(t, "a/f", "1", "b", "2")
		_, ended := p.watch()
		p.inSession("/ready", "x")
		p.awaitHost("ready", "x")
		p.awaitQuiet()
		for i, step := range steps {
			if i > 0 { // so slow that the first deletions are carried
				require.Eventually(t, func() bool { return p.sessionTexts()["a/f"] == "" }, patience, 10*time.Millisecond)
			}
			hosttest.Run(t, filepath.Dir(p.dir), "sh", "-ec", step)
		}
		require.ErrorIs(t, ended(), dirsync.ErrVanished)
		p.restart()
		require.Equal(t, texts{"a/f": "1", "b": "2", "ready": "x"}, p.sessionTexts(), steps)
	}
}

// rm fails if an entry that it has removed comes back before it removes the directory.
func TestAMarkerThatWasRemovedComesBackOnlyWhenNeeded(t *testing.T) {
	p := agreed(t, "f", "1")
	s, err := dirsync.Open(t.Context(), p.m, p.dir, &p.opts)
	p.must(err)
	defer s.Close()
	markers, _ := filepath.Glob(p.at(".vfsmirror/pair-*"))
	require.Len(t, markers, 1)
	p.must(os.Remove(markers[0]), os.Remove(p.at("f")))
	p.onHost("g", "2")
	p.must(s.Sync(t.Context()))
	require.NoFileExists(t, markers[0])

	p.inSession("/h", "3")
	p.must(s.Sync(t.Context()))
	require.FileExists(t, markers[0])
	require.Equal(t, texts{"g": "2", "h": "3"}, p.hostTexts())
}

func TestWatchUnderRealTools(t *testing.T) {
	testenv.NeedPrograms(t, "git", "npm", "sed")
	p := newPair(t)
	run := func(script string) { hosttest.Run(t, p.dir, "sh", "-ec", script) }
	const commit = "git add -A; git -c user.name=t -c user.email=t@example.com commit -qm c; "
	for i := range 100 {
		p.onHost(fmt.Sprint("src/", i%7, "/", i), "old")
	}
	run("git init -q; echo file > kind; ln -s src link; " + commit + "git tag old; git rm -qr kind link src/1 src/2; git mv src/3 lib")
	p.onHost("kind/dir", "new", "src/1", "file", "src/4/4", "new", "package.json", "{}")
	run(commit + "git tag new")
	tool := filepath.Dir(p.dir) + "/tool"
	hosttest.Write(t, tool, "package.json", `{"name":"tool","version":"1.0.0","bin":{"tool":"lib/cli.js"}}`, "lib/cli.js", "#!/usr/bin/env node\n")

	stop, _ := p.watch()
	for _, script := range []string{
		"git checkout -q old; git checkout -q new; git checkout -q old",
		"git checkout -q new; npm install --offline --no-audit --no-fund --install-links --cache ../cache ../tool",
		"sed -i s/old/sed/ src/*/* lib/*; git clean -qfdx -e node_modules",
	} {
		run(script)
		want := hosttest.Texts(t, p.dir)
		maps.DeleteFunc(want, func(name, _ string) bool { return strings.HasPrefix(name, ".git/") })
		p.awaitSession(want)
	}
	require.Contains(t, p.sessionTexts(), "node_modules/.bin/tool")
	p.awaitQuiet()
	require.Empty(t, slices.DeleteFunc(p.reported(), func(line string) bool { return strings.HasPrefix(line, "session ") }))
	p.inSession("/after", "git clean")
	p.awaitHost("after", "git clean")
	require.ErrorIs(t, stop(), context.Canceled)
	_, err := p.Stat("/.git")
	require.ErrorIs(t, err, fs.ErrNotExist)
}
