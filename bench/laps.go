package main

import (
	"fmt"
	"slices"
)

// A lap is one figure of a round that takes several.
type lap struct {
	value  float64
	extras []figure
}

// Lap puts aside what the round has measured so far, under a name. See [shared].
func (r *Round) Lap(name string) {
	if r.laps == nil {
		r.laps = make(map[string]lap)
	}
	r.laps[name] = lap{r.value, r.extras}
	r.value, r.extras, r.measured = 0, nil, false
}

// shared lets several rows take their figures from the same rounds of work, whose set-up is dear. The
// function that it returns gives the Run of a side that takes one lap.
func shared(work func(*Round)) func(name string) func(*Round) {
	var played []map[string]lap
	return func(name string) func(*Round) {
		next := 0
		return func(r *Round) {
			if next == len(played) {
				work(r)
				played = append(played, r.laps)
			}
			taken, ok := played[next][name]
			if !ok {
				r.Check(fmt.Errorf("there is no lap %q", name))
			}
			r.value, r.extras, r.measured = taken.value, slices.Clone(taken.extras), true
			next++
		}
	}
}
