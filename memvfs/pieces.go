package memvfs

// A Piece places Len bytes of a block, from its byte Start, at offset Off of a file.
type Piece struct {
	Off   int64
	Block *Block
	Start int32
	Len   int32
}

// End is the file offset just past the piece.
func (p Piece) End() int64 { return p.Off + int64(p.Len) }

// slice returns the part of p between two file offsets.
func (p Piece) slice(from, to int64) Piece {
	from, to = max(from, p.Off), min(to, p.End())
	return Piece{Off: from, Block: p.Block, Start: p.Start + int32(from-p.Off), Len: int32(to - from)}
}

// remnant is slice for what an overwrite leaves. A sliver gets a block of its own, so that a few
// live bytes cannot keep many dead ones in memory and in the store.
func (p Piece) remnant(from, to int64) Piece {
	p = p.slice(from, to)
	if data := p.Block.Resident(); int(p.Len) < len(data)/4 {
		p.Block, p.Start = copyBlock(data[p.Start:p.Start+p.Len], p.Block.backing), 0
	}
	return p
}

// pieceTree is a persistent treap of pieces that do not overlap, ordered by offset. Nodes never
// change, so versions of a file share all but one path. The nil tree is empty.
type pieceTree struct {
	Piece
	left, right *pieceTree
	bytes       int64 // in this subtree
}

func newPieceTree(left *pieceTree, p Piece, right *pieceTree) *pieceTree {
	return &pieceTree{Piece: p, left: left, right: right, bytes: left.total() + int64(p.Len) + right.total()}
}

func (t *pieceTree) total() int64 {
	if t == nil {
		return 0
	}
	return t.bytes
}

// priority scrambles the offset, which balances the treap with no stored state.
func (t *pieceTree) priority() uint64 {
	x := uint64(t.Off+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// join concatenates t and right, whose pieces all lie after t's.
func (t *pieceTree) join(right *pieceTree) *pieceTree {
	switch {
	case t == nil:
		return right
	case right == nil:
		return t
	case t.priority() > right.priority():
		return newPieceTree(t.left, t.Piece, t.right.join(right))
	default:
		return newPieceTree(t.join(right.left), right.Piece, right.right)
	}
}

// push adds a piece that lies after all of t's, unless it is empty.
func (t *pieceTree) push(p Piece) *pieceTree {
	if p.Len == 0 {
		return t
	}
	return t.join(newPieceTree(nil, p, nil))
}

// before returns the bytes below off.
func (t *pieceTree) before(off int64) *pieceTree {
	switch {
	case t == nil:
		return nil
	case t.Off >= off:
		return t.left.before(off)
	case t.End() > off:
		return newPieceTree(t.left, t.remnant(t.Off, off), nil)
	default:
		return newPieceTree(t.left, t.Piece, t.right.before(off))
	}
}

// from returns the bytes at and above off.
func (t *pieceTree) from(off int64) *pieceTree {
	switch {
	case t == nil:
		return nil
	case t.End() <= off:
		return t.right.from(off)
	case t.Off < off:
		// The remnant has a new offset and so a new priority: it must be joined, not put in t's place.
		return newPieceTree(nil, t.remnant(off, t.End()), nil).join(t.right)
	default:
		return newPieceTree(t.left.from(off), t.Piece, t.right)
	}
}

// each yields, in order, the pieces that overlap [from, to).
func (t *pieceTree) each(from, to int64, yield func(Piece) bool) bool {
	if t == nil {
		return true
	}
	if from < t.Off && !t.left.each(from, to, yield) {
		return false
	}
	if from < t.End() && t.Off < to && !yield(t.Piece) {
		return false
	}
	return to <= t.End() || t.right.each(from, to, yield)
}
