package crashsim

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func testRandom() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

func TestACrashKeepsWhatWasSyncedAndAShareOfTheRest(t *testing.T) {
	old, fresh := bytes.Repeat([]byte{'o'}, 2*BlockSize), bytes.Repeat([]byte{'n'}, 2*BlockSize)
	disk, random := NewDisk(Image{"f": old, "gone": {1}}), testRandom()
	disk.File("f").Write(fresh, 0)
	disk.SetName("link", disk.File("f"))
	disk.SetName("gone", nil)

	require.Equal(t, Image{"f": old, "gone": {1}}, disk.crash(random, 0).Visible())
	require.Equal(t, Image{"f": fresh, "link": fresh}, disk.crash(random, 1).Visible())
	seen := make(map[string]bool)
	for range 200 {
		crashed := disk.crash(random, 0.5)
		file := crashed.File("f").Bytes()
		switch kept := bytes.Count(file, []byte{'n'}); {
		case kept%sectorSize != 0:
			require.True(t, crashed.split)
			seen["part of a sector"] = true
		case kept%BlockSize != 0:
			seen["part of a block"] = true
		case file[0] == 'o' && file[BlockSize] == 'n':
			seen["a later block without an earlier"] = true
		}
		if crashed.File("link") == nil && crashed.File("gone") == nil {
			seen["a later name without an earlier"] = true
		}
	}
	require.Len(t, seen, 4)

	killed := disk.kill()
	disk.File("f").Sync()
	disk.syncNames()
	require.Equal(t, disk.Visible(), disk.crash(random, 0).Visible())
	require.Equal(t, disk.Visible(), killed.Visible())
	require.Equal(t, old, killed.crash(random, 0).File("f").Bytes(), "a kill syncs nothing")
}

func TestAFailedSyncHasItsEffect(t *testing.T) {
	for i, want := range [effects]struct{ atOnce, afterAnother bool }{
		nothing: {false, true}, completed: {true, true}, unsynced: {false, true}, dropped: {false, false},
	} {
		m := NewMachine(NewDisk(nil), func() {})
		m.random, m.fault = testRandom(), fault{call: 2, effect: effect(i), errno: syscall.EIO}
		f, data := m.Open("f"), noise(m.random, 40*BlockSize)
		durable := func() bool { return bytes.Equal(data, m.crash(m.random, 0).File("f").Bytes()) }
		_, err := f.WriteAt(data, 0)
		require.NoError(t, err)
		require.ErrorIs(t, f.Sync(), syscall.EIO)
		require.Equal(t, want.atOnce, durable(), "%v", m.fault)
		require.NoError(t, f.Sync())
		require.Equal(t, want.afterAnother, durable(), "%v", m.fault)

		read := make([]byte, len(data))
		_, err = f.ReadAt(read, 0)
		require.NoError(t, errors.Join(err, f.Truncate(1), f.Close()))
		require.True(t, bytes.Equal(data, read), "programs still see what was dropped")
		size, err := f.Size()
		require.NoError(t, err)
		require.EqualValues(t, 1, size)
	}
}
