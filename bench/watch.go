package main

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/watch"
)

const (
	watchedFiles   = 1000 // written in turn, since inotify merges equal events that follow each other
	latencyWrites  = 20_000
	rateWrites     = 200_000
	rateWindow     = 8192 // events in flight; inotify overflows at 16,384
	otherWatchers  = 10_000
	watchedPayload = "one line of a log\n"
)

// A watchedDir starts a watch on a directory, and returns a function that appends to its file i.
type watchedDir func(r *Round, onEvent func()) (write func(i int))

func init() {
	sides := func(workload func(*Round, watchedDir)) []Side {
		return []Side{
			{Name: ours, Run: func(r *Round) { workload(r, watchTree) }},
			{Name: "fsnotify on tmpfs", Run: func(r *Round) { workload(r, watchTmpfs) }},
		}
	}
	register(
		Row{Name: "watch/write to event", Target: Faster(2), Sides: sides(eventLatency)},
		Row{Name: "watch/event rate", Ops: rateWrites, Target: Faster(5), Sides: sides(eventRate)},
		Row{Name: "watch/write beside 10,000 watchers", Ops: rateWrites, Target: AtMost(1.2), Sides: []Side{
			{Name: ours, Run: func(r *Round) { writeBesideWatchers(r, otherWatchers) }},
			{Name: "one watcher", Run: func(r *Round) { writeBesideWatchers(r, 1) }},
		}},
	)
}

func watchTree(r *Round, onEvent func()) func(int) {
	fsys := newSession(r).FS()
	write := appenders(r, "/", fsys.Create)
	w, err := watch.Watch(r.Context(), fsys, "/", nil, func(watch.Event) { onEvent() })
	r.Check(err)
	r.Cleanup(w.Close)
	return write
}

func watchTmpfs(r *Round, onEvent func()) func(int) {
	dir := r.TmpfsDir()
	write := appenders(r, dir, os.Create)
	w, err := fsnotify.NewWatcher()
	r.Check(err)
	r.Cleanup(func() { r.Check(w.Close()) })
	r.Check(w.Add(dir))
	go func() {
		for range w.Events {
			onEvent()
		}
	}()
	return write
}

func appenders[F interface {
	Write([]byte) (int, error)
	Close() error
}](r *Round, dir string, create func(string) (F, error)) func(int) {
	files, payload := make([]F, watchedFiles), []byte(watchedPayload)
	for i := range files {
		f, err := create(filepath.Join(dir, fmt.Sprint(i)))
		r.Check(err)
		r.Cleanup(func() { r.Check(f.Close()) })
		files[i] = f
	}
	return func(i int) {
		_, err := files[i%watchedFiles].Write(payload)
		r.Check(err)
	}
}

// eventLatency is the median time from the start of a write to its handler, one write at a time.
func eventLatency(r *Round, start watchedDir) {
	epoch, arrived := time.Now(), make(chan time.Duration, 1)
	write := start(r, func() { arrived <- time.Since(epoch) })
	samples := make([]time.Duration, latencyWrites)
	for i := range samples {
		sent := time.Since(epoch)
		write(i)
		samples[i] = <-arrived - sent
	}
	r.Measure(Percentile(samples, 50))
	r.Report("p99", Percentile(samples, 99), "")
}

// eventRate is the time per event of a writer that waits only to keep the queue from overflowing.
func eventRate(r *Round, start watchedDir) {
	var events atomic.Int64
	const step = rateWindow / 2
	handled := make(chan struct{}, rateWrites)
	write := start(r, func() {
		if n := events.Add(1); n%step == 0 || n == rateWrites {
			handled <- struct{}{}
		}
	})
	r.Time(func() {
		for i := range rateWrites {
			if i >= rateWindow && i%step == 0 {
				<-handled
			}
			write(i)
		}
		for events.Load() < rateWrites {
			<-handled
		}
	})
	require.EqualValues(r, rateWrites, events.Load())
}

func writeBesideWatchers(r *Round, watchers int) {
	fsys := newSession(r).FS()
	r.Check(fsys.MkdirAll("/project/out", 0o755))
	write := appenders(r, "/project/out", fsys.Create)
	var events atomic.Int64
	for i := range otherWatchers {
		dir := fmt.Sprintf("/project/pkg%d", i)
		r.Check(fsys.Mkdir(dir, 0o755))
		if i < watchers {
			w, err := watch.Watch(r.Context(), fsys, dir, &watch.Options{Recursive: true}, func(watch.Event) { events.Add(1) })
			r.Check(err)
			r.Cleanup(w.Close)
		}
	}
	r.Time(func() {
		for i := range rateWrites {
			write(i)
		}
	})
	require.Zero(r, events.Load())
}
