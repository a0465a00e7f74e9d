package sort

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A sorter orders lines by the ranks of their keys, which are numbers. Lines of one rank get another
// round, on the next bytes of the key or on the next key. Only what ranks cannot tell apart is
// compared. Lines that are equal keep their order.
type sorter struct {
	*tool.Call
	keys  []sortKey
	text  string
	spare []sortLine // as many as there are lines
	steps int
	ended bool
}

// sortLine is a part of the sorter's text. With no pointer, it costs the collector nothing.
type sortLine struct {
	rank       uint64
	start, end uint32
}

// maxRounds keeps lines that have much in common from being gone over again and again.
const maxRounds = 24

func (s *sorter) textOf(line sortLine) string { return s.text[line.start:line.end] }

// givenUp counts a step, and now and then asks whether the call has stopped.
func (s *sorter) givenUp() bool {
	s.steps++
	if s.steps%4096 == 0 {
		s.ended = s.Stopped()
	}
	return s.ended
}

// sort orders lines whose first keys agree in their first skip bytes.
func (s *sorter) sort(lines []sortLine, keys []sortKey, skip, rounds int) {
	key := &keys[0]
	if key.order.rank == nil || rounds == 0 {
		s.sortByComparing(lines, keys)
		return
	}
	for i := range lines {
		if s.givenUp() {
			return
		}
		lines[i].rank = key.rankOf(key.of(s.textOf(lines[i]))[skip:])
	}
	sortByRank(lines, s.spare)
	for n := 0; len(lines) > 0; lines = lines[n:] {
		rank := lines[0].rank
		for n = 1; n < len(lines) && lines[n].rank == rank; {
			n++
		}
		switch exact := rank&inexact == 0; {
		case n == 1, exact && len(keys) == 1:
		case exact:
			s.sort(lines[:n], keys[1:], 0, rounds-1)
		case key.order.stride > 0:
			s.sort(lines[:n], keys, skip+key.order.stride, rounds-1)
		default:
			s.sortByComparing(lines[:n], keys)
		}
	}
}

func (s *sorter) sortByComparing(lines []sortLine, keys []sortKey) {
	firsts := make([]string, len(lines)) // the first key decides most comparisons, so it is found once
	for i := range lines {
		lines[i].rank, firsts[i] = uint64(i), keys[0].of(s.textOf(lines[i]))
	}
	slices.SortFunc(lines, func(a, b sortLine) int {
		if s.givenUp() {
			return 0 // which ends the sort soon
		}
		if order := keys[0].compare(firsts[a.rank], firsts[b.rank]); order != 0 {
			return order
		}
		return cmp.Or(s.compare(keys[1:], a, b), cmp.Compare(a.start, b.start))
	})
}

func (s *sorter) compare(keys []sortKey, a, b sortLine) (order int) {
	for i := 0; i < len(keys) && order == 0 && !s.givenUp(); i++ {
		order = keys[i].compare(keys[i].of(s.textOf(a)), keys[i].of(s.textOf(b)))
	}
	return order
}

// sortByRank deals lines by the eight highest bits in which their ranks differ, and then each pile
// by the rest. It is stable.
func sortByRank(lines, spare []sortLine) {
	if len(lines) < 48 {
		for i, line := range lines {
			for ; i > 0 && lines[i-1].rank > line.rank; i-- {
				lines[i] = lines[i-1]
			}
			lines[i] = line
		}
		return
	}
	var differing uint64
	for i := range lines {
		differing |= lines[i].rank ^ lines[0].rank
	}
	if differing == 0 {
		return
	}
	shift := max(bits.Len64(differing)-8, 0)
	var next [257]uint32 // by pile, where its next line goes
	for i := range lines {
		next[1+int(byte(lines[i].rank>>shift))]++
	}
	for pile := range 256 {
		next[pile+1] += next[pile]
	}
	for _, line := range lines {
		pile := byte(line.rank >> shift)
		spare[next[pile]] = line
		next[pile]++
	}
	copy(lines, spare)
	start := uint32(0)
	for _, end := range next[:256] {
		if end-start > 1 {
			sortByRank(lines[start:end], spare)
		}
		start = end
	}
}
