package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"
	"time"
)

var errSkipped = errors.New("skipped")

// A Round is one run of one side. Only what it passes to Time is timed. It is a
// require.TestingT, and a failed check fails the row.
type Round struct {
	ctx      context.Context
	value    float64
	measured bool
	extras   []figure
	laps     map[string]lap
	cleanups []func()

	mu  sync.Mutex
	err error
}

type figure struct {
	name, unit string
	value      float64
}

// play runs a side on a goroutine of its own, which FailNow can end.
func play(side Side) *Round {
	r := &Round{}
	var done sync.WaitGroup
	done.Go(func() {
		pprof.Do(context.Background(), pprof.Labels("side", side.Name), func(ctx context.Context) {
			r.ctx = ctx
			defer r.clean()
			side.Run(r)
			if !r.measured {
				r.Errorf("measured nothing")
			}
		})
	})
	done.Wait()
	return r
}

func (r *Round) clean() {
	for _, step := range r.cleanups {
		defer step() // last first, and all of them even if one fails
	}
	r.cleanups = nil // the round is kept for its figures, and must not keep its trees
}

// Context is the round's context.
func (r *Round) Context() context.Context { return r.ctx }

// Time adds the time that work takes to the round's figure. Garbage left by set-up is collected first.
func (r *Round) Time(work func()) {
	if !r.measured {
		runtime.GC()
	}
	pprof.Do(r.ctx, pprof.Labels("timed", "yes"), func(context.Context) {
		start := time.Now()
		work()
		r.Measure(float64(time.Since(start)))
	})
}

// Measure adds to the round's figure a value, in the row's unit, that the side took by itself.
func (r *Round) Measure(value float64) { r.value, r.measured = r.value+value, true }

// Report adds an extra figure, shown as the median of all rounds. An empty unit is nanoseconds.
func (r *Round) Report(name string, value float64, unit string) {
	r.extras = append(r.extras, figure{name: name, unit: unit, value: value})
}

// Percentile returns the sample, in nanoseconds, that p percent of samples do not exceed.
func Percentile(samples []time.Duration, p int) float64 {
	return float64(slices.Sorted(slices.Values(samples))[(len(samples)*p+99)/100-1])
}

// Cleanup runs step when the round ends.
func (r *Round) Cleanup(step func()) { r.cleanups = append(r.cleanups, step) }

// Check ends the round if err is not nil. Unlike require.NoError, it is cheap enough for a timed loop.
func (r *Round) Check(err error) {
	if err != nil {
		r.fail(err)
		r.FailNow()
	}
}

// Need skips the row unless ok.
func (r *Round) Need(ok bool, what string) {
	if !ok {
		r.Check(fmt.Errorf("%w: needs %s", errSkipped, what))
	}
}

// Errorf fails the row. Any goroutine may call it.
func (r *Round) Errorf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

// FailNow ends the calling goroutine.
func (r *Round) FailNow() { runtime.Goexit() }

func (r *Round) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = err
	}
}
