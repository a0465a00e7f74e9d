package journal

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/sink"
)

const testBlocks = 8

var testID = []byte("store and session")

// memoryFile is a journal's fixed number of bytes.
type memoryFile []byte

func (f memoryFile) ReadAt(buf []byte, off int64) (int, error) {
	return bytes.NewReader(f).ReadAt(buf, off)
}
func (f memoryFile) WriteAt(data []byte, off int64) (int, error) { return copy(f[off:], data), nil }
func (memoryFile) Sync() error                                   { return nil }
func (memoryFile) Close() error                                  { return nil }

func (f memoryFile) block(i int) []byte { return f[i*BlockSize:][:BlockSize] }

// written returns a journal that was rewound at generation 3, and since got frames in blocks 1, 2
// to 4, and 5. Blocks 6 and 7 are left from before.
func written(t testing.TB) (file memoryFile, frames [][]byte) {
	file = make(memoryFile, testBlocks*BlockSize)
	j, err := Create(file, testID, testBlocks)
	require.NoError(t, err)
	source := rand.NewChaCha8([32]byte{})
	for i, size := range []int{1, 5 * payloadSize, 10, payloadSize, 2*payloadSize + 1, 100} {
		if i == 3 {
			require.Zero(t, j.Room())
			j.Rewind()
		}
		frame := make([]byte, size)
		_, _ = source.Read(frame)
		require.NoError(t, j.Append(uint64(i+1), frame))
		frames = append(frames, frame)
	}
	return file, frames[3:]
}

func TestOpenReturnsTheFramesAfterTheCheckpoint(t *testing.T) {
	file, frames := written(t)
	j, found, err := Open(file, testID, 3)
	require.NoError(t, err)
	require.Equal(t, frames, found.Frames)
	require.False(t, found.Torn)
	require.Zero(t, j.Room(), "it must not write over frames that no checkpoint holds")

	_, found, err = Open(file, testID, 6)
	require.NoError(t, err)
	require.Empty(t, found.Frames)
	require.False(t, found.Torn)

	_, _, err = Open(file, testID, 2)
	require.ErrorIs(t, err, sink.ErrDamaged, "the checkpoint is older than the journal needs")
}

func TestATornTailIsDroppedAndEarlierDamageIsAnError(t *testing.T) {
	for block, want := range [testBlocks]struct {
		frames        int
		damaged, torn bool
	}{
		{frames: 3, damaged: true},
		{frames: 0, damaged: true},
		{frames: 1, damaged: true}, {frames: 1, damaged: true}, {frames: 1, damaged: true},
		{frames: 2, torn: true},
		{frames: 3, torn: true}, // the next frame may have been begun here
		{frames: 3},
	} {
		for _, at := range []int{0, 4, 12, 14, 16, headerSize, BlockSize - 1} {
			file, frames := written(t)
			file.block(block)[at] ^= 1
			_, found, err := Open(file, testID, 3)
			require.Equal(t, frames[:want.frames], append([][]byte{}, found.Frames...), "block %d, byte %d", block, at)
			if want.damaged {
				require.ErrorIs(t, err, sink.ErrDamaged, "block %d, byte %d", block, at)
			} else {
				require.NoError(t, err)
				require.Equal(t, want.torn, found.Torn, "block %d, byte %d", block, at)
			}
		}
	}
}

func TestAForeignOrShortJournalIsAnError(t *testing.T) {
	file, _ := written(t)
	_, found, err := Open(file, []byte("another store"), 3)
	require.ErrorIs(t, err, sink.ErrDamaged)
	require.Empty(t, found.Frames)

	for size := 0; size < len(file); size += BlockSize / 2 {
		_, _, err := Open(file[:size], testID, 3)
		require.ErrorIs(t, err, sink.ErrDamaged, "%d bytes", size)
	}
}

// FuzzOpen rewrites the blocks' headers, and gives them checksums that hold.
func FuzzOpen(f *testing.F) {
	sound, _ := written(f)
	var headers []byte
	for i := range testBlocks {
		headers = append(headers, sound.block(i)[:headerSize]...)
	}
	f.Add(headers, uint64(3))
	f.Fuzz(func(t *testing.T, headers []byte, checkpoint uint64) {
		file := memoryFile(bytes.Clone(sound))
		for i := range min(testBlocks, len(headers)/headerSize) {
			block := file.block(i)
			copy(block, headers[i*headerSize:][:headerSize])
			binary.BigEndian.PutUint32(block, crc32.Update(crc32.Checksum(testID, castagnoli), castagnoli, block[4:]))
		}
		_, found, err := Open(file, testID, checkpoint)
		if err != nil {
			require.ErrorIs(t, err, sink.ErrDamaged)
		}
		require.Less(t, len(bytes.Join(found.Frames, nil)), len(file))
	})
}
