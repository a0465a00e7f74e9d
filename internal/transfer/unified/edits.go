package unified

import (
	"context"
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// An Edit replaces the lines [Start, End) of the old text by [ReplStart, ReplEnd) of the new.
type Edit = lcs.Diff

// exactEdits is the number of changed lines up to which package lcs finds the fewest. Beyond it,
// that package matches what it can at both ends and calls all between them changed.
const exactEdits = 100

// side is one of the two texts.
type side struct {
	ids     []rune // equal lines have equal ids
	changed []bool
	shared  []rune // the ids that the other side has too
	lines   []int  // where each of those is
}

// Edits returns the edits that turn a into b, in order. It fails only if ctx ends.
func Edits(ctx context.Context, a, b []string) ([]Edit, error) {
	ids := map[string]rune{}
	x, y := newSide(a, ids), newSide(b, ids)
	x.keepShared(y, len(ids))
	y.keepShared(x, len(ids))

	whole := Edit{End: len(x.shared), ReplEnd: len(y.shared)}
	work := []Edit{whole}
	if size(search(x.shared, y.shared)...) >= exactEdits {
		work = betweenAnchors(x.shared, y.shared, len(ids))
	}
	for len(work) > 0 {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		part := work[len(work)-1]
		work = work[:len(work)-1]
		found := search(x.shared[part.Start:part.End], y.shared[part.ReplStart:part.ReplEnd])
		total := size(found...)
		for _, e := range found {
			e = Edit{Start: part.Start + e.Start, End: part.Start + e.End,
				ReplStart: part.ReplStart + e.ReplStart, ReplEnd: part.ReplStart + e.ReplEnd}
			if total >= exactEdits && e != part && e.Start < e.End && e.ReplStart < e.ReplEnd {
				work = append(work, e)
			} else {
				x.mark(e.Start, e.End)
				y.mark(e.ReplStart, e.ReplEnd)
			}
		}
	}
	x.slide(y)
	y.slide(x)
	return collect(x, y), nil
}

// search asks the library the other way round, which makes it choose as GNU diff usually does among
// equally short results: it removes before it adds.
func search(a, b []rune) []Edit {
	edits := lcs.DiffRunes(b, a)
	for i, e := range edits {
		edits[i] = Edit{Start: e.ReplStart, End: e.ReplEnd, ReplStart: e.Start, ReplEnd: e.End}
	}
	return edits
}

func size(edits ...Edit) (lines int) {
	for _, e := range edits {
		lines += e.End - e.Start + e.ReplEnd - e.ReplStart
	}
	return lines
}

func newSide(lines []string, ids map[string]rune) *side {
	s := &side{ids: make([]rune, len(lines)), changed: make([]bool, len(lines))}
	for i, line := range lines {
		id, known := ids[line]
		if !known {
			id = rune(len(ids))
			ids[line] = id
		}
		s.ids[i] = id
	}
	return s
}

// keepShared settles the lines that the other side lacks, so that they do not burden the search.
func (s *side) keepShared(other *side, ids int) {
	present := make([]bool, ids)
	for _, id := range other.ids {
		present[id] = true
	}
	for i, id := range s.ids {
		s.changed[i] = !present[id]
		if present[id] {
			s.shared, s.lines = append(s.shared, id), append(s.lines, i)
		}
	}
}

func (s *side) mark(from, to int) {
	for _, line := range s.lines[from:to] {
		s.changed[line] = true
	}
}

// betweenAnchors splits a large problem at the longest chain of lines that each side has just once.
func betweenAnchors(a, b []rune, ids int) (parts []Edit) {
	type anchor struct {
		a, b     int
		previous *anchor
	}
	counts, inB := make([]int32, ids), make([]int, ids)
	for _, id := range slices.Concat(a, b) {
		counts[id]++
	}
	for i, id := range b {
		inB[id] = i
	}
	chains := []*anchor{{a: -1, b: -1}} // by length, the one that ends earliest in b
	for i, id := range a {
		if counts[id] == 2 {
			n := sort.Search(len(chains), func(n int) bool { return chains[n].b > inB[id] })
			chains = slices.Replace(chains, n, min(n+1, len(chains)), &anchor{i, inB[id], chains[n-1]})
		}
	}
	for next := (&anchor{len(a), len(b), chains[len(chains)-1]}); next.previous != nil; next = next.previous {
		if part := (Edit{Start: next.previous.a + 1, End: next.a, ReplStart: next.previous.b + 1, ReplEnd: next.b}); size(part) > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}

func (s *side) isChanged(i int) bool { return i >= 0 && i < len(s.changed) && s.changed[i] }

// slide settles each run of changed lines that could lie in several places. It joins the runs that
// it can reach, and ends opposite a change of the other side or else as low as it can.
func (s *side) slide(other *side) {
	opposite := []bool{false} // by the number of unchanged lines above
	for _, changed := range other.changed {
		if changed {
			opposite[len(opposite)-1] = true
		} else {
			opposite = append(opposite, false)
		}
	}
	r := changedRun{side: s}
	for r.end < len(s.ids) {
		r.start = r.end
		r.extendDown()
		r.settle(opposite)
		r.end++
		r.above++
	}
}

// A changedRun is consecutive changed lines of one side, below so many unchanged ones.
type changedRun struct {
	*side
	start, end, above int
}

func (r *changedRun) settle(opposite []bool) {
	best, length := -1, 0
	for length != r.end-r.start { // until it joins no further run
		length = r.end - r.start
		for r.start > 0 && r.ids[r.start-1] == r.ids[r.end-1] {
			r.moveUp()
		}
		best = -1
		for {
			if opposite[r.above] {
				best = r.end
			}
			if r.end == len(r.ids) || r.ids[r.start] != r.ids[r.end] {
				break
			}
			r.moveDown()
		}
	}
	for best >= 0 && r.end > best {
		r.moveUp()
	}
}

func (r *changedRun) moveUp() {
	r.start--
	r.end--
	r.above--
	r.changed[r.start], r.changed[r.end] = true, false
	for r.isChanged(r.start - 1) {
		r.start--
	}
}

func (r *changedRun) moveDown() {
	r.changed[r.start], r.changed[r.end] = false, true
	r.start++
	r.end++
	r.above++
	r.extendDown()
}

func (r *changedRun) extendDown() {
	for r.isChanged(r.end) {
		r.end++
	}
}

func collect(x, y *side) (edits []Edit) {
	for i, j := 0, 0; i < len(x.ids) || j < len(y.ids); i, j = i+1, j+1 {
		e := Edit{Start: i, ReplStart: j}
		for x.isChanged(i) {
			i++
		}
		for y.isChanged(j) {
			j++
		}
		e.End, e.ReplEnd = i, j
		if size(e) > 0 {
			edits = append(edits, e)
		}
	}
	return edits
}
