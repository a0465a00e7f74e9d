//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
)

const (
	openClones    = 1000
	manySnapshots = 1000
	snapshotTree  = 50_000
	installBytes  = 38 << 20
)

func init() {
	register(
		Row{Name: "sessions/clone the app, open and durable (ours is a Go call)", Target: Faster(50), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeClone(r, "app") }},
			{Name: "cp -al and sync", Run: func(r *Round) {
				source, dir := appOnDisk(r), r.DiskDir()
				r.Time(func() {
					r.Command(dir, "cp", "-al", source, "copy")
					r.Command(dir, "sync", "-f", ".")
				})
			}},
			{Name: "mirrorctl clone, then stat", Aside: true, Run: func(r *Round) {
				templates(r)
				dir, program := r.DiskDir(), r.Mirrorctl()
				r.Time(func() {
					r.Command(dir, program, "clone", templateDir(), "app", "s.db")
					r.Command(dir, program, "stat", "s.db", "/")
				})
			}},
			{Name: "an overlayfs mount", Aside: true, Run: mountOverlay},
		}},
		Row{Name: "sessions/the same for ten times the entries", Target: AtMost(1.2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeClone(r, "tenfold") }},
			{Name: "the app", Run: func(r *Round) { timeClone(r, "app") }},
		}},
		Row{Name: "sessions/a clone's disk after ten edits", Unit: "B", Once: true, Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				s := newClone(r, "app")
				editApp(r, s, 0)
				r.Check(s.Close())
				r.Measure(float64(s.Info().StoreBytes))
			}},
			budget(256 << 10),
		}},
		Row{Name: "sessions/RSS of 1,000 open clones, ten edits each", Unit: "B", Once: true, Target: AtMost(1), Sides: []Side{{Name: ours, Run: manyClones}, budget(1 << 30)}},
		Row{Name: "sessions/stat in a clone", Target: AtMost(1.2), Sides: cloneAndPlain(func(s session, name string) error {
			_, err := s.FS().Stat(name)
			return err
		})},
		Row{Name: "sessions/warm read in a clone", Target: AtMost(1.2), Sides: cloneAndPlain(func(s session, name string) error {
			_, err := s.FS().ReadFile(name)
			return err
		})},
		Row{Name: "sessions/edit and snapshot, 50,000 entries (ours is a Go call)", Target: Faster(10), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeSnapshots(r, snapshotTree) }},
			{Name: "git commit -a", Run: timeCommits},
			{Name: "ten times the entries", Aside: true, Run: func(r *Round) { timeSnapshots(r, 10*snapshotTree) }},
		}},
		Row{Name: "sessions/what 1,000 snapshots add to the store", Unit: "B", Once: true, Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) {
				s := numberedSession(r, snapshotTree).reopen()
				before := s.Info().StoreBytes
				editAndSnapshot(s, manySnapshots)
				r.Check(s.Close())
				r.Measure(float64(s.Info().StoreBytes - before))
			}},
			budget(16 << 20),
		}},
		Row{Name: "sessions/remove 50,000 entries that a snapshot and a push hold, each", Target: AtMost(3), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeRemoval(r, snapshotTree) }},
			{Name: aTenth, Run: func(r *Round) { timeRemoval(r, snapshotTree/10) }},
		}},
		Row{Name: "sessions/38 MiB installed ten times, with snapshots", Unit: "B", Once: true, Target: AtMost(1.2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { reinstall(r, 10) }},
			{Name: "installed once", Run: func(r *Round) { reinstall(r, 1) }},
		}},
	)
}

func templateDir() string { return filepath.Join(scratch, "templates") }

var published struct {
	sync.Once
	repo *repo.Repo
}

// templates returns a repository with "app", and with "tenfold", which has it ten times over.
func templates(r *Round) *repo.Repo {
	published.Do(func() {
		var err error
		published.repo, err = repo.Open(r.Context(), templateDir(), nil)
		r.Check(err)
		s := newSession(r)
		appTree(r).write(r, s.disk())
		_, err = s.Publish(r.Context(), published.repo, "app", nil)
		r.Check(err)
		for i := range 9 {
			d := s.disk()
			d.root = fmt.Sprint("/copy", i)
			r.Check(d.mkdir(d.root, 0o755))
			appTree(r).write(r, d)
		}
		_, err = s.Publish(r.Context(), published.repo, "tenfold", nil)
		r.Check(err)
	})
	return published.repo
}

func cloneAt(r *Round, template, path string) session {
	m, err := mirror.Clone(r.Context(), templates(r), template, path, nil)
	r.Check(err)
	r.Cleanup(func() { r.Check(m.Close()) })
	return session{m, r}
}

func newClone(r *Round, template string) session {
	return cloneAt(r, template, filepath.Join(r.DiskDir(), "s.db"))
}

// timeClone times a clone in a process that has another open, as a server does.
func timeClone(r *Round, template string) {
	first, path := newClone(r, template), filepath.Join(r.DiskDir(), "s.db")
	unix.Sync()
	var s session
	r.Time(func() { s = cloneAt(r, template, path) })
	require.Equal(r, first.FS().Usage(), s.FS().Usage())
}

func mountOverlay(r *Round) {
	r.Need(os.Geteuid() == 0, "root")
	lower, dir := appOnDisk(r), r.DiskDir()
	r.Time(func() {
		for _, name := range []string{"upper", "work", "merged"} {
			r.Check(os.Mkdir(filepath.Join(dir, name), 0o755))
		}
		r.Check(unix.Mount("overlay", dir+"/merged", "overlay", 0, "lowerdir="+lower+",upperdir="+dir+"/upper,workdir="+dir+"/work"))
		r.Check(hostDiskAt(dir).flush())
	})
	r.Check(unix.Unmount(dir+"/merged", 0))
}

