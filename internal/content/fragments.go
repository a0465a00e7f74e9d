package content

import "slices"

// A window is the part of a file between two multiples of BlockSize. One with more than maxPieces
// costs more to open, hold and read than it would cost to write it again as one block.
const maxPieces = 8

// Fragmented reports whether the rope has over so many times the pieces that it should.
func (r *Rope) Fragmented(times int64) bool {
	return r.tree != nil && r.tree.count > times*maxPieces*(2+r.tree.bytes/BlockSize)
}

// JoinCost is the most room that joining the rope's pieces takes in a store, where a snapshot may
// keep the old ones and a row for each.
func (r *Rope) JoinCost() int64 {
	const rowBytes = 256
	if r.tree == nil {
		return 0
	}
	return r.Allocated() + rowBytes*r.tree.count
}

// A Run is pieces that follow each other in one window, with no hole between them.
type Run []Piece

// NextRun returns the first run from an offset on that has too many pieces, or nil.
func (r Rope) NextRun(from int64) Run {
	var run Run
	for p := range r.Pieces(from, r.size) {
		if last := len(run) - 1; last >= 0 && (p.Off != run[last].End() || (p.End()-1)/BlockSize != run[0].Off/BlockSize) {
			if len(run) > maxPieces {
				break
			}
			run = run[:0]
		}
		run = append(run, p)
	}
	if len(run) <= maxPieces {
		return nil
	}
	return run
}

// Bounds returns the offsets of the run's start and end.
func (run Run) Bounds() (from, to int64) { return run[0].Off, run[len(run)-1].End() }

// Join reads the run into one block for keeper's store.
func (run Run) Join(keeper *Keeper) (joined Rope, err error) {
	from, to := run.Bounds()
	data := make([]byte, 0, to-from)
	for _, p := range run {
		data, err = p.appendTo(data)
		if err != nil {
			return Rope{}, err
		}
	}
	size := int32(len(data))
	return Rope{size: int64(size), last: Piece{Block: &Block{keeper: keeper, data: data, size: size}, Len: size}}, nil
}

// In reports whether the rope still has exactly these pieces there.
func (run Run) In(r Rope) bool { return slices.Equal(run, slices.Collect(r.Pieces(run.Bounds()))) }
