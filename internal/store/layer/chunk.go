package layer

import (
	"encoding/binary"
	"hash/crc32"
	"iter"
)

// ChunkPrefix starts the keys of the rows that say where a repository keeps an extent.
const ChunkPrefix = 'w'

// A Chunk is an extent in a repository.
type Chunk struct {
	Fingerprint Fingerprint
	// Place is the repository's own note of where the bytes are. It starts with their hash, of 32 bytes.
	Place []byte
}

// A Fingerprint is the size and CRC-32C of an extent's content. It finds content that may be equal,
// and proves nothing.
type Fingerprint uint64

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// FingerprintOf returns the fingerprint of data.
func FingerprintOf(data []byte) Fingerprint {
	return Fingerprint(len(data))<<32 | Fingerprint(crc32.Checksum(data, castagnoli))
}

// Size is the length of the content.
func (f Fingerprint) Size() int { return int(f >> 32) }

// ChunkKey is the key of an extent's chunk.
func ChunkKey(extent uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{ChunkPrefix}, extent)
}

// Row returns the row that says that c holds an extent.
func (c Chunk) Row(extent uint64) Row {
	value := binary.AppendUvarint(make([]byte, 0, 10+len(c.Place)), uint64(c.Fingerprint))
	return Row{ChunkKey(extent), append(value, c.Place...)}
}

// DecodeChunk reads the value of a chunk's row. A malformed one gives a chunk with no Place.
func DecodeChunk(value []byte) Chunk {
	fingerprint, n := binary.Uvarint(value)
	if n <= 0 {
		return Chunk{}
	}
	return Chunk{Fingerprint(fingerprint), value[n:]}
}

// Chunks yields the layer's chunks with the ids of their extents, in order.
func (l Layer) Chunks() iter.Seq2[uint64, Chunk] {
	return func(yield func(uint64, Chunk) bool) {
		for _, r := range l.Under([]byte{ChunkPrefix}) {
			if r.Value == nil || len(r.Key) != 9 {
				continue
			}
			if !yield(binary.BigEndian.Uint64(r.Key[1:]), DecodeChunk(r.Value)) {
				return
			}
		}
	}
}
