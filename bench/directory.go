package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

const (
	changedFile = "net/http/server.go"
	liveEdits   = 40
	liveTarget  = 50 * time.Millisecond
)

func init() {
	besideCp := func(name string, run func(*Round)) Row {
		return Row{Name: "directory/" + name, Target: Faster(1), Sides: []Side{{Name: ours, Run: run}, {Name: "cp -a and sync", Run: copyAndSync}}}
	}
	withinTarget := func(name string, toSession bool) Row {
		return Row{Name: "directory/" + name, Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) { liveEdit(r, toSession) }}, budget(float64(liveTarget)),
		}}
	}
	register(
		besideCp("import", func(r *Round) { intoSession(r, "import", r.GoSrc()) }),
		besideCp("export", func(r *Round) { outOfSession(r, "export") }),
		besideCp("first sync, to the session", func(r *Round) { intoSession(r, "sync", copyOfGoSrc(r)) }),
		besideCp("first sync, to the directory", func(r *Round) { outOfSession(r, "sync") }),
		Row{Name: "directory/sync one changed file", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: syncOneChange}, {Name: "rsync -a", Run: rsyncOneChange},
		}},
		withinTarget("live edit, to the session", true),
		withinTarget("live edit, to the directory", false),
	)
}

// timeSettled times work, once what the set-up wrote is on the disk.
func timeSettled(r *Round, work func()) {
	r.Command("", "sync")
	r.Time(work)
}

func copyOfGoSrc(r *Round) string {
	dir := filepath.Join(r.DiskDir(), "src")
	r.Command("", "cp", "-a", r.GoSrc(), dir)
	r.Command("", "chmod", "-R", "u+w", dir) // a toolchain in the module cache is read-only
	return dir
}

func requireSameFiles(r *Round, want, got string) {
	r.Command("", "diff", "-r", "--no-dereference", "--exclude=.vfsmirror", want, got)
}

func requireSessionHolds(r *Round, store, want string) {
	out := filepath.Join(r.TmpfsDir(), "out")
	r.Command("", r.Mirrorctl(), "export", store, out)
	r.Command("", "chmod", "-R", "u+w", out)
	requireSameFiles(r, want, out)
}

func copyAndSync(r *Round) {
	src, dest := r.GoSrc(), filepath.Join(r.DiskDir(), "dest")
	timeSettled(r, func() {
		r.Command("", "cp", "-a", src, dest)
		r.Command("", "sync")
	})
	r.Command("", "chmod", "-R", "u+w", dest)
	requireSameFiles(r, src, dest)
}

func intoSession(r *Round, command, src string) {
	program, store := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db")
	timeSettled(r, func() { r.Command("", program, command, store, src) })
	requireSessionHolds(r, store, src)
}

func outOfSession(r *Round, command string) {
	program, store, dest := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db"), filepath.Join(r.DiskDir(), "dest")
	r.Command("", program, "import", store, r.GoSrc())
	timeSettled(r, func() { r.Command("", program, command, store, dest) })
	r.Command("", "chmod", "-R", "u+w", dest)
	requireSameFiles(r, r.GoSrc(), dest)
}

// afterOneChange times update, which has run before, once a file in src has changed.
func afterOneChange(r *Round, src string, update func()) {
	update()
	update()
	text, err := os.ReadFile(filepath.Join(src, changedFile))
	r.Check(err)
	r.Check(os.WriteFile(filepath.Join(src, changedFile), append(text, "// changed\n"...), 0o644))
	timeSettled(r, update)
}

func syncOneChange(r *Round) {
	program, store, src := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db"), copyOfGoSrc(r)
	afterOneChange(r, src, func() { r.Command("", program, "sync", store, src) })
	requireSessionHolds(r, store, src)
}

func rsyncOneChange(r *Round) {
	src, dest := copyOfGoSrc(r), r.DiskDir()
	afterOneChange(r, src, func() { r.Command("", "rsync", "-a", src+"/", dest) })
	requireSameFiles(r, src, dest)
}

// liveEdit is the median time from a write on one side until the other side reads it.
func liveEdit(r *Round, toSession bool) {
	dir := copyOfGoSrc(r)
	m, err := mirror.Open(r.Context(), filepath.Join(r.DiskDir(), "s.db"), nil)
	r.Check(err)
	r.Cleanup(func() { r.Check(m.Close()) })
	s, err := dirsync.Open(r.Context(), m, dir, nil)
	r.Check(err)
	r.Cleanup(s.Close)
	r.Check(s.Sync(r.Context()))
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error)
	go func() { ended <- s.Watch(ctx) }()
	r.Cleanup(func() {
		cancel()
		require.ErrorIs(r, <-ended, context.Canceled)
	})

	write, from, read, to := m.FS().WriteFile, changedFile, os.ReadFile, filepath.Join(dir, changedFile)
	if toSession {
		write, from, read, to = os.WriteFile, to, m.FS().ReadFile, from
	}
	samples := make([]time.Duration, liveEdits)
	for i := range samples {
		text, start := fmt.Sprintln("edit", i), time.Now()
		r.Check(write(from, []byte(text), 0o644))
		for got := []byte{}; string(got) != text; time.Sleep(200 * time.Microsecond) {
			got, err = read(to)
			r.Check(err)
			require.Less(r, time.Since(start), time.Minute)
		}
		samples[i] = time.Since(start)
		time.Sleep(20 * time.Millisecond)
	}
	r.Measure(Percentile(samples, 50))
	r.Report("p95", Percentile(samples, 95), "")
}
