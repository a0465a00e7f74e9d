//go:build !js

package boltstore

import (
	"sync"

	"github.com/pierrec/lz4/v4"
)

// lz4Codec implements schema.Codec. Of the fast codecs, LZ4 is the one that expands about as fast
// as the page cache delivers the bytes that it saves.
type lz4Codec struct{}

var compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}

func (lz4Codec) Compress(dst, src []byte) int {
	c := compressors.Get().(*lz4.Compressor)
	defer compressors.Put(c)
	n, _ := c.CompressBlock(src, dst[:len(dst):len(dst)]) // the only error is that dst is too short, and n is then 0
	return n
}

func (lz4Codec) Expand(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }
