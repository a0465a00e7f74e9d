package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// scripted is a side that measures each value in turn.
func scripted(name string, order *[]string, values ...float64) Side {
	return Side{Name: name, Run: func(r *Round) {
		*order = append(*order, name)
		r.Measure(values[0])
		r.Report("size", 1024*values[0], "B")
		values = values[1:]
	}}
}

func TestSidesAreInterleavedAndJudgedByMedians(t *testing.T) {
	for target, want := range map[Target]string{
		Faster(2):                    "| b 6 ns, size 60 KiB | 3x | 2x | limit 1 ns, size 10 KiB (0.5x) |",
		Faster(4):                    "| b 6 ns, size 60 KiB | **3x** | 4x | limit 1 ns, size 10 KiB (0.5x) |",
		AtMost(1.5).Against("limit"): "| limit 1 ns, size 10 KiB | **0.5x** | 0.67x | b 6 ns, size 60 KiB (3x) |",
	} {
		var order []string
		limit := scripted("limit", &order, 10, 10, 10)
		limit.Aside = true
		row := Row{Name: "row", Ops: 10, Target: target, Sides: []Side{
			scripted(ours, &order, 900, 10, 20), scripted("b", &order, 60, 1, 70), limit,
		}}
		results, err := row.measure(3)
		require.NoError(t, err)
		assert.Equal(t, []string{ours, "b", "limit", "b", "limit", ours, "limit", ours, "b"}, order)

		var out bytes.Buffer
		newReport(&out).add(row, results, nil)
		assert.Contains(t, out.String(), "| row | 2 ns, size 20 KiB "+want)
	}
}

func TestFailedCheckFailsTheRowAndCleansUp(t *testing.T) {
	scratch = t.TempDir()
	var dir string
	_, err := Row{Name: "row", Sides: []Side{{Name: ours, Run: func(r *Round) {
		dir = r.DiskDir()
		r.Time(func() {})
		require.Equal(r, "right", "wrong")
	}}}}.measure(1)
	require.ErrorContains(t, err, "wrong")
	assert.NoDirExists(t, dir)
}

func TestRowsShareTheRoundsOfOneWork(t *testing.T) {
	rounds := 0.0
	lap := shared(func(r *Round) {
		rounds++
		r.Measure(rounds)
		r.Lap("first")
		r.Measure(10 * rounds)
		r.Lap("second")
	})
	for name, want := range map[string]float64{"first": 2, "second": 20} {
		results, err := Row{Name: name, Sides: []Side{{Name: ours, Run: lap(name)}}}.measure(3)
		require.NoError(t, err)
		assert.Equal(t, want, results[0].value)
	}
	assert.Equal(t, 3.0, rounds)
}
