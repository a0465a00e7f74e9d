package content

// A Piece places Len bytes of a block, from its byte Start, at offset Off of a file.
type Piece struct {
	Off   int64
	Block *Block
	Start int32
	Len   int32
}

// A span is Len bytes at offset Off.
type span struct{ Off, Len int64 }

func (s span) End() int64 { return s.Off + s.Len }

// End is the file offset just past the piece.
func (p Piece) End() int64 { return p.Off + int64(p.Len) }

// slice returns the part of p between two file offsets.
func (p Piece) slice(from, to int64) Piece {
	from, to = max(from, p.Off), min(to, p.End())
	return Piece{Off: from, Block: p.Block, Start: p.Start + int32(from-p.Off), Len: int32(to - from)}
}

// remnant is slice for what is left when the range cut is overwritten. A sliver gets a block of its
// own, so that a few live bytes cannot keep many dead ones in memory and in the store. It must be
// smaller than the cut, or small writes would each store more than they wrote. A template's block
// is kept anyway.
func (p Piece) remnant(from, to int64, cut span) Piece {
	p = p.slice(from, to)
	if int64(p.Len) >= cut.Len || p.Block.keeper != nil && p.Block.keeper.shared > 0 {
		return p
	}
	if data := p.Block.Resident(); int(p.Len) < len(data)/4 {
		p.Block, p.Start = copyBlock(data[p.Start:p.Start+p.Len], p.Block.keeper), 0
	}
	return p
}

// pieceTree is a persistent treap of pieces that do not overlap, ordered by offset. Nodes never
// change, so versions of a file share all but one path. The nil tree is empty.
type pieceTree struct {
	Piece
	left, right  *pieceTree
	bytes, count int64 // in this subtree
}

func newPieceTree(left *pieceTree, p Piece, right *pieceTree) *pieceTree {
	return &pieceTree{Piece: p, left: left, right: right, bytes: left.total() + int64(p.Len) + right.total(), count: left.pieces() + 1 + right.pieces()}
}

func (t *pieceTree) total() int64 {
	if t == nil {
		return 0
	}
	return t.bytes
}

func (t *pieceTree) pieces() int64 {
	if t == nil {
		return 0
	}
	return t.count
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

// replace returns t with part, which must lie inside cut, in place of all that cut covers.
func (t *pieceTree) replace(cut span, part *pieceTree) *pieceTree {
	switch {
	case t == nil:
		return part
	case t.End() <= cut.Off:
		right := t.right.replace(cut, part)
		if right != nil && right.priority() >= t.priority() {
			return newPieceTree(t.left, t.Piece, nil).join(right)
		}
		return newPieceTree(t.left, t.Piece, right)
	case t.Off >= cut.End():
		left := t.left.replace(cut, part)
		if left != nil && left.priority() > t.priority() {
			return left.join(newPieceTree(nil, t.Piece, t.right))
		}
		return newPieceTree(left, t.Piece, t.right)
	default:
		return t.before(cut).join(part).join(t.after(cut))
	}
}

// before returns the bytes below cut.
func (t *pieceTree) before(cut span) *pieceTree {
	switch {
	case t == nil:
		return nil
	case t.Off >= cut.Off:
		return t.left.before(cut)
	case t.End() > cut.Off:
		return newPieceTree(t.left, t.remnant(t.Off, cut.Off, cut), nil)
	}
	if right := t.right.before(cut); right != t.right {
		return newPieceTree(t.left, t.Piece, right)
	}
	return t
}

// after returns the bytes above cut.
func (t *pieceTree) after(cut span) *pieceTree {
	switch {
	case t == nil:
		return nil
	case t.End() <= cut.End():
		return t.right.after(cut)
	case t.Off < cut.End():
		// The remnant has a new offset and so a new priority: it must be joined, not put in t's place.
		return newPieceTree(nil, t.remnant(cut.End(), t.End(), cut), nil).join(t.right)
	}
	if left := t.left.after(cut); left != t.left {
		return newPieceTree(left, t.Piece, t.right)
	}
	return t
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
