package filecopy_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

func TestByteCapDoesNotCountHoles(t *testing.T) {
	limit := filecopy.ByteCap{Max: 3}
	require.NoError(t, limit.Add(memvfs.NewContent([]byte("abc")).Resize(1<<30)))
	require.ErrorIs(t, limit.Add(memvfs.NewContent([]byte("d"))), syscall.ENOSPC)
}

func TestCapEntriesEndsEndlessInput(t *testing.T) {
	taken := 0
	endless := func(yield func(memvfs.Change, error) bool) {
		for yield(memvfs.Change{}, nil) {
			taken++
		}
	}
	_, err := filecopy.Collect(filecopy.CapEntries(endless, 5))
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Equal(t, 6, taken, "the top and five entries")
}
