package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A scaleWork builds a shape in so many steps, restarts the session, and uses the shape.
type scaleWork func(r *Round, fsys *memvfs.FS, steps int, restart func() *memvfs.FS)

// The scale rows compare the cost of one step at two sizes, ten times apart. Growth with the
// square of the size would show as 10x; the target leaves room for the processor's caches.
func init() {
	for _, s := range []struct {
		name  string
		steps int
		work  scaleWork
	}{
		{"500,000 entries", 500_000, scaleEntries(memoryPerDir)},
		{"200,000 entries in one directory", 200_000, scaleEntries(1 << 30)},
		{"1,000 levels", 1_000, scaleLevels},
		{"a million tiny appends", 1_000_000, scaleWrites(0, func(step, _ int) int { return step })},
		{"200,000 random overwrites", 200_000, scaleWrites(100, func(_, size int) int { return rand.IntN(size) })},
		{"64,999 links to one file", memvfs.MaxLinks - 1, scaleLinks},
	} {
		side := func(name string, steps int) Side {
			return Side{Name: name, Run: func(r *Round) { timeSteps(r, s.work, steps) }}
		}
		register(Row{Name: "scale/" + s.name + ", each", Target: AtMost(3), Sides: []Side{side(ours, s.steps), side(aTenth, s.steps/10)}})
	}
}

const aTenth = "a tenth the size"

func timeSteps(r *Round, work scaleWork, steps int) {
	s := newSession(r)
	r.Time(func() {
		work(r, s.FS(), steps, func() *memvfs.FS {
			s = s.reopen()
			return s.FS()
		})
		r.Check(s.Close())
	})
	r.value /= float64(steps)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// moveAndRemove lists, renames and removes /top, which must have at least so many entries beneath it.
func moveAndRemove(r *Round, fsys *memvfs.FS, atLeast int) {
	entries, err := fsys.List("/top", -1)
	r.Check(err)
	require.Greater(r, len(entries), atLeast)
	r.Check(errors.Join(fsys.Rename("/top", "/moved"), fsys.RemoveAll("/moved")))
	require.Zero(r, fsys.Usage().Entries)
}

func scaleEntries(perDir int) scaleWork {
	return func(r *Round, fsys *memvfs.FS, steps int, restart func() *memvfs.FS) {
		for i := range steps {
			if i%perDir == 0 {
				r.Check(fsys.MkdirAll(fmt.Sprint("/top/", i/perDir), 0o755))
			}
			r.Check(fsys.WriteFile(fmt.Sprintf("/top/%d/%d", i/perDir, i), nil, 0o644))
		}
		moveAndRemove(r, restart(), steps)
	}
}

func scaleLevels(r *Round, fsys *memvfs.FS, steps int, restart func() *memvfs.FS) {
	r.Check(fsys.MkdirAll("/top"+strings.Repeat("/d", steps), 0o755))
	moveAndRemove(r, restart(), steps)
}

func scaleLinks(r *Round, fsys *memvfs.FS, steps int, restart func() *memvfs.FS) {
	r.Check(errors.Join(fsys.Mkdir("/top", 0o755), fsys.WriteFile("/top/f", nil, 0o644)))
	for i := range steps {
		r.Check(fsys.Link("/top/f", fmt.Sprint("/top/", i)))
	}
	moveAndRemove(r, restart(), steps)
}

// scaleWrites writes single bytes to a file that starts with sizePerStep bytes for each.
func scaleWrites(sizePerStep int, offset func(step, size int) int) scaleWork {
	return func(r *Round, fsys *memvfs.FS, steps int, restart func() *memvfs.FS) {
		f, err := fsys.Create("/f")
		r.Check(err)
		size, err := f.Write(make([]byte, sizePerStep*steps))
		r.Check(err)
		for step := range steps {
			_, err := f.WriteAt([]byte("x"), int64(offset(step, size)))
			r.Check(err)
		}
		data, err := restart().ReadFile("/f")
		r.Check(err)
		require.Greater(r, bytes.Count(data, []byte("x")), steps*9/10)
	}
}
