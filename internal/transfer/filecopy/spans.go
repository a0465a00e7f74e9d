package filecopy

import (
	"iter"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// SmallPiece is the size up to which a piece costs more to keep track of than sharing it can save.
const SmallPiece = 4 << 10

// A Span names some bytes of a content, at most a block of them. Equal spans have equal bytes, so a
// copy that remembers them keeps what files share.
type Span struct {
	content.Piece                // at offset 0, wherever it is used; or, with no block, a run of pieces
	in            memvfs.Content // what has that run
}

// Spans yields the spans of c with their offsets. Touching pieces of up to small bytes are joined.
func Spans(c memvfs.Content, small int32) iter.Seq2[int64, Span] {
	return func(yield func(int64, Span) bool) {
		var last Span
		var off int64
		var open bool // last may grow
		for p := range content.Rope(c).Pieces(0, c.Size()) {
			if open && p.Len <= small && p.Off == off+int64(last.Len) && last.Len+p.Len <= content.BlockSize {
				last = Span{content.Piece{Off: off, Len: last.Len + p.Len}, c}
				continue
			}
			if last.Len > 0 && !yield(off, last) {
				return
			}
			off, open = p.Off, p.Len <= small
			last = Span{Piece: content.Piece{Block: p.Block, Start: p.Start, Len: p.Len}}
		}
		if last.Len > 0 {
			yield(off, last)
		}
	}
}
