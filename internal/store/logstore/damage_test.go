package logstore

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/store/storecopy"
	"github.com/vfsmirror/vfsmirror/internal/store/writeback"
	"github.com/vfsmirror/vfsmirror/internal/testing/fstesting"
	"github.com/vfsmirror/vfsmirror/sink"
)

const fixtureFiles = 3

func fixtureFile(i int) (name string, data []byte) {
	return fmt.Sprint("/f", i), noise(uint64(i), 5000)
}

// fixture is an open session with a frame for each file.
func fixture(t *testing.T) (*disk, *session) {
	d := newDisk(nil, nil)
	store, err := Open(&d.files[0], &d.files[1], nil)
	require.NoError(t, err)
	m, err := startSession(store)
	require.NoError(t, err)
	for i := range fixtureFiles {
		name, data := fixtureFile(i)
		require.NoError(t, save(m, name, data))
	}
	return d, m
}

// frameOf is the offset of the frame that holds a file of the fixture.
func frameOf(d *disk, file int) int {
	_, data := fixtureFile(file)
	return bytes.Index(d.files[home].data, data) / blockSize * blockSize
}

func salvaged(t *testing.T, d *disk) *session {
	t.Helper()
	target := newDisk(nil, nil)
	fresh, err := Open(&target.files[0], &target.files[1], nil)
	require.NoError(t, err)
	_, err = storecopy.Salvage(t.Context(), d.openDamaged(t), fresh)
	require.NoError(t, err)
	return target.mustOpen(t)
}

// salvage returns the number of files that were saved.
func salvage(t *testing.T, d *disk) (saved int) {
	t.Helper()
	fsys := salvaged(t, d).FS()
	for i := range fixtureFiles {
		name, want := fixtureFile(i)
		if got, err := fsys.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
			require.Equal(t, want, got)
			saved++
		}
	}
	return saved
}

func TestEveryCutShows(t *testing.T) {
	d, m := fixture(t)
	crashed := d.killed()
	require.NoError(t, m.Close())
	for at := 0; at < len(d.files[home].data)-len(endMark); at += blockSize / 2 {
		_, err := newDisk(d.files[home].data[:at], d.files[1].data).open()
		require.ErrorIs(t, err, sink.ErrDamaged, "cut at %d", at)
	}
	for at := 0; at < len(crashed.files[home].data); at += blockSize / 2 {
		m, err := newDisk(crashed.files[home].data[:at], crashed.files[1].data).open()
		if at < frameOf(crashed, fixtureFiles-1) {
			require.ErrorIs(t, err, sink.ErrDamaged, "cut at %d", at)
			continue
		}
		require.NoError(t, err, "cut at %d", at)
		require.Contains(t, m.Info().Recovery, "dropped", "cut at %d", at)
	}
}

func TestADeletedSnapshotNeverComesBackUnderItsName(t *testing.T) {
	d, m := fixture(t)
	_, err := m.CreateSnapshot(t.Context(), "gone")
	require.NoError(t, err)
	deletion := len(d.files[home].data) - len(endMark)
	require.NoError(t, errors.Join(m.DeleteSnapshot(t.Context(), "gone"), save(m, "/later", nil)))
	cut, zeroed := newDisk(d.files[home].data[:deletion], d.files[1].data), d.killed()
	clear(zeroed.files[home].data[deletion:])

	for _, d := range []*disk{cut, zeroed} {
		_, err = d.open()
		require.ErrorIs(t, err, sink.ErrDamaged)
		list, err := salvaged(t, d).Snapshots()
		require.NoError(t, err)
		require.Len(t, list, 1)
		require.Equal(t, "lost+found-1-gone", list[0].Name)
	}
}

// A frame that is written again over a later one would undo that.
func TestAFrameIsValidInOnePlace(t *testing.T) {
	d, m := fixture(t)
	var ends [3]int
	for i := range ends {
		writeback.Of(m.FS()).SetNotes(map[string][]byte{"note": {byte(i)}})
		require.NoError(t, flush(m))
		ends[i] = len(d.files[home].data) - len(endMark)
	}
	d = d.killed()
	copy(d.files[home].data[ends[1]:], d.files[home].data[ends[0]:ends[1]])
	require.Contains(t, d.mustOpen(t).Info().Recovery, "dropped")
}

