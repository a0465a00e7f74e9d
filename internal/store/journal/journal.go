// Package journal is a small write-ahead log in which one frame costs one device flush.
//
// The file has a fixed size and is written in full beforehand, so a flush never has to change
// the file's metadata. Block 0 names the journal. Frames follow from block 1, each on fresh
// blocks, so a torn write cannot harm an earlier frame. After a checkpoint they start again at
// block 1, over older ones. Every block stands alone:
//
//	0          4            12      14      16       20        4096
//	| checksum | generation | index | count | length | payload |
//
// It is block index of count in the frame of that generation, and holds length bytes of it. The
// checksum is CRC-32C of the journal's id and the rest of the block. Unused blocks are valid and
// have generation 0, so a block that fails its checksum is always a torn write or damage.
package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/vfsmirror/vfsmirror/sink"
)

const (
	// BlockSize is the unit of writing.
	BlockSize = 4096

	magic       = "vfsmirror journal\n"
	headerSize  = 20
	payloadSize = BlockSize - headerSize
	maxBlocks   = 1 << 14
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// File is where a journal lies.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Sync returns once all that was written is on the device.
	Sync() error
}

// A Journal appends frames to a file.
type Journal struct {
	file   File
	salt   uint32
	blocks int
	next   int
	buf    []byte
}

// Create writes an empty journal of so many blocks to file, and flushes it.
func Create(file File, id []byte, blocks int) (*Journal, error) {
	j := &Journal{file: file, salt: crc32.Checksum(id, castagnoli), blocks: blocks, next: 1}
	image := make([]byte, blocks*BlockSize)
	j.seal(image, 0, 0, 1, binary.BigEndian.AppendUint32(append([]byte(magic), id...), uint32(blocks)))
	for i := 1; i < blocks; i++ {
		j.seal(image[i*BlockSize:], 0, 0, 0, nil)
	}
	return j, j.write(image, 0)
}

func (j *Journal) seal(block []byte, generation uint64, index, count int, payload []byte) {
	block = block[:BlockSize]
	binary.BigEndian.PutUint64(block[4:], generation)
	binary.BigEndian.PutUint16(block[12:], uint16(index))
	binary.BigEndian.PutUint16(block[14:], uint16(count))
	binary.BigEndian.PutUint32(block[16:], uint32(len(payload)))
	clear(block[headerSize+copy(block[headerSize:], payload):])
	binary.BigEndian.PutUint32(block, crc32.Update(j.salt, castagnoli, block[4:]))
}

func (j *Journal) write(blocks []byte, at int) error {
	if _, err := j.file.WriteAt(blocks, int64(at)*BlockSize); err != nil {
		return err
	}
	return j.file.Sync()
}

// Room is the size of the largest frame that Append can take now.
func (j *Journal) Room() int { return (j.blocks - j.next) * payloadSize }

// Append returns once the frame is on the device. Generations must be consecutive. After an
// error, nothing may be appended until a checkpoint has passed that generation.
func (j *Journal) Append(generation uint64, frame []byte) error {
	count := (len(frame) + payloadSize - 1) / payloadSize
	if len(j.buf) < count*BlockSize {
		j.buf = make([]byte, count*BlockSize)
	}
	for i := range count {
		j.seal(j.buf[i*BlockSize:], generation, i, count, frame[i*payloadSize:min((i+1)*payloadSize, len(frame))])
	}
	at := j.next
	j.next += count
	return j.write(j.buf[:count*BlockSize], at)
}

// Rewind makes all the room free again, once a checkpoint holds every frame.
func (j *Journal) Rewind() { j.next = 1 }

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

type block struct {
	valid        bool
	generation   uint64
	index, count int
	payload      []byte
}

func (j *Journal) parse(data []byte) block {
	length := binary.BigEndian.Uint32(data[16:])
	if length > payloadSize || binary.BigEndian.Uint32(data) != crc32.Update(j.salt, castagnoli, data[4:BlockSize]) {
		return block{}
	}
	return block{
		valid:      true,
		generation: binary.BigEndian.Uint64(data[4:]),
		index:      int(binary.BigEndian.Uint16(data[12:])),
		count:      int(binary.BigEndian.Uint16(data[14:])),
		payload:    data[headerSize : headerSize+length],
	}
}

// Recovered is what a journal held.
type Recovered struct {
	// Frames are those after the checkpoint, in order. With an error, they are those before the damage.
	Frames [][]byte
	// Torn says that one more frame was begun, and is dropped.
	Torn bool

	blocks []byte // that the frames lie in
}

// Settle makes recovered frames durable. It writes them again, since after a failed flush the
// kernel may serve pages that the device never got.
func (j *Journal) Settle(r Recovered) error {
	if len(r.blocks) == 0 {
		return nil
	}
	return j.write(r.blocks, 1)
}

// Open reads the frames after the generation of the last checkpoint. The journal takes no more
// until it is rewound.
func Open(file File, id []byte, checkpoint uint64) (*Journal, Recovered, error) {
	j := &Journal{file: file, salt: crc32.Checksum(id, castagnoli)}
	image, err := io.ReadAll(io.NewSectionReader(file, 0, maxBlocks*BlockSize))
	if err != nil {
		return j, Recovered{}, fmt.Errorf("read the journal: %w", err)
	}
	blocks := make([]block, len(image)/BlockSize)
	for i := range blocks {
		blocks[i] = j.parse(image[i*BlockSize:])
	}
	j.blocks, j.next = len(blocks), len(blocks)
	if len(blocks) == 0 {
		return j, Recovered{}, sink.Damaged("its journal is cut short")
	}
	recovered, used, err := replay(blocks[1:], checkpoint+1)
	recovered.blocks = image[BlockSize:][:used*BlockSize]
	size, named := bytes.CutPrefix(blocks[0].payload, append([]byte(magic), id...))
	switch {
	case !named || len(size) != 4:
		err = sink.Damaged("its journal belongs to another store or session, or has lost its first block")
	case int(binary.BigEndian.Uint32(size)) != len(blocks):
		err = errors.Join(err, sink.Damaged("its journal is cut short"))
	}
	return j, recovered, err
}

func replay(blocks []block, generation uint64) (r Recovered, used int, err error) {
	for {
		frame, count := frameAt(blocks, generation)
		if count == 0 {
			break
		}
		r.Frames, blocks = append(r.Frames, frame), blocks[count:]
		generation, used = generation+1, used+count
	}
	// Each frame was flushed before the next was begun, so a later one proves that this one was whole.
	for i, b := range blocks {
		if b.generation > generation {
			return r, used, sink.Damaged("its journal has lost frame %d, which was flushed", generation)
		}
		r.Torn = r.Torn || b.generation == generation || i == 0 && !b.valid
	}
	return r, used, nil
}

// frameAt returns the frame that blocks start with and its number of blocks, or 0 if it is not whole.
func frameAt(blocks []block, generation uint64) (frame []byte, count int) {
	if len(blocks) == 0 || blocks[0].count > len(blocks) {
		return nil, 0
	}
	count = blocks[0].count
	for i, b := range blocks[:count] {
		if b.generation != generation || b.index != i || b.count != count {
			return nil, 0
		}
		frame = append(frame, b.payload...)
	}
	return frame, count
}
