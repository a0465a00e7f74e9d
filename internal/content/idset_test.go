package content

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// A wrong answer here deletes content that a snapshot holds.
func TestIDSetsAgreeWithCounting(t *testing.T) {
	const limit = 40
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var in [3][limit]bool
		sets := make([]IDSet, len(in))
		for i := range sets {
			for range random.IntN(6) {
				first := random.Uint64N(limit - 8)
				run := IDRun{first, first + 1 + random.Uint64N(8)}
				for id := run.First; id < run.End; id++ {
					in[i][id] = true
				}
				sets[i] = sets[i].Extend(run)
			}
			sets[i] = Union(sets[i])
		}
		shared := Union(Overlap(sets))
		var onlyFirst []uint64
		for id := range uint64(limit) {
			a, b, c := in[0][id], in[1][id], in[2][id]
			require.Equal(t, a, sets[0].Has(id))
			require.Equal(t, a || b || c, Unite(sets...).Has(id))
			require.Equal(t, a && b || a && c || b && c, shared.Has(id))
			if a && !b {
				onlyFirst = append(onlyFirst, id)
			}
		}
		require.Equal(t, onlyFirst, slices.Collect(sets[0].Without(sets[1])))
	}
}
