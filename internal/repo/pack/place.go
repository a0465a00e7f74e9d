// Package pack writes and reads packs, the immutable objects of a repository.
//
// A pack is blobs, one after another, and nothing else. A blob is a chunk of content or a layer. It is
// compressed with zstd if that makes it smaller, and then sealed. Whoever refers to a blob holds its
// size and its [Place], so a pack needs no index.
package pack

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/content"
)

const (
	// FullSize is the size at which a pack is closed.
	FullSize = 16 << 20
	// MaxLayer bounds a layer, before compression.
	MaxLayer = 1 << 30

	maxChunk    = content.BlockSize
	maxOverhead = 16
	maxContent  = FullSize + maxChunk + maxOverhead
)

// An ID names a pack among those of its owner.
type ID struct {
	// Seq is the number of the one head that may be the first to refer to the pack.
	Seq    uint64
	Random uint64
}

func newID(seq uint64) ID {
	var random [8]byte
	rand.Read(random[:])
	return ID{seq, binary.BigEndian.Uint64(random[:])}
}

func (id ID) String() string { return fmt.Sprintf("%d-%016x", id.Seq, id.Random) }

// ParseID undoes String.
func ParseID(text string) (id ID, ok bool) {
	seq, random, _ := strings.Cut(text, "-")
	id.Seq, _ = strconv.ParseUint(seq, 10, 64) // what is wrong shows below
	id.Random, _ = strconv.ParseUint(random, 16, 64)
	return id, id.String() == text
}

// A Place says where a blob is.
type Place struct {
	Hash [sha256.Size]byte // of the blob before compression
	Pack ID
	// Content is how many bytes of the pack are chunks. A layer comes after them.
	Content        int
	Offset, Length int
}

// Encode returns the place as
//
//	hash 32 | random 8 | seq | content | offset | length
//
// where the last four are varints.
func (p Place) Encode() []byte {
	out := append(make([]byte, 0, 56), p.Hash[:]...)
	out = binary.BigEndian.AppendUint64(out, p.Pack.Random)
	for _, n := range []uint64{p.Pack.Seq, uint64(p.Content), uint64(p.Offset), uint64(p.Length)} {
		out = binary.AppendUvarint(out, n)
	}
	return out
}

// DecodePlace undoes Encode. It refuses numbers that no writer makes.
func DecodePlace(data []byte) (p Place, ok bool) {
	if len(data) < sha256.Size+8 {
		return Place{}, false
	}
	p.Hash = [sha256.Size]byte(data)
	p.Pack.Random = binary.BigEndian.Uint64(data[sha256.Size:])
	data = data[sha256.Size+8:]
	var numbers [4]uint64
	for i, limit := range [4]uint64{1 << 62, maxContent, maxContent, MaxLayer + maxOverhead} {
		value, n := binary.Uvarint(data)
		if n <= 0 || value > limit {
			return Place{}, false
		}
		numbers[i], data = value, data[n:]
	}
	p.Pack.Seq, p.Content, p.Offset, p.Length = numbers[0], int(numbers[1]), int(numbers[2]), int(numbers[3])
	return p, len(data) == 0
}

// A Ref refers to a layer.
type Ref struct {
	Size  int    `json:"size"` // before compression
	Place []byte `json:"place"`
}

// Equal reports whether two references are to one layer.
func (r Ref) Equal(other Ref) bool { return bytes.Equal(r.Place, other.Place) }