// smallFiles returns so many of the app's files of up to 16 KiB, spread evenly from an offset.
func smallFiles(r *Round, count, offset int) (picked files) {
	tree := appTree(r)
	for i := offset; len(picked) < count; i += 1 + len(tree)/count {
		for tree[i%len(tree)].mode.IsDir() || len(tree[i%len(tree)].data) > 16<<10 {
			i++
		}
		picked = append(picked, tree[i%len(tree)])
	}
	return picked
}

func editApp(r *Round, s session, number int) {
	for _, f := range smallFiles(r, editCount, number) {
		r.Check(s.FS().WriteFile(f.name, fmt.Append(f.data[:len(f.data):len(f.data)], number), f.mode))
	}
	r.Check(s.FS().Flush(r.Context()))
}

func residentBytes(r *Round) float64 {
	debug.FreeOSMemory()
	statm, err := os.ReadFile("/proc/self/statm")
	r.Check(err)
	pages, err := strconv.Atoi(strings.Fields(string(statm))[1])
	r.Check(err)
	return float64(pages * os.Getpagesize())
}

func manyClones(r *Round) {
	templates(r)
	dir, before := r.DiskDir(), residentBytes(r)
	for i := range openClones {
		editApp(r, cloneAt(r, "app", filepath.Join(dir, fmt.Sprint(i, ".db"))), i)
	}
	r.Measure(residentBytes(r) - before)
}

// cloneAndPlain times one call on each of many files, once they have all had it twice.
func cloneAndPlain(call func(s session, name string) error) []Side {
	side := func(name string, open func(*Round) session) Side {
		return Side{Name: name, Run: func(r *Round) {
			s, picked := open(r), smallFiles(r, 5000, 0)
			pass := func() {
				for _, f := range picked {
					r.Check(call(s, f.name))
				}
			}
			pass()
			pass()
			for range 20 {
				r.Time(pass)
			}
			r.value /= float64(20 * len(picked))
		}}
	}
	return []Side{
		side(ours, func(r *Round) session { return newClone(r, "app") }),
		side("a plain session", func(r *Round) session {
			s := newSession(r)
			appTree(r).write(r, s.disk())
			return s.reopen()
		}),
	}
}

func numberedName(i int) string { return fmt.Sprintf("/%d/%d.js", i/100, i) }

func writeNumbered(r *Round, d disk, entries int) {
	for i := range entries {
		if i%100 == 0 {
			r.Check(d.mkdir(d.root+filepath.Dir(numberedName(i)), 0o755))
		}
		r.Check(d.writeFile(d.root+numberedName(i), fmt.Append(logLine(i)[:100:100], i), 0o644))
	}
	r.Check(d.flush())
}

func numberedSession(r *Round, entries int) session {
	s := newSession(r)
	writeNumbered(r, s.disk(), entries)
	return s
}

func editAndSnapshot(s session, count int) {
	for i := range count {
		s.round.Check(s.FS().AppendFile(numberedName(i*47), logLine(i), 0))
		s.snapshot(fmt.Sprint(i))
	}
}

func timeSnapshots(r *Round, entries int) {
	s := numberedSession(r, entries)
	r.Time(func() { editAndSnapshot(s, manySnapshots) })
	r.value /= manySnapshots
}

func timeRemoval(r *Round, entries int) {
	s := numberedSession(r, entries)
	s.snapshot("before")
	to, err := repo.Open(r.Context(), r.DiskDir(), nil)
	r.Check(err)
	r.Check(s.Push(r.Context(), &mirror.PushOptions{Name: "s", Repo: to}))
	r.Time(func() {
		for i := 0; i < entries; i += 100 {
			r.Check(s.FS().RemoveAll(filepath.Dir(numberedName(i))))
		}
		r.Check(s.Close())
	})
	require.Zero(r, s.reopen().FS().Usage().Entries)
	r.value /= float64(entries)
}

var makeNumberedCheckout sync.Once

func timeCommits(r *Round) {
	const commits = 10
	dir := filepath.Join(scratch, "numbered")
	git := func(args ...string) {
		r.Command(dir, "git", append([]string{"-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"}, args...)...)
	}
	makeNumberedCheckout.Do(func() {
		r.Check(os.Mkdir(dir, 0o755))
		writeNumbered(r, hostDiskAt(dir), snapshotTree)
		git("init", "-q")
		git("add", ".")
		git("commit", "-qm", "start")
	})
	r.Time(func() {
		for i := range commits {
			f, err := os.OpenFile(dir+numberedName(i*47), os.O_WRONLY|os.O_APPEND, 0)
			r.Check(err)
			_, err = f.Write(logLine(i))
			r.Check(err)
			r.Check(f.Close())
			git("commit", "-qam", "edit")
		}
	})
	r.value /= commits
}

// reinstall removes and writes the first 38 MiB of the app so many times.
func reinstall(r *Round, times int) {
	var packages files
	left := installBytes
	for _, f := range appTree(r) {
		if len(f.data) <= left && left > 1<<16 {
			packages = append(packages, f)
			left -= len(f.data)
		}
	}
	s := newSession(r)
	d := s.disk()
	d.root = "/installed"
	for i := range times {
		r.Check(d.removeAll(d.root))
		r.Check(d.mkdir(d.root, 0o755))
		packages.write(r, d)
		s.snapshot(fmt.Sprint(i))
	}
	r.Check(s.Close())
	r.Measure(float64(s.Info().StoreBytes))
	r.Report("entries", float64(len(packages)), " ")
}
