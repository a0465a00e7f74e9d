package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const (
	cliLine       = "one line of text\n"
	cliPatchedLen = 1 << 20 // lines in the file that is overwritten
)

// A cliShape is a store that mirrorctl is timed on. Its entries are in /top.
type cliShape struct {
	name  string
	steps int
	step  func(fsys *memvfs.FS, i int) error
}

var (
	cliWide = cliShape{"wide", 20_000, func(fsys *memvfs.FS, i int) error {
		return fsys.WriteFile(fmt.Sprint("/top/f", i), []byte(cliLine), 0o644)
	}}
	cliLog = cliShape{"log", 1_000_000, func(fsys *memvfs.FS, _ int) error {
		return fsys.AppendFile("/top/f0", []byte(cliLine), 0o644)
	}}
	cliPatched = cliShape{"patched", 20_000, func(fsys *memvfs.FS, i int) error {
		if i == 0 {
			return fsys.WriteFile("/top/f0", []byte(strings.Repeat(cliLine, cliPatchedLen)), 0o644)
		}
		f, err := fsys.OpenFile("/top/f0", os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = f.WriteAt([]byte(cliLine), int64(len(cliLine)*rand.New(rand.NewPCG(1, uint64(i))).IntN(cliPatchedLen)))
		return err
	}}
)

func init() {
	// constant is work that must not grow with the shape.
	constant := func(name string, s cliShape, run func(*Round, cliShape)) Row {
		tenth := s
		tenth.steps /= 10
		return Row{Name: "cli/" + name, Target: AtMost(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { run(r, s) }}, {Name: aTenth, Run: func(r *Round) { run(r, tenth) }},
		}}
	}
	besideHost := func(name string, store func(*Round) string, lines int, args ...string) Row {
		return Row{Name: "cli/" + name, Target: Faster(1), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeLines(r, store(r), lines, args...) }},
			{Name: gnu, Run: func(r *Round) { timeLinesOnHost(r, lines, args...) }},
		}}
	}
	besideClosed := func(name string, s cliShape, lines int, args ...string) Row {
		return Row{Name: "cli/" + name, Target: AtMost(2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { timeLines(r, s.served(r), lines, args...) }},
			{Name: "the store closed", Run: func(r *Round) { timeLines(r, s.closed(r), lines, args...) }},
		}}
	}
	atSnapshot := func(name string, files int) Side {
		args := []string{"cat", "--at=all"}
		for i := range files {
			args = append(args, fmt.Sprint("/top/f", i))
		}
		return Side{Name: name, Run: func(r *Round) { timeLines(r, cliWide.closed(r), files, args...) }}
	}
	register(
		besideHost("cat one of 20,000 files, closed", cliWide.closed, 1, "cat", "top/f0"),
		besideHost("cat one of 20,000 files, served", cliWide.served, 1, "cat", "top/f0"),
		besideHost("ls -l 20,000 files, served", cliWide.served, cliWide.steps, "ls", "-l", "top"),
		constant("tail a million appends", cliLog, func(r *Round, s cliShape) { timeLines(r, s.closed(r), 10, "tail", "/top/f0") }),
		besideClosed("export 20,000 files, served", cliWide, cliWide.steps, "export", "-"),
		besideClosed("cat 20,000 overwrites, served", cliPatched, cliPatchedLen, "cat", "/top/f0"),
		Row{Name: "cli/cat 100 files of a snapshot", Target: AtMost(3), Sides: []Side{atSnapshot(ours, 100), atSnapshot("one file", 1)}},
		constant("sync --watch, one edit among 20,000", cliWide, syncOneOfMany),
	)
}

// closed returns the path of the store, with the snapshot "all". It is made once and must not be changed.
func (s cliShape) closed(r *Round) string {
	store := filepath.Join(scratch, fmt.Sprint("cli-", s.name, s.steps, ".db"))
	if _, err := os.Stat(store); err == nil {
		return store
	}
	m := openSession(r, store)
	r.Check(m.FS().Mkdir("/top", 0o755))
	for i := range s.steps {
		r.Check(s.step(m.FS(), i))
	}
	_, err := m.CreateSnapshot(r.Context(), "all")
	r.Check(err)
	r.Check(m.Close())
	return store
}

func (s cliShape) served(r *Round) string { return serveSession(r, openSession(r, s.closed(r))) }

func serveSession(r *Round, s session) (store string) {
	server, err := live.Serve(s.Mirror, nil)
	r.Check(err)
	r.Cleanup(func() { r.Check(server.Close()) })
	return s.Path()
}

// timeLines times a command, whose output must have at least so many lines.
func timeLines(r *Round, store string, lines int, args ...string) {
	var out string
	program, args := r.Mirrorctl(), append([]string{args[0], store}, args[1:]...)
	r.Time(func() { out = r.Command("", program, args...) })
	require.GreaterOrEqual(r, strings.Count(out, "\n"), lines)
}

// timeLinesOnHost is timeLines for the program of that name, on the files of cliWide.
func timeLinesOnHost(r *Round, lines int, args ...string) {
	dir := filepath.Join(scratch, "cli-wide")
	if _, err := os.Stat(dir); err != nil {
		r.Command("", r.Mirrorctl(), "export", cliWide.closed(r), dir)
	}
	var out string
	r.Time(func() { out = r.Command(dir, args[0], args[1:]...) })
	require.GreaterOrEqual(r, strings.Count(out, "\n"), lines)
}

// syncOneOfMany is the median time from an edit in the directory until mirrorctl reports it.
func syncOneOfMany(r *Round, s cliShape) {
	program, store, dir := r.Mirrorctl(), filepath.Join(r.DiskDir(), "s.db"), r.TmpfsDir()
	r.Command("", program, "export", s.closed(r), dir, "/top")
	r.Command("", program, "import", store, dir)
	cmd := exec.Command(program, "sync", store, dir, "--watch")
	out, err := cmd.StdoutPipe()
	r.Check(err)
	r.Check(cmd.Start())
	r.Cleanup(func() {
		r.Check(cmd.Process.Signal(os.Interrupt))
		r.Check(cmd.Wait())
	})
	samples, reports := make([]time.Duration, 11), bufio.NewScanner(out)
	for i := range samples {
		name, start := fmt.Sprint("f", i), time.Now()
		r.Check(os.WriteFile(filepath.Join(dir, name), nil, 0o644))
		require.True(r, reports.Scan() && strings.HasSuffix(reports.Text(), name), reports.Text())
		samples[i] = time.Since(start)
	}
	r.Measure(Percentile(samples, 50))
}
