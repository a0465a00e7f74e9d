package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
)

const (
	changedFile = "net/http/server.go"
	liveEdits   = 20
	liveTarget  = 50 * time.Millisecond
)

func init() {
	besideCp := func(name string, run, cp func(*Round)) Row {
		return Row{Name: "directory/" + name, Target: Faster(1), Sides: []Side{{Name: ours, Run: run}, {Name: "cp -a and sync", Run: cp}}}
	}
	copyGo := shared(func(r *Round) { copyAndSync(r, r.GoSrc()) })
	copyApp := shared(func(r *Round) { copyAndSync(r, appOnDisk(r)) })
	moveGo := shared(func(r *Round) { importAndExport(r, r.GoSrc()) })
	moveApp := shared(func(r *Round) { importAndExport(r, appOnDisk(r)) })
	syncIn, live := shared(syncIntoSession), shared(liveEditsBothWays)
	withinTarget := func(lap string) Row {
		return Row{Name: "directory/live edit, " + lap, Target: AtMost(1), Sides: []Side{{Name: ours, Run: live(lap)}, budget(float64(liveTarget))}}
	}
	register(
		besideCp("import Go's src", moveGo("import"), copyGo("copy")),
		besideCp("export Go's src", moveGo("export"), copyGo("copy")),
		besideCp("import the app", moveApp("import"), copyApp("copy")),
		besideCp("export the app", moveApp("export"), copyApp("copy")),
		besideCp("first sync, to the session", syncIn("first"), copyGo("copy")),
		besideCp("first sync, to the directory", syncOutOfSession, copyGo("copy")),
		Row{Name: "directory/sync one changed file", Target: Faster(2), Sides: []Side{
			{Name: ours, Run: syncIn("one change")}, {Name: "rsync -a", Run: rsyncOneChange},
		}},
		withinTarget("to the session"),
		withinTarget("to the directory"),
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

func copyAndSync(r *Round, src string) {
	dest := filepath.Join(r.DiskDir(), "dest")
	timeSettled(r, func() {
		r.Command("", "cp", "-a", src, dest)
		r.Command("", "sync")
	})
	r.Lap("copy")
	r.Command("", "chmod", "-R", "u+w", dest)
	requireSameFiles(r, src, dest)
}

func importAndExport(r *Round, src string) {
	program, store := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db")
	timeSettled(r, func() { r.Command("", program, "import", store, src) })
	r.Lap("import")
	outOfSession(r, "export", store, src)
	r.Lap("export")
}

func syncOutOfSession(r *Round) {
	store := filepath.Join(r.DiskDir(), "s.db")
	r.Command("", r.Mirrorctl(), "import", store, r.GoSrc())
	outOfSession(r, "sync", store, r.GoSrc())
}

func outOfSession(r *Round, command, store, want string) {
	program, dest := r.Mirrorctl(), filepath.Join(r.DiskDir(), "dest")
	timeSettled(r, func() { r.Command("", program, command, store, dest) })
	r.Command("", "chmod", "-R", "u+w", dest)
	requireSameFiles(r, want, dest)
}

// afterOneChange times update, which has run before, once a file in src has changed.
func afterOneChange(r *Round, src string, update func()) {
	update()
	text, err := os.ReadFile(filepath.Join(src, changedFile))
	r.Check(err)
	r.Check(os.WriteFile(filepath.Join(src, changedFile), append(text, "// changed\n"...), 0o644))
	timeSettled(r, update)
}

func syncIntoSession(r *Round) {
	program, store, src := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db"), copyOfGoSrc(r)
	update := func() { r.Command("", program, "sync", store, src) }
	timeSettled(r, update)
	r.Lap("first")
	afterOneChange(r, src, update)
	r.Lap("one change")
	requireSessionHolds(r, store, src)
}

func rsyncOneChange(r *Round) {
	src, dest := copyOfGoSrc(r), r.DiskDir()
	update := func() { r.Command("", "rsync", "-a", src+"/", dest) }
	update()
	afterOneChange(r, src, update)
	requireSameFiles(r, src, dest)
}

func liveEditsBothWays(r *Round) {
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

	onHost := filepath.Join(dir, changedFile)
	timeLiveEdits(r, os.WriteFile, onHost, m.FS().ReadFile, changedFile)
	r.Lap("to the session")
	timeLiveEdits(r, m.FS().WriteFile, changedFile, os.ReadFile, onHost)
	r.Lap("to the directory")
}

// timeLiveEdits takes the median time from a write on one side until the other side reads it.
func timeLiveEdits(r *Round, write func(string, []byte, fs.FileMode) error, from string, read func(string) ([]byte, error), to string) {
	samples := make([]time.Duration, liveEdits)
	for i := range samples {
		text, start := fmt.Sprintln("edit", i), time.Now()
		r.Check(write(from, []byte(text), 0o644))
		for got := []byte{}; string(got) != text; time.Sleep(200 * time.Microsecond) {
			var err error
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
