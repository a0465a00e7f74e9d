package filecopy

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

const (
	// ChunkSize is the most content that a reader gathers before it stages it.
	ChunkSize = 4 << 20
	// PageSize is the unit in which zeros become holes.
	PageSize = 4096
)

var (
	zeroPage [PageSize]byte
	buffers  = sync.Pool{New: func() any { return new([content.BlockSize]byte) }}
)

// A Meter counts work for [Options.Progress] and ends it when its context is done. It is safe for
// concurrent use.
type Meter struct {
	ctx      context.Context
	progress func(entries, bytes int64)

	mu             sync.Mutex // also held around each callback
	entries, bytes int64
}

// NewMeter returns a meter that reports to progress, which may be nil.
func NewMeter(ctx context.Context, progress func(entries, bytes int64)) *Meter {
	return &Meter{ctx: ctx, progress: progress}
}

// Add counts work that is done, and returns an error if no more should be.
func (m *Meter) Add(entries, bytes int64) error {
	if m.progress != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.entries += entries
		m.bytes += bytes
		m.progress(m.entries, m.bytes)
	}
	return m.ctx.Err()
}

// Count is Add for the entry at a path relative to the top. As in [memvfs.Usage], the top is no entry.
func (m *Meter) Count(name string) error {
	if name == "." {
		return m.Add(0, 0)
	}
	return m.Add(1, 0)
}

// keep stages a chunk of content and counts it.
func (o *Options) keep(meter *Meter, chunk memvfs.Content) (_ memvfs.Content, err error) {
	if o.Stage != nil && chunk.Allocated() > 0 {
		meter.mu.Lock()
		chunk, err = o.Stage(chunk)
		meter.mu.Unlock()
	}
	if err != nil {
		return chunk, err
	}
	return chunk, meter.Add(0, chunk.Size())
}

// ReadRange returns c, which ends at or before span, with span read from r in staged chunks.
func (o *Options) ReadRange(meter *Meter, c memvfs.Content, r io.Reader, span memvfs.Range) (memvfs.Content, error) {
	for off := span.Off; off < span.End(); off += ChunkSize {
		chunk, err := readContent(r, min(ChunkSize, span.End()-off))
		if err == nil {
			chunk, err = o.keep(meter, chunk)
		}
		if err != nil {
			return c, err
		}
		if off == 0 {
			c = chunk
		} else {
			c = c.Splice(off, chunk)
		}
	}
	return c, nil
}

// readContent reads exactly size bytes, or fails with [io.ErrUnexpectedEOF]. Pages of zeros
// become holes.
func readContent(r io.Reader, size int64) (memvfs.Content, error) {
	buf := buffers.Get().(*[content.BlockSize]byte)
	defer buffers.Put(buf)
	var c memvfs.Content
	for off := int64(0); off < size; off += content.BlockSize {
		data := buf[:min(content.BlockSize, size-off)]
		_, err := io.ReadFull(r, data)
		if err == io.EOF {
			return c, io.ErrUnexpectedEOF
		}
		if err != nil {
			return c, err
		}
		for at := 0; at < len(data); {
			start := skipPages(data, at, true)
			at = skipPages(data, start, false)
			if at > start {
				c = c.Splice(off+int64(start), memvfs.NewContent(data[start:at]))
			}
		}
	}
	return c.Resize(size), nil
}

// IsZero reports whether a page, or less, is all zeros.
func IsZero(page []byte) bool { return bytes.Equal(page, zeroPage[:len(page)]) }

// skipPages returns the end of the run of pages from at on that are, or are not, all zeros.
func skipPages(data []byte, at int, zeros bool) int {
	for at < len(data) {
		page := data[at:min(at+PageSize, len(data))]
		if IsZero(page) != zeros {
			break
		}
		at += len(page)
	}
	return at
}

// DataRanges lists the parts of c from offset from on that are not holes, widened to whole pages.
// Parts that are at most gap apart are joined.
func DataRanges(c memvfs.Content, from, gap int64) []memvfs.Range {
	var spans []memvfs.Range
	for p := range content.Rope(c).Pieces(from, c.Size()) {
		start, end := max(from, p.Off&^(PageSize-1)), min(c.Size(), (p.End()+PageSize-1)&^(PageSize-1))
		if n := len(spans); n > 0 && start-spans[n-1].End() <= gap {
			spans[n-1].Len = end - spans[n-1].Off
		} else {
			spans = append(spans, memvfs.Range{Off: start, Len: end - start})
		}
	}
	return spans
}

// WriteRange copies a part of c to w and counts it.
func WriteRange(meter *Meter, w io.Writer, c memvfs.Content, span memvfs.Range) error {
	buf := buffers.Get().(*[content.BlockSize]byte)
	defer buffers.Put(buf)
	for off := span.Off; off < span.End(); {
		// Reads end where blocks do: one that is read whole stays out of the cache.
		data := buf[:min(content.BlockSize-off%content.BlockSize, span.End()-off)]
		if _, err := c.ReadAt(data, off); err != nil {
			return err
		}
		if _, err := w.Write(data); err != nil {
			return err
		}
		off += int64(len(data))
		if err := meter.Add(0, int64(len(data))); err != nil {
			return err
		}
	}
	return nil
}
