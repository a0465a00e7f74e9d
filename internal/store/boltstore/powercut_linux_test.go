package boltstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/powercut"
	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

func TestTorturePowerCuts(t *testing.T) {
	t.Parallel()
	disk := powercut.New(t, 256<<20)
	torture(t, disk.Dir, testenv.Size(4, 1000), disk.Cut, disk.Reboot)
}

// The test above is only worth something if it can fail.
func TestPowerCutsFindAMissingSync(t *testing.T) {
	t.Parallel()
	disk := powercut.New(t, 256<<20)
	for round := range 200 {
		p := newPromises(filepath.Join(disk.Dir, fmt.Sprint("store", round)))
		p.strike(t, withoutSyncs, 1+rand.IntN(20), disk.Cut)
		disk.Reboot()
		if err := p.check(t.Context()); errors.Is(err, errLost) {
			t.Logf("power cut %d: %v", round+1, err)
			return
		}
	}
	require.Fail(t, "no power cut lost anything")
}
