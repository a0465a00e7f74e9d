package logstore

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	newKey := func() []byte { // of any length, and often alike in its first nine bytes
		key := make([]byte, random.IntN(13))
		for i := range key {
			key[i] = []byte{0, 0, 0, 1, 255}[random.IntN(5)]
		}
		return key
	}
	var rows table
	model := make(map[string]*row)
	check := func() {
		from := newKey()
		var want []*row
		for _, key := range slices.Sorted(maps.Keys(model)) {
			if key >= string(from) {
				want = append(want, model[key])
			}
		}
		require.True(t, slices.Equal(want, slices.Collect(rows.from(from))), "from %v", from)
	}
	for i := range 20_000 {
		key := newKey()
		require.Same(t, model[string(key)], rows.get(key))
		r := &row{key: key}
		require.Same(t, model[string(key)], rows.put(r))
		model[string(key)] = r
		if i%1000 == 0 {
			check()
		}
	}
	require.Greater(t, len(rows.runs), 10)
	keys := slices.Sorted(maps.Keys(model))
	for i, pick := range random.Perm(len(keys)) {
		require.Same(t, model[keys[pick]], rows.delete([]byte(keys[pick])))
		require.Nil(t, rows.delete([]byte(keys[pick])))
		delete(model, keys[pick])
		if i%300 == 0 {
			check()
		}
	}
	require.Empty(t, rows.runs)
}
