//go:build linux

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	watchedEdits = 200
	burstFiles   = 30_000
	warmUps      = 2
)

func init() {
	toolchain := func(name string, workload func(*Round, volume)) Row {
		return Row{Name: "preview/" + name, Target: AtMost(1.25), Sides: []Side{
			{Name: ours, Run: func(r *Round) { workload(r, sessionVolume(r)) }},
			{Name: ext4, Run: func(r *Round) { workload(r, diskVolume(r)) }},
		}}
	}
	register(
		Row{Name: "preview/edit to inotify", Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: editToInotify},
			{Name: "10 ms", Run: func(r *Round) { r.Measure(float64(10 * time.Millisecond)) }},
		}},
		Row{Name: "preview/30,000 new files to inotify", Ops: burstFiles, Sides: []Side{{Name: ours, Run: burstToInotify}}},
		toolchain("npm ci", npmCI),
		toolchain("vite build", viteBuild),
		toolchain("rg", searchApp),
	)
}

// watchedMount returns a mounted session, and a function that waits for n events of files closed in its root.
func watchedMount(r *Round) (fsys *memvfs.FS, dir string, await func(n int)) {
	m := openSession(r, filepath.Join(r.DiskDir(), "s.db"))
	mount, err := fusefs.New(m.FS(), mountPoint(r))
	r.Check(err)
	r.Cleanup(func() { r.Check(mount.Close()) })
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	r.Check(err)
	r.Cleanup(func() { unix.Close(fd) })
	_, err = unix.InotifyAddWatch(fd, mount.Dir(), unix.IN_CLOSE_WRITE)
	r.Check(err)
	const eventSize = 2 * unix.SizeofInotifyEvent // with a name under 16 bytes
	buf := make([]byte, 1<<16)
	return m.FS(), mount.Dir(), func(n int) {
		for n > 0 {
			size, err := unix.Read(fd, buf)
			r.Check(err)
			n -= size / eventSize
		}
	}
}

func editToInotify(r *Round) {
	fsys, dir, await := watchedMount(r)
	var delays []time.Duration
	for i := range watchedEdits {
		text := strings.Repeat("let a = 1\n", 100+i%7)
		time.Sleep(5 * time.Millisecond)
		start := time.Now()
		r.Check(fsys.WriteFile("/app.js", []byte(text), 0o644))
		await(1)
		delays = append(delays, time.Since(start))
		require.Equal(r, text, r.Command("", "cat", filepath.Join(dir, "app.js")))
	}
	r.Measure(Percentile(delays, 50))
	r.Report("p99", Percentile(delays, 99), "")
}

func burstToInotify(r *Round) {
	fsys, _, await := watchedMount(r)
	r.Time(func() {
		for i := range burstFiles {
			r.Check(fsys.WriteFile(fmt.Sprint("/", i), []byte("x"), 0o644))
		}
		await(burstFiles)
	})
}

// copyApp puts the app on a volume, and returns a function that runs a program there.
func copyApp(r *Round, v volume, without ...string) func(args ...string) string {
	entries, err := os.ReadDir(r.App())
	r.Check(err)
	for _, e := range entries {
		if e.Name() != ".git" && !slices.Contains(without, e.Name()) {
			r.Command("", "cp", "-a", filepath.Join(r.App(), e.Name()), v.dir)
		}
	}
	v.flush()
	return func(args ...string) string { return r.Command("", "env", append([]string{"-C", v.dir}, args...)...) }
}

func npmCI(r *Round, v volume) {
	run := copyApp(r, v, "node_modules")
	r.Time(func() { run("npm", "ci", "--prefer-offline", "--no-audit", "--no-fund") })
	run("node", "-e", "require('react')")
}

func viteBuild(r *Round, v volume) {
	run := copyApp(r, v)
	for range warmUps {
		run("node_modules/.bin/vite", "build")
	}
	r.Time(func() { run("node_modules/.bin/vite", "build") })
	run("test", "-s", "dist/index.html")
}

func searchApp(r *Round, v volume) {
	run := copyApp(r, v)
	search := []string{"--no-ignore", "--hidden", "--count", "useSyncExternalStore", "node_modules"}
	for range warmUps {
		run(append([]string{"rg"}, search...)...)
	}
	var found string
	r.Time(func() { found = run(append([]string{"rg"}, search...)...) })
	require.ElementsMatch(r, strings.Fields(r.Command(r.App(), "rg", search...)), strings.Fields(found))
}
