package main

import (
	"fmt"
	"slices"
)

// ours is the usual name of a row's first side.
const ours = "vfsmirror"

// A Row is one workload, done by several sides:
//
//	register(Row{Name: "memory/stat", Ops: n, Target: Faster(2), Sides: []Side{
//		{Name: ours, Run: func(r *Round) {
//			fsys := fill(r)                    // set-up; r.Cleanup tears down
//			r.Time(func() { size = statAll(fsys, n) })
//			require.Equal(r, want, size)       // the check
//		}},
//		{Name: "afero", Run: ...},
//	}})
type Row struct {
	Name   string // "feature/workload"
	Ops    int    // a round's figure is divided by this; 0 is 1
	Unit   string // of a figure given to [Round.Measure]; empty for nanoseconds
	Once   bool   // the figure is a size that hardly varies, so one round is enough
	Sides  []Side // the first is judged against the others
	Target Target
}

// A Side is one way to do a row's work.
type Side struct {
	Name string
	// Aside marks a physical limit, or a peer that does other work. It never counts as the best
	// peer, though a target may name it.
	Aside bool
	// Run does one round.
	Run func(*Round)
}

// A Target compares the first side with the best peer. Lower figures are better.
type Target struct {
	ratio float64 // the least that the peer's figure over ours should be
	peer  string
}

// Faster asks that the peer's figure be at least factor times ours.
func Faster(factor float64) Target { return Target{ratio: factor} }

// AtMost asks that our figure be at most factor times the peer's.
func AtMost(factor float64) Target { return Target{ratio: 1 / factor} }

// Against compares with the named side instead of the best peer.
func (t Target) Against(side string) Target {
	t.peer = side
	return t
}

// A mean is a target for the geometric mean of several rows' ratios.
type mean struct {
	prefix string
	target Target
}

var (
	rows  []Row
	means []mean
)

// register adds rows to the table.
func register(added ...Row) { rows = append(rows, added...) }

// registerMean adds a line for the rows whose names start with prefix, shown when all of them ran.
func registerMean(prefix string, target Target) { means = append(means, mean{prefix, target}) }

// A result is the medians of one side.
type result struct {
	Side
	value  float64
	extras []figure
}

// measure interleaves the sides. Each round starts with another, so that none always follows the same.
func (row Row) measure(rounds int) ([]result, error) {
	if row.Once {
		rounds = 1
	}
	played := make([][]*Round, len(row.Sides))
	for round := range rounds {
		for turn := range row.Sides {
			i := (round + turn) % len(row.Sides)
			r := play(row.Sides[i])
			if r.err != nil {
				return nil, fmt.Errorf("%s, %s: %w", row.Name, row.Sides[i].Name, r.err)
			}
			played[i] = append(played[i], r)
		}
	}
	results := make([]result, len(row.Sides))
	for i, all := range played {
		value := median(all, func(r *Round) float64 { return r.value })
		results[i] = result{Side: row.Sides[i], value: value / float64(max(row.Ops, 1)), extras: all[0].extras}
		for j := range all[0].extras {
			results[i].extras[j].value = median(all, func(r *Round) float64 { return r.extras[j].value })
		}
	}
	return results, nil
}

func median(rounds []*Round, of func(*Round) float64) float64 {
	values := make([]float64, len(rounds))
	for i, r := range rounds {
		values[i] = of(r)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
