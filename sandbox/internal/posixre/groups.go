package posixre

import (
	"regexp/syntax"
	"unicode/utf8"
)

// maxTracedBytes bounds the memory for the ways not yet tried.
const maxTracedBytes = 1 << 10

// A choice is a position in the program and an offset to go on from or, if the position is
// negative, the old value of the span at its complement. After at, the offsets down to least remain.
type choice struct{ position, at, least int }

// trace finds the groups of a match whose ends are known, by trying the ways through the program in
// their order. That is several times as fast as package regexp, but can take exponential time, so
// it soon gives up and returns nil. In the dialects that take the first way, end is only a bound.
func (re *Regexp) trace(subject []byte, start, end int) []int {
	if end-start > maxTracedBytes {
		return nil
	}
	re.spans = append(re.spans[:0], start, end)
	for range re.names {
		re.spans = append(re.spans, -1, -1)
	}
	prog, spans, untried := re.anchored.prog, re.spans, make([]choice, 0, 32)
	position, at := uint32(prog.Start), start
	for steps := 32 * (end - start + 4); steps > 0; steps-- {
		inst, holds := &prog.Inst[position], true
		position = inst.Out
		switch inst.Op {
		case syntax.InstAlt, syntax.InstAltMatch:
			least := at
			if body := &prog.Inst[inst.Out]; body.Rune != nil && &prog.Inst[body.Out] == inst { // a greedy repeat of one character
				at += re.anchored.asciiOf(inst.Out).span(subject[at:end])
				steps -= at - least
			}
			untried = append(untried, choice{int(inst.Arg), at, least})
		case syntax.InstCapture:
			untried = append(untried, choice{^int(inst.Arg), spans[inst.Arg], spans[inst.Arg]})
			spans[inst.Arg] = at
		case syntax.InstEmptyWidth:
			holds = syntax.EmptyOp(inst.Arg)&^re.assertionsAt(subject, at) == 0
		case syntax.InstNop:
		case syntax.InstFail:
			holds = false
		case syntax.InstMatch:
			holds = false
			if at == end || re.opts.perl() && (!re.opts.Word || !re.wordAt(subject, at)) {
				spans[1] = at
				return spans
			}
		default:
			if at == end {
				holds = false
				break
			}
			r, size := rune(subject[at]), 1
			if r >= utf8.RuneSelf {
				r, size = re.at(subject, at)
			}
			holds = inst.MatchRune(r)
			at += size
		}
		for !holds && len(untried) > 0 {
			c := untried[len(untried)-1]
			if c.at > c.least {
				untried[len(untried)-1].at--
			} else {
				untried = untried[:len(untried)-1]
			}
			holds = c.position >= 0
			if holds {
				position, at = uint32(c.position), c.at
			} else {
				spans[^c.position] = c.at
			}
		}
		if !holds {
			break
		}
	}
	return nil
}

// An asciiSet has the ASCII characters that an instruction matches.
type asciiSet [utf8.RuneSelf]bool

func (a *automaton) asciiOf(position uint32) *asciiSet {
	if a.ascii == nil {
		a.ascii = make([]*asciiSet, len(a.prog.Inst))
	}
	if a.ascii[position] == nil {
		set := new(asciiSet)
		for b := range set {
			set[b] = a.prog.Inst[position].MatchRune(rune(b))
		}
		a.ascii[position] = set
	}
	return a.ascii[position]
}

// span is the length of the members that text starts with.
func (s *asciiSet) span(text []byte) int {
	for i, b := range text {
		if b >= utf8.RuneSelf || !s[b] {
			return i
		}
	}
	return len(text)
}
