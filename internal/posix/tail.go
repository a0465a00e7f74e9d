package posix

import (
	"bytes"
	"context"
	"errors"
	"io"
)

const scanSize = 8 << 10

// LastLines returns the offset of the last count lines of r, each of which ends in the byte end.
func LastLines(ctx context.Context, r *io.SectionReader, count int64, end byte) (int64, error) {
	if count == 0 {
		return r.Size(), nil
	}
	buf := make([]byte, scanSize)
	// The last byte belongs to the last line, whatever it is.
	for stop := r.Size() - 1; stop > 0; stop -= scanSize {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		start := max(stop-scanSize, 0)
		part := buf[:stop-start]
		if _, err := r.ReadAt(part, start); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		for i := bytes.LastIndexByte(part, end); i >= 0; i = bytes.LastIndexByte(part[:i], end) {
			count--
			if count == 0 {
				return start + int64(i) + 1, nil
			}
		}
	}
	return 0, nil
}
