package schema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

func TestOrphansAreFoundInEveryGap(t *testing.T) {
	kv := rows{}
	s := New(kv, Options{})
	s.keeper = content.NewKeeper(s, nil, nil)
	s.keeper.SetHeld(content.IDSet{{First: 4, End: 6}, {First: 30, End: 40}})
	for _, id := range []uint64{3, 5, 15, 16, 17, 41} {
		s.keeper.Block(id, 1)
	}
	for _, id := range []uint64{1, 3, 4, 5, 6, 14, 15, 16, 17, 18, 35, 40, 41, 42, 1 << 40} {
		kv[string(extentKey(id))] = []byte("content")
	}
	orphans, err := s.orphans()
	require.NoError(t, err)
	require.Equal(t, []uint64{1, 6, 14, 18, 40, 42, 1 << 40}, orphans)
}
