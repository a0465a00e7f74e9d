package logstore

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestTortureFullQuota(t *testing.T) {
	for i, size := range []int{100, 100, 20_000, 20_000, 200_000, 200_000}[:testenv.Size(5, 6)] {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			d := newDisk(nil, nil)
			d.quota, d.keepsPeak = 100*size+600_000, i%2 == 0
			m := d.mustOpen(t)
			files := 0
			for range 3 {
				first := files
				var err error
				for ; err == nil; files++ {
					err = save(m, fmt.Sprint("/f", files), noise(uint64(files), size))
				}
				require.ErrorIs(t, err, syscall.ENOSPC)
				require.ErrorIs(t, flush(m), syscall.ENOSPC)
				if size == 200_000 {
					require.Greater(t, m.FS().Usage().Bytes, int64(d.quota)*75/100, "the reserve is too large")
				}
				require.Greater(t, files-first, 5, "deleting made no room")
				for i := first; i < files-1; i += 2 {
					require.NoError(t, m.FS().Remove(fmt.Sprint("/f", i)))
				}
				require.NoError(t, flush(m))
			}
			require.ErrorIs(t, save(m, "/huge", noise(1, d.quota)), syscall.ENOSPC)
			d.quota *= 5
			require.NoError(t, flush(m))
			want := dump(t, m)
			require.NoError(t, m.Close())
			require.Equal(t, want, dump(t, d.mustOpen(t)))
		})
	}
}

func TestSizeFollowsTheTree(t *testing.T) {
	d := newDisk(nil, nil)
	m := d.mustOpen(t)
	require.NoError(t, save(m, "/log", noise(1, 6<<20)))
	require.NoError(t, save(m, "/last", nil))

	crashed := d.killed()
	m = crashed.mustOpen(t)
	require.NoError(t, m.FS().AppendFile("/log", []byte("tail"), 0))
	require.NoError(t, flush(m))
	require.Less(t, crashed.bytesRead, 1<<20, "opening read content")

	require.NoError(t, m.FS().Truncate("/log", 10))
	require.NoError(t, flush(m))
	require.Less(t, crashed.used(), 1<<20)
	require.EqualValues(t, crashed.used(), m.Info().StoreBytes)
}
