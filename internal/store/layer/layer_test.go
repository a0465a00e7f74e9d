package layer

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

func layerOf(rows map[string][]byte) Layer {
	l := Layer{}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		l = append(l, Row{[]byte(key), rows[key]})
	}
	return l
}

func TestMergedLayersAreAsAMapWrittenInTurn(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		want := map[string][]byte{"first": {}}
		layers := []Layer{layerOf(want)}
		for range random.IntN(6) {
			rows := make(map[string][]byte)
			for range random.IntN(30) {
				value := [][]byte{nil, {}, []byte(strconv.Itoa(random.Int()))}[random.IntN(3)]
				rows[strconv.Itoa(random.IntN(120))] = value
			}
			maps.Copy(want, rows)
			layers = append(layers, layerOf(rows))
		}
		merged, err := Decode(Merge(layers...).Encode())
		require.NoError(t, err)
		require.Equal(t, layerOf(want), merged)
		for key, value := range want {
			got, found := merged.Get([]byte(key))
			require.True(t, found)
			require.Equal(t, value, got)
		}
		maps.DeleteFunc(want, func(key string, value []byte) bool { return value == nil || key[0] != '1' })
		require.ElementsMatch(t, layerOf(want), merged.Present().Under([]byte("1")))
	}
}

func TestChunksComeBackFromTheirRows(t *testing.T) {
	chunk := Chunk{FingerprintOf([]byte("abc")), []byte("place")}
	l := Layer{{[]byte("h"), []byte("other")}, chunk.Row(7), {Key: ChunkKey(8)}}
	require.Equal(t, map[uint64]Chunk{7: chunk}, maps.Collect(l.Chunks()))
	require.Equal(t, 3, chunk.Fingerprint.Size())
}

func FuzzDecode(f *testing.F) {
	f.Add(layerOf(map[string][]byte{"a": nil, "ab": {}, "b": {1}}).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := Decode(data)
		if err != nil {
			require.ErrorIs(t, err, ErrMalformed)
			return
		}
		again, err := Decode(Sorted(slices.Clone(l)).Encode())
		require.NoError(t, err)
		require.Equal(t, l, again)
	})
}
