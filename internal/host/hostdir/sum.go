package hostdir

import (
	"context"
	"io"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/vfsmirror/vfsmirror/internal/transfer/filecopy"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A Sum tells versions of a file of the same size apart. It adds up a hash of each page and its
// place, leaving out pages of zeros, so holes cost nothing and an append only its own pages.
type Sum uint64

// WriteAt adds pages. All but the file's last must be whole.
func (s *Sum) WriteAt(data []byte, off int64) (int, error) {
	place := uint64(off / filecopy.PageSize)
	for page := range slices.Chunk(data, filecopy.PageSize) {
		place++
		if !filecopy.IsZero(page) {
			high, low := bits.Mul64(xxhash.Sum64(page)^place*0x9e3779b97f4a7c15, 0xd6e8feb86659fd93)
			*s += Sum(high ^ low)
		}
	}
	return len(data), nil
}

// SumOf sums the pages of c from the one that holds offset from.
func SumOf(c memvfs.Content, from int64) (sum Sum, err error) {
	meter := filecopy.NewMeter(context.Background(), nil)
	for _, span := range filecopy.DataRanges(c, from&^(filecopy.PageSize-1), 0) {
		if err := filecopy.WriteRange(meter, io.NewOffsetWriter(&sum, span.Off), c, span); err != nil {
			return 0, err
		}
	}
	return sum, nil
}

// SumOfTarget is the Sum of a symlink.
func SumOfTarget(target string) Sum { return Sum(xxhash.Sum64String(target)) }

// SumOfEntry is the Sum of a file or a symlink.
func SumOfEntry(n *memvfs.Inode) (Sum, error) {
	if !n.Mode.IsRegular() {
		return SumOfTarget(n.Target), nil
	}
	return SumOf(n.Content, 0)
}
