package content

import (
	"io"
	"iter"
	"runtime"
	"slices"
	"sync"
	"syscall"
)

// A Rope is the bytes of a file at one moment, as pieces of blocks. It is immutable and cheap to
// copy: versions of a file share what did not change, and a hole takes no space. The zero value is
// empty. memvfs.Content is this type under its public name, and each converts to the other.
type Rope struct {
	size int64
	tree *pieceTree
	last Piece // after all of tree, or empty; kept apart so that small files and appends need no tree
}

// MaxBytes is the size of the largest rope that [Rope.Bytes] returns.
const MaxBytes = 1 << 31

// New returns a copy of data, in blocks for keeper's store.
func New(data []byte, keeper *Keeper) Rope {
	if size := len(data); size > 0 && size <= BlockSize { // most files
		return Rope{size: int64(size), last: Piece{Block: copyBlock(data, keeper), Len: int32(size)}}
	}
	var r Rope
	for part := range slices.Chunk(data, BlockSize) {
		r = r.WithPiece(Piece{Off: r.size, Block: copyBlock(part, keeper), Len: int32(len(part))})
	}
	return r
}

// Size is the length in bytes, holes included.
func (r Rope) Size() int64 { return r.size }

// Allocated is the number of bytes that are not in holes.
func (r Rope) Allocated() int64 { return r.tree.total() + int64(r.last.Len) }

// Growth is how much more one rope has allocated than another. Each write asks, so it copies neither.
func Growth(old, new *Rope) int64 {
	return new.tree.total() + int64(new.last.Len) - old.tree.total() - int64(old.last.Len)
}

// Pieces yields, in order and uncut, the pieces that overlap [from, to). Gaps are holes.
func (r Rope) Pieces(from, to int64) iter.Seq[Piece] {
	return func(yield func(Piece) bool) {
		if from < to && r.tree.each(from, to, yield) && r.last.Len > 0 && from < r.last.End() && r.last.Off < to {
			yield(r.last)
		}
	}
}

// All yields every piece, in order.
func (r Rope) All() iter.Seq[Piece] { return r.Pieces(0, r.size) }

// WithPiece returns r extended by p, which must not start before r's end.
func (r Rope) WithPiece(p Piece) Rope {
	if p.Off < r.size {
		panic("content: WithPiece inside the content")
	}
	return Rope{size: p.End(), tree: r.tree.push(r.last), last: p}
}

// Resize returns r cut to size, or extended to it by a hole.
func (r Rope) Resize(size int64) Rope {
	switch {
	case size >= r.size:
		r.size = size
		return r
	case size <= 0:
		return Rope{}
	default:
		return Rope{size: size, tree: r.tree.push(r.last).before(span{Off: size, Len: r.size - size})}
	}
}

// Splice returns r with part, holes included, written over it at off. No bytes are copied.
func (r Rope) Splice(off int64, part Rope) Rope {
	end := off + part.size
	if end < r.size {
		var moved *pieceTree
		for p := range part.All() {
			p.Off += off
			moved = moved.push(p)
		}
		return Rope{size: r.size, tree: r.tree.push(r.last).replace(span{Off: off, Len: part.size}, moved)}
	}
	r = r.Resize(off)
	for p := range part.All() {
		p.Off += off
		r = r.WithPiece(p)
	}
	r.size = end
	return r
}

// Append adds a copy of data at the end, in the last block while that can still grow. Blocks
// end at multiples of BlockSize, so equal files have equal blocks, but for those that a flush cut short.
func (r Rope) Append(data []byte, keeper *Keeper) Rope {
	streaming := false // a long file is filling one block after another
	if r.size%BlockSize > 0 && r.last.Len > 0 && r.last.End() == r.size && r.last.Block.keeper == keeper {
		n := r.last.Block.extend(r.last.Start+r.last.Len, data[:r.room(data)])
		streaming = n > 0 && r.Allocated() >= 8*BlockSize
		r.last.Len += int32(n)
		r.size += int64(n)
		data = data[n:]
	}
	for len(data) > 0 {
		n := r.room(data)
		block := copyBlock(data[:n], keeper)
		if streaming {
			block.reserve(BlockSize)
		}
		r = r.WithPiece(Piece{Off: r.size, Block: block, Len: int32(n)})
		data = data[n:]
	}
	return r
}

// room is how much of data fits before the next multiple of BlockSize.
func (r *Rope) room(data []byte) int { return min(len(data), BlockSize-int(r.size%BlockSize)) }

// ReadAt implements [io.ReaderAt].
func (r Rope) ReadAt(buf []byte, off int64) (int, error) {
	if off < 0 {
		return 0, syscall.EINVAL
	}
	n := int(max(0, min(int64(len(buf)), r.size-off)))
	end, filled := off+int64(n), 0
	for p := range r.Pieces(off, end) {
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

// View returns what ReadAt would put in buf. If that lies whole in memory, it is not copied, and
// the caller must not change it.
func (r Rope) View(buf []byte, off int64) ([]byte, error) {
	end := min(off+int64(len(buf)), r.size)
	for p := range r.Pieces(off, end) {
		p = p.slice(off, end)
		data := p.Block.touch()
		if data == nil || int64(p.Len) != end-off {
			break
		}
		return data[p.Start : p.Start+p.Len : p.Start+p.Len], nil
	}
	n, err := r.ReadAt(buf[:end-off], off)
	return buf[:n], err
}

// Bytes returns a copy of all the content, or EFBIG past [MaxBytes].
func (r Rope) Bytes() ([]byte, error) {
	if r.size > 0 && int64(r.last.Len) == r.size {
		return r.last.appendTo(nil)
	}
	if r.size > MaxBytes {
		return nil, syscall.EFBIG
	}
	buf, cores := make([]byte, r.size), 1
	if r.size > BlockSize && r.anyBlock(func(b *Block) bool { return b.Resident() == nil }) {
		cores = runtime.GOMAXPROCS(0) // a store has to check and expand each block
	}
	if err := r.fill(buf, 0, cores); err != nil {
		return nil, err
	}
	return buf, nil
}

// fill is ReadAt on several cores.
func (r Rope) fill(buf []byte, off int64, cores int) error {
	if cores < 2 || len(buf) <= BlockSize {
		_, err := r.ReadAt(buf, off)
		return err
	}
	half := (len(buf) + BlockSize) / (2 * BlockSize) * BlockSize
	second := make(chan error)
	go func() { second <- r.fill(buf[half:], off+int64(half), cores/2) }()
	firstErr := r.fill(buf[:half], off, cores-cores/2)
	secondErr := <-second
	if firstErr != nil {
		return firstErr
	}
	return secondErr
}

// WriteTo implements [io.WriterTo].
func (r Rope) WriteTo(w io.Writer) (int64, error) {
	return Copy(w, io.NewSectionReader(r, 0, r.size))
}

var copyBuffers = sync.Pool{New: func() any { return new([BlockSize]byte) }}

// Copy is io.Copy in steps that can read a block whole, and so leave the cache alone.
func Copy(w io.Writer, from io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*[BlockSize]byte)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{w}, from, buf[:]) // hides ReadFrom, which brings its own buffer
}

// anyBlock reports whether a block of r passes test.
func (r Rope) anyBlock(test func(*Block) bool) bool {
	for p := range r.All() {
		if test(p.Block) {
			return true
		}
	}
	return false
}

// Disown takes blocks that nobody else has seen yet away from their keeper, so that they stay in memory.
func (r Rope) Disown() {
	for p := range r.All() {
		p.Block.keeper = nil
	}
}
