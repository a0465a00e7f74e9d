//go:build linux

package main

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	watchedEdits = 200
	warmUps      = 2
)

func init() {
	mounted := shared(func(r *Round) { useToolchain(r, sessionVolume(r)) })
	plain := shared(func(r *Round) { useToolchain(r, diskVolume(r)) })
	toolchain := func(lap string) Row {
		return Row{Name: "preview/" + lap, Target: AtMost(1.25), Sides: []Side{{Name: ours, Run: mounted(lap)}, {Name: ext4, Run: plain(lap)}}}
	}
	register(
		Row{Name: "preview/edit to inotify", Target: AtMost(1), Sides: []Side{
			{Name: ours, Run: editToInotify},
			budget(float64(10 * time.Millisecond)),
		}},
		toolchain("npm ci"),
		toolchain("vite build"),
		toolchain("rg"),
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

// copyProject puts the app without its packages on a volume.
func copyProject(r *Round, v volume) {
	entries, err := os.ReadDir(r.App())
	r.Check(err)
	for _, e := range entries {
		if e.Name() != ".git" && e.Name() != "node_modules" {
			r.Command("", "cp", "-a", filepath.Join(r.App(), e.Name()), v.dir)
		}
	}
}

// useToolchain installs the app, builds it and searches it.
func useToolchain(r *Round, v volume) {
	run := func(args ...string) string { return r.Command("", "env", append([]string{"-C", v.dir}, args...)...) }
	timeWarm := func(args ...string) (out string) {
		v.flush()
		for range warmUps {
			run(args...)
		}
		r.Time(func() { out = run(args...) })
		return out
	}
	copyProject(r, v)
	v.flush()
	r.Time(func() { run("npm", "ci", "--prefer-offline", "--no-audit", "--no-fund") })
	r.Lap("npm ci")

	timeWarm("node_modules/.bin/vite", "build")
	r.Lap("vite build")
	run("test", "-s", "dist/index.html")

	search := []string{"rg", "--no-ignore", "--hidden", "--count", "useSyncExternalStore", "node_modules"}
	found := timeWarm(search...)
	r.Lap("rg")
	require.ElementsMatch(r, strings.Fields(r.Command(r.App(), search[0], search[1:]...)), strings.Fields(found))
}