func TestOneLostBlockCostsSalvageOneFileAtMost(t *testing.T) {
	d, m := fixture(t)
	require.NoError(t, m.Close())
	for at := 0; at+blockSize < len(d.files[home].data); at += blockSize {
		zeroed := d.killed()
		clear(zeroed.files[home].data[at:][:blockSize])
		require.GreaterOrEqual(t, salvage(t, zeroed), fixtureFiles-1, "block at %d", at)
	}
}

func TestSalvageAfterALostWriteTrustsNoPath(t *testing.T) {
	d, m := fixture(t)
	name, old := fixtureFile(0)
	from := len(d.files[home].data) - len(endMark)
	require.NoError(t, save(m, name, []byte("newer")))
	to := len(d.files[home].data) - len(endMark)
	require.NoError(t, m.Close())
	clear(d.files[home].data[from:to])

	_, err := d.open()
	require.ErrorIs(t, err, sink.ErrDamaged)
	fsys := salvaged(t, d).FS()
	_, err = fsys.Stat(name)
	require.ErrorIs(t, err, fs.ErrNotExist)
	kept, err := fsys.ReadFile("/lost+found/1-f0")
	require.NoError(t, err)
	require.Equal(t, old, kept)
}

func TestDamagedContentFailsOneFile(t *testing.T) {
	d, m := fixture(t)
	require.NoError(t, m.Close())
	name, data := fixtureFile(1)
	d.files[home].data[bytes.Index(d.files[home].data, data)]++
	require.Equal(t, fixtureFiles-1, salvage(t, d))

	m = d.mustOpen(t)
	require.NoError(t, errors.Join(save(m, "/waste", noise(1, 100_000)), save(m, "/waste", nil), m.Close()))
	require.Greater(t, d.openDamaged(t).log.header.epoch, uint64(2), "no compaction")
	m = d.mustOpen(t)
	_, err := m.FS().ReadFile(name)
	require.ErrorIs(t, err, sink.ErrDamaged)
	require.Equal(t, fixtureFiles-1, salvage(t, d))
}

func TestSalvageWithoutHeaders(t *testing.T) {
	d, m := fixture(t)
	require.NoError(t, m.Close())
	clear(d.files[home].data[:logStart])
	require.Equal(t, fixtureFiles, salvage(t, d))
}

func TestDamageAfterACrash(t *testing.T) {
	d, _ := fixture(t)
	for _, offset := range []int{0, frameHead, blockSize} { // the head, the index and the content
		last := d.killed()
		last.files[home].data[frameOf(d, fixtureFiles-1)+offset]++
		m := last.mustOpen(t)
		require.Contains(t, m.Info().Recovery, "dropped")
		require.Len(t, dump(t, m), fixtureFiles)

		earlier := d.killed()
		earlier.files[home].data[frameOf(d, 1)+offset]++
		m, err := earlier.open()
		if err == nil {
			_, err = fstesting.Dump(m.FS())
		}
		require.ErrorIs(t, err, sink.ErrDamaged)
	}
}

func TestOpenRefuses(t *testing.T) {
	newer := header{version: version + 1, epoch: 1, sealed: logStart}.encode()
	for want, d := range map[error]*disk{
		sink.ErrNotStore:    newDisk([]byte("somebody's notes"), nil),
		sink.ErrNewerFormat: newDisk(nil, newer),
		sink.ErrDamaged:     newDisk(nil, spareHeader()),
	} {
		before := d.killed()
		_, err := d.open()
		require.ErrorIs(t, err, want)
		require.Equal(t, before.files[0].data, d.files[0].data)
		require.Equal(t, before.files[1].data, d.files[1].data)
	}
	for _, opts := range []*Options{{MustExist: true}, {ReadOnly: true}} {
		d := newDisk(nil, nil)
		_, err := Open(&d.files[0], &d.files[1], opts)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.Zero(t, d.used())
	}
}

func FuzzIndex(f *testing.F) {
	var out output
	_, err := out.writeFrame(&newDisk(nil, nil).files[0], 0, 1, []*row{
		{key: []byte("i"), value: []byte("row")}, {key: []byte("n")},
		{key: []byte("x1"), value: []byte("extent")}, {key: []byte("x2"), size: 5, at: 9000},
	})
	require.NoError(f, err)
	f.Add(out.index[frameHead:])
	f.Fuzz(func(t *testing.T, data []byte) {
		rows, _ := decodeIndex(data, 0, 0)
		x := new(index)
		for _, r := range rows {
			x.set(r)
		}
		for _, r := range rows {
			x.set(&row{key: r.key})
		}
		require.Zero(t, x.live())
	})
}
