package logstore

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Each read of recovering, reading, compacting and verifying a store fails in turn, once and for a while.
func TestReadErrorsPass(t *testing.T) {
	crashed, m := fixture(t)
	require.NoError(t, errors.Join(save(m, "/waste", noise(7, 100_000)), save(m, "/kept", noise(8, 30_000))))
	_, err := m.CreateSnapshot(t.Context(), "snapshot")
	require.NoError(t, err)
	before := dump(t, m)

	for _, inARow := range []int{1, 5} {
		for first, failures := 0, 1; failures > 0; first++ {
			d, reads := crashed.killed(), 0
			failures = 0
			d.failsRead = func() bool {
				reads++
				fails := reads > first && reads <= first+inARow
				if fails {
					failures++
				}
				return fails
			}
			story := fmt.Sprintf("%d reads fail after %d", inARow, first)
			retry := func(call func() error) {
				t.Helper()
				for {
					known := failures
					err := call()
					if err == nil {
						return
					}
					require.Greater(t, failures, known, "%s: %v", story, err)
					require.ErrorIs(t, err, syscall.EIO, story)
					require.NotErrorIs(t, err, sink.ErrDamaged, story)
				}
			}
			var tree fstesting.Tree
			read := func() (err error) {
				tree, err = fstesting.Dump(m.FS())
				return err
			}

			retry(func() (err error) {
				m, err = d.open()
				return err
			})
			retry(read)
			require.Equal(t, before, tree, story)
			retry(func() error {
				_, err := m.OpenSnapshot(t.Context(), "snapshot")
				return err
			})
			retry(func() error { return m.DeleteSnapshot(t.Context(), "snapshot") })
			require.NoError(t, m.FS().Remove("/waste"))
			retry(func() error { return flush(m) })
			retry(read)
			if err := m.Close(); err != nil { // it tidies up, for which it may read
				require.ErrorIs(t, err, syscall.EIO, story)
			}
			retry(func() error {
				damaged, err := OpenDamaged(&d.files[0], &d.files[1])
				if err == nil {
					_, err = storecopy.Verify(t.Context(), damaged)
				}
				return err
			})

			d.failsRead = nil
			require.Equal(t, tree, dump(t, d.mustOpen(t)), story)
			if failures == 0 {
				require.Greater(t, d.openDamaged(t).log.header.epoch, crashed.openDamaged(t).log.header.epoch, "no compaction")
			}
		}
	}
}
