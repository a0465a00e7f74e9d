package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
)

const editCount = 10

func init() {
	register(
		Row{Name: "snapshot/take one of Go's src (ours is a Go call)", Target: Faster(3), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				s := sourceSession(r)
				r.Time(func() { s.snapshot("timed") })
			}},
			{Name: "cp -al", Run: func(r *Round) {
				source, d := gitCheckout(r), hostDisk(r)
				r.Time(func() { r.Command(d.root, "cp", "-al", source+"/src", "copy") })
				require.Equal(r, len(sourceTree(r)), lstatWalk(r, d.root+"/copy"))
			}},
		}},
		Row{Name: "snapshot/a writer's longest pause", Target: AtMost(1), Sides: []Side{{Name: ours, Run: pauseDuringSnapshot}, budget(10e6)}},
		Row{Name: "snapshot/diff after ten edits (ours is a Go call)", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				s := sourceSession(r)
				makeEdits(r, s.disk())
				r.Time(func() {
					differences, err := s.Diff(r.Context(), "start", "", nil)
					r.Check(err)
					require.Len(r, differences, editCount)
				})
			}},
			{Name: "git status", Run: func(r *Round) {
				dir := editedCheckout(r)
				r.Time(func() {
					require.Equal(r, editCount, strings.Count(r.Command(dir, "git", "status", "--porcelain"), "\n"))
				})
			}},
		}},
		Row{Name: "snapshot/restore after ten edits (ours is a Go call)", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				s := sourceSession(r)
				makeEdits(r, s.disk())
				r.Time(func() {
					restored, err := s.Restore(r.Context(), "start", nil)
					r.Check(err)
					require.Len(r, restored.Differences, editCount)
				})
			}},
			{Name: "git checkout", Run: func(r *Round) {
				dir := editedCheckout(r)
				r.Time(func() { r.Command(dir, "git", "checkout", "-q", "HEAD", "--", ".") })
				require.Empty(r, r.Command(dir, "git", "status", "--porcelain"))
			}},
		}},
		Row{Name: "snapshot/open with 1,000 of them", Target: AtMost(1.2), Sides: withAndWithoutSnapshots(func(r *Round, path string) {
			r.Time(func() { openSession(r, path) })
		})},
		Row{Name: "snapshot/save and Sync with 1,000 of them", Ops: syncCount / 2, Target: AtMost(1.2), Sides: withAndWithoutSnapshots(func(r *Round, path string) {
			saveAtomically(r, openSession(r, path).disk())
		})},
	)
}

// sourceSession is an open session of Go's source, with a snapshot "start".
func sourceSession(r *Round) session {
	s := newSession(r)
	sourceTree(r).write(r, s.disk())
	s.snapshot("start")
	return s
}

func (s session) snapshot(name string) {
	snapshot, err := s.CreateSnapshot(s.round.Context(), name)
	s.round.Check(err)
	require.Equal(s.round, s.FS().Usage().Entries, snapshot.Entries)
}

// goFiles returns so many of the tree's Go files, spread evenly.
func (tree files) goFiles(count int) (picked files) {
	all := slices.DeleteFunc(slices.Clone(tree), func(f sourceFile) bool { return f.mode.IsDir() || !strings.HasSuffix(f.name, ".go") })
	for i := range count {
		picked = append(picked, all[i*len(all)/count])
	}
	return picked
}

func makeEdits(r *Round, d disk) {
	for _, f := range sourceTree(r).goFiles(editCount) {
		r.Check(d.writeFile(d.root+f.name, slices.Concat(f.data, logLine(0)), f.mode))
	}
	r.Check(d.flush())
}

var makeCheckout sync.Once

// gitCheckout returns a clean repository with Go's source in src.
func gitCheckout(r *Round) string {
	dir := filepath.Join(scratch, "checkout")
	makeCheckout.Do(func() {
		r.Check(os.MkdirAll(dir+"/src", 0o755))
		sourceTree(r).write(r, hostDiskAt(dir+"/src"))
		time.Sleep(time.Second) // git reads again each file that is as new as its index
		r.Command(dir, "git", "init", "-q")
		r.Command(dir, "git", "add", "-f", ".")
		r.Command(dir, "git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0", "commit", "-qm", "start")
	})
	r.Command(dir, "git", "checkout", "-q", "HEAD", "--", ".")
	return dir
}

func editedCheckout(r *Round) string {
	dir := gitCheckout(r)
	makeEdits(r, hostDiskAt(dir+"/src"))
	return dir
}

func pauseDuringSnapshot(r *Round) {
	s := sourceSession(r)
	r.Check(s.FS().WriteFile("/busy", nil, 0o644))
	done := make(chan struct{})
	go func() {
		defer close(done)
		s.snapshot("timed")
	}()
	var longest time.Duration
	for {
		start := time.Now()
		r.Check(s.FS().WriteFile("/busy", logLine(0), 0o644))
		longest = max(longest, time.Since(start))
		select {
		case <-done:
			r.Measure(float64(longest))
			return
		default:
		}
	}
}

func withAndWithoutSnapshots(work func(r *Round, path string)) []Side {
	side := func(name string, count int) Side {
		return Side{Name: name, Run: func(r *Round) { work(r, storeWithSnapshots(r, count)) }}
	}
	return []Side{side(ours, 1000), side("with none", 0)}
}

// storeWithSnapshots returns Go's source after 1,000 edits, with a snapshot after each of the first count.
func storeWithSnapshots(r *Round, count int) string {
	path := filepath.Join(scratch, fmt.Sprint("snapshots-", count, ".db"))
	if _, err := os.Stat(path); err == nil {
		return path
	}
	s := openSession(r, path)
	sourceTree(r).write(r, s.disk())
	for i, f := range sourceTree(r).goFiles(1000) {
		r.Check(s.FS().WriteFile(f.name, slices.Concat(f.data, logLine(0)), f.mode))
		if i < count {
			s.snapshot(fmt.Sprint(i))
		}
	}
	r.Check(s.Close())
	return path
}
