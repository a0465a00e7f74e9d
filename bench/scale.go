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

// A scaleWork builds a shape in so many steps, restarts the session if there is one, and uses the shape.
type scaleWork func(r *Round, fsys *memvfs.FS, steps int, restart restarter)

type restarter func(*memvfs.FS) *memvfs.FS

// The scale rows compare the cost of one step at two sizes, ten times apart. Growth with the
// square of the size would show as 10x; the target leaves room for the processor's caches.
func init() {
	for _, s := range []struct {
		name  string
		steps int
		work  scaleWork
	}{
		{"entries", 1_000_000, scaleEntries(memoryPerDir)},
		{"one directory", 200_000, scaleEntries(1 << 30)},
		{"levels", 1_000, scaleLevels},
		{"tiny appends", 1_000_000, scaleWrites(0, func(step, _ int) int { return step })},
		{"overwrites", 200_000, scaleWrites(100, func(_, size int) int { return rand.IntN(size) })},
		{"hard links", memvfs.MaxLinks - 1, scaleLinks},
	} {
		row := func(name string, round func(r *Round, steps int)) Row {
			side := func(name string, steps int) Side {
				return Side{Name: name, Run: func(r *Round) {
					for range s.steps / steps {
						round(r, steps)
					}
				}}
			}
			return Row{Name: name, Ops: s.steps, Target: AtMost(3), Sides: []Side{side(ours, s.steps), side("a tenth the size", s.steps/10)}}
		}
		register(
			row("scale/"+s.name, func(r *Round, steps int) {
				r.Time(func() { s.work(r, memvfs.New(nil), steps, func(fsys *memvfs.FS) *memvfs.FS { return fsys }) })
			}),
			row("scale/"+s.name+", stored", func(r *Round, steps int) {
				m := newSession(r)
				r.Time(func() {
					s.work(r, m.FS(), steps, func(*memvfs.FS) *memvfs.FS {
						m = m.reopen()
						return m.FS()
					})
					r.Check(m.Close())
				})
			}),
		)
	}
	register(Row{Name: "scale/heap per entry", Unit: "B", Ops: 100_000, Sides: []Side{{Name: ours, Run: func(r *Round) {
		before, s := liveHeap(), plainMemory(r)
		s.fill(r, 100_000)
		r.Measure(liveHeap() - before - 100_000*float64(len(memoryData)))
		runtime.KeepAlive(s)
	}}}})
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
	return func(r *Round, fsys *memvfs.FS, steps int, restart restarter) {
		for i := range steps {
			if i%perDir == 0 {
				r.Check(fsys.MkdirAll(fmt.Sprint("/top/", i/perDir), 0o755))
			}
			r.Check(fsys.WriteFile(fmt.Sprintf("/top/%d/%d", i/perDir, i), nil, 0o644))
		}
		moveAndRemove(r, restart(fsys), steps)
	}
}

func scaleLevels(r *Round, fsys *memvfs.FS, steps int, restart restarter) {
	r.Check(fsys.MkdirAll("/top"+strings.Repeat("/d", steps), 0o755))
	moveAndRemove(r, restart(fsys), steps)
}

func scaleLinks(r *Round, fsys *memvfs.FS, steps int, restart restarter) {
	r.Check(errors.Join(fsys.Mkdir("/top", 0o755), fsys.WriteFile("/top/f", nil, 0o644)))
	for i := range steps {
		r.Check(fsys.Link("/top/f", fmt.Sprint("/top/", i)))
	}
	moveAndRemove(r, restart(fsys), steps)
}

// scaleWrites writes single bytes to a file that starts with sizePerStep bytes for each.
func scaleWrites(sizePerStep int, offset func(step, size int) int) scaleWork {
	return func(r *Round, fsys *memvfs.FS, steps int, restart restarter) {
		f, err := fsys.Create("/f")
		r.Check(err)
		size, err := f.Write(make([]byte, sizePerStep*steps))
		r.Check(err)
		for step := range steps {
			_, err := f.WriteAt([]byte("x"), int64(offset(step, size)))
			r.Check(err)
		}
		data, err := restart(fsys).ReadFile("/f")
		r.Check(err)
		require.Greater(r, bytes.Count(data, []byte("x")), steps*9/10)
	}
}
