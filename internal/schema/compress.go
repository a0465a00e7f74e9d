package schema

import (
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/storeerr"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// The first byte of an extent says how the content follows.
const (
	codecRaw = 0
	codecLZ4 = 1
)

// minCompressed is the size below which content rarely repeats enough.
const minCompressed = 128

// A Codec makes and reads LZ4 blocks, on any goroutine. It is given to a store, so that the
// browser's need not link one.
type Codec interface {
	// Compress returns the number of bytes that it wrote to dst, or 0 if they do not fit.
	Compress(dst, src []byte) int
	// Expand returns the number of bytes that it wrote to dst.
	Expand(dst, src []byte) (int, error)
}

// encodeExtent writes an extent's body at the start of room, which must hold it raw.
func encodeExtent(room, data []byte, codec Codec) []byte {
	if codec != nil && len(data) >= minCompressed {
		// To save less than an eighth is not worth expanding it on every read.
		if n := codec.Compress(room[1:1+len(data)*7/8], data); n > 0 {
			room[0] = codecLZ4
			return room[:1+n]
		}
	}
	return append(append(room[:0], codecRaw), data...)
}

var expandBuffers = sync.Pool{New: func() any { return new([memvfs.BlockSize]byte) }}

// decodeExtent passes the content in an extent's body to use.
func decodeExtent(id uint64, body []byte, codec Codec, use func([]byte)) error {
	switch {
	case len(body) > 0 && body[0] == codecRaw:
		use(body[1:])
		return nil
	case len(body) > 0 && body[0] == codecLZ4 && codec != nil:
		buf := expandBuffers.Get().(*[memvfs.BlockSize]byte)
		defer expandBuffers.Put(buf)
		if n, err := codec.Expand(buf[:], body[1:]); err == nil {
			use(buf[:n])
			return nil
		}
	}
	return storeerr.Damaged("extent %d cannot be decoded", id)
}
