package memvfs

import (
	"cmp"
	"io"
	"iter"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// Content is the bytes of a file at one moment. It is immutable and cheap to copy: versions of a
// file share what did not change, and a hole takes no space. The zero value is empty.
//
// Content may live in a store. What a [Record] carries stays readable until the subscriber
// returns; after that a read gives either the right bytes or an error.
type Content struct {
	size int64
	tree *pieceTree
	last Piece // after all of tree, or empty; kept apart so that small files and appends need no tree
}

// NewContent returns a copy of data.
func NewContent(data []byte) Content { return newContent(data, nil) }

func newContent(data []byte, backing *Backing) Content {
	if size := len(data); size > 0 && size <= BlockSize { // most files
		return Content{size: int64(size), last: Piece{Block: copyBlock(data, backing), Len: int32(size)}}
	}
	var c Content
	for part := range slices.Chunk(data, BlockSize) {
		c = c.WithPiece(Piece{Off: c.size, Block: copyBlock(part, backing), Len: int32(len(part))})
	}
	return c
}

// Size is the length in bytes, holes included.
func (c Content) Size() int64 { return c.size }

// Allocated is the number of bytes that are not in holes.
func (c Content) Allocated() int64 { return c.tree.total() + int64(c.last.Len) }

// Pieces yields, in order and uncut, the pieces that overlap [from, to). Gaps are holes.
func (c Content) Pieces(from, to int64) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		if from < to && c.tree.each(from, to, yield) && c.last.Len > 0 && from < c.last.End() && c.last.Off < to {
			yield(c.last)
		}
	}
}

// WithPiece returns c extended by p, which must not start before c's end.
func (c Content) WithPiece(p Piece) Content {
	if p.Off < c.size {
		panic("memvfs: WithPiece inside the content")
	}
	return Content{size: p.End(), tree: c.tree.push(c.last), last: p}
}

// Resize returns c cut to size, or extended to it by a hole.
func (c Content) Resize(size int64) Content {
	switch {
	case size >= c.size:
		c.size = size
		return c
	case size <= 0:
		return Content{}
	default:
		return Content{size: size, tree: c.tree.push(c.last).before(Range{Off: size, Len: c.size - size})}
	}
}

// Splice returns c with part, holes included, written over it at off. No bytes are copied.
func (c Content) Splice(off int64, part Content) Content {
	end := off + part.size
	if end < c.size {
		var moved *pieceTree
		for p := range part.Pieces(0, part.size) {
			p.Off += off
			moved = moved.push(p)
		}
		return Content{size: c.size, tree: c.tree.push(c.last).replace(Range{Off: off, Len: part.size}, moved)}
	}
	c = c.Resize(off)
	for p := range part.Pieces(0, part.size) {
		p.Off += off
		c = c.WithPiece(p)
	}
	c.size = end
	return c
}

// append adds a copy of data at the end, in the last block while that can still grow.
func (c Content) append(data []byte, backing *Backing) Content {
	streaming := false // a long file is filling one block after another
	if c.last.Len > 0 && c.last.End() == c.size && c.last.Block.backing == backing {
		n := c.last.Block.extend(c.last.Start+c.last.Len, data)
		streaming = n > 0 && c.Allocated() >= 8*BlockSize
		c.last.Len += int32(n)
		c.size += int64(n)
		data = data[n:]
	}
	for len(data) > 0 {
		n := min(len(data), BlockSize)
		block := copyBlock(data[:n], backing)
		if streaming {
			block.reserve(BlockSize)
		}
		c = c.WithPiece(Piece{Off: c.size, Block: block, Len: int32(n)})
		data = data[n:]
	}
	return c
}

// ReadAt implements [io.ReaderAt].
func (c Content) ReadAt(buf []byte, off int64) (int, error) {
	if off < 0 {
		return 0, syscall.EINVAL
	}
	n := int(max(0, min(int64(len(buf)), c.size-off)))
	end, filled := off+int64(n), 0
	for p := range c.Pieces(off, end) {
		p = p.slice(off, end)
		at := int(p.Off - off)
		clear(buf[filled:at])
		if _, err := p.appendTo(buf[at:at]); err != nil {
			return at, err
		}
		filled = at + int(p.Len)
	}
	clear(buf[filled:n])
	if n < len(buf) {
		return n, io.EOF
	}
	return n, nil
}

// Bytes returns a copy of all the content, or EFBIG past [MaxReadFileSize].
func (c Content) Bytes() ([]byte, error) {
	if c.size > 0 && int64(c.last.Len) == c.size {
		return c.last.appendTo(nil)
	}
	if c.size > MaxReadFileSize {
		return nil, syscall.EFBIG
	}
	buf, cores := make([]byte, c.size), 1
	if c.size > BlockSize && c.anyBlock(func(b *Block) bool { return b.Resident() == nil }) {
		cores = runtime.GOMAXPROCS(0) // a store has to check and expand each block
	}
	if err := c.fill(buf, 0, cores); err != nil {
		return nil, err
	}
	return buf, nil
}

// fill is ReadAt on several cores.
func (c Content) fill(buf []byte, off int64, cores int) error {
	if cores < 2 || len(buf) <= BlockSize {
		_, err := c.ReadAt(buf, off)
		return err
	}
	half := (len(buf) + BlockSize) / (2 * BlockSize) * BlockSize
	second := make(chan error)
	go func() { second <- c.fill(buf[half:], off+int64(half), cores/2) }()
	return cmp.Or(c.fill(buf[:half], off, cores-cores/2), <-second)
}

// WriteTo implements [io.WriterTo].
func (c Content) WriteTo(w io.Writer) (int64, error) {
	return copyByBlocks(w, io.NewSectionReader(c, 0, c.size))
}

var copyBuffers = sync.Pool{New: func() any { return new([BlockSize]byte) }}

// copyByBlocks is io.Copy in steps that can read a block whole, and so leave the cache alone.
func copyByBlocks(w io.Writer, r io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*[BlockSize]byte)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{w}, r, buf[:]) // hides ReadFrom, which brings its own buffer
}

// mapPieces returns c with each piece replaced by one for the same bytes.
func (c Content) mapPieces(replace func(Piece) (Piece, error)) (Content, error) {
	var result Content
	for p := range c.Pieces(0, c.size) {
		p, err := replace(p)
		if err != nil {
			return Content{}, err
		}
		result = result.WithPiece(p)
	}
	return result.Resize(c.size), nil
}

// anyBlock reports whether a block of c passes test.
func (c Content) anyBlock(test func(*Block) bool) bool {
	for p := range c.Pieces(0, c.size) {
		if test(p.Block) {
			return true
		}
	}
	return false
}
