package schema

import "slices"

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

// decodeExtent appends the content in an extent's body to dst. It expands to at most size bytes.
func decodeExtent(dst, body []byte, size int, codec Codec) (_ []byte, ok bool) {
	switch {
	case len(body) > 0 && body[0] == codecRaw:
		return append(dst, body[1:]...), true
	case len(body) > 0 && body[0] == codecLZ4 && codec != nil:
		dst = slices.Grow(dst, size)
		if n, err := codec.Expand(dst[len(dst):][:size:size], body[1:]); err == nil {
			return dst[:len(dst)+n], true
		}
	}
	return nil, false
}
