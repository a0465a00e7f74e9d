package posixre

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
)

// A subject that matches holds one of the pattern's needles. Looking for those is far faster than matching.
type needle struct {
	text []byte
	fold bool
	at   int  // where its rarest byte is
	rare byte // that byte, in one case
}

const (
	maxNeedles     = 24
	maxNeedleBytes = 32
)

// byFrequency lists the bytes that are common in source code and prose, the most common first.
const byFrequency = " e\tt\nr0nasio,c)(lu/dpf.1mx=\"gh_2vbAS:yTER{}CI64P3OMNL8DwFk-5*VUB[]9G7"

// needlesOf returns the needles of re, or nil if a match need hold no particular text.
func needlesOf(re *syntax.Regexp) []needle {
	switch re.Op {
	case syntax.OpLiteral:
		return newNeedles(bytesOf(re.Rune[:min(len(re.Rune), maxNeedleBytes)]), re.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if (re.Name == "" || re.Name == ahead || re.Name == behind) && (re.Op != syntax.OpRepeat || re.Min > 0) {
			return needlesOf(re.Sub[0])
		}
	case syntax.OpConcat:
		var best []needle
		for _, sub := range re.Sub {
			if needles := needlesOf(sub); shortest(needles) > shortest(best) {
				best = needles
			}
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range re.Sub {
			needles := needlesOf(sub)
			all = append(all, needles...)
			if needles == nil || len(all) > maxNeedles {
				return nil
			}
		}
		return all
	}
	return nil
}

func shortest(needles []needle) int {
	if needles == nil {
		return 0
	}
	return len(slices.MinFunc(needles, func(a, b needle) int { return len(a.text) - len(b.text) }).text)
}

func newNeedles(text []byte, fold bool) []needle {
	otherCase := func(b byte) byte {
		if fold && classes["alpha"][b] {
			return b ^ 'a' ^ 'A'
		}
		return b
	}
	rarity := func(b byte) uint {
		return min(uint(strings.IndexByte(byFrequency, b)), uint(strings.IndexByte(byFrequency, otherCase(b))))
	}
	at := 0
	for i, b := range text {
		if rarity(b) > rarity(text[at]) {
			at = i
		}
	}
	return slices.CompactFunc([]needle{{text, fold, at, text[at]}, {text, fold, at, otherCase(text[at])}},
		func(a, b needle) bool { return a.rare == b.rare })
}

// index returns the offset of the needle at or after from, or len(buf).
func (n *needle) index(buf []byte, from int) int {
	for last := len(buf) - len(n.text); from <= last; from++ {
		i := bytes.IndexByte(buf[from+n.at:last+n.at+1], n.rare)
		if i < 0 {
			break
		}
		from += i
		if found := buf[from : from+len(n.text)]; n.fold && bytes.EqualFold(found, n.text) ||
			found[0] == n.text[0] && bytes.Equal(found, n.text) {
			return from
		}
	}
	return len(buf)
}

func (re *Regexp) possible(subject []byte) bool {
	for i := range re.needles {
		if re.needles[i].index(subject, 0) < len(subject) {
			return true
		}
	}
	return re.needles == nil
}

// A Skipper passes quickly over the parts of a buffer in which no line can match.
type Skipper struct {
	needles []needle
	buf     []byte
	next    [maxNeedles]int // one past the offset of each needle; 0 before the first search
}

// Skipper returns a Skipper for buf.
func (re *Regexp) Skipper(buf []byte) Skipper { return Skipper{needles: re.needles, buf: buf} }

// Next returns an offset in the first line that may match among those from the offset from on, or
// the buffer's length. from must never decrease.
func (s *Skipper) Next(from int) int {
	if s.needles == nil {
		return from
	}
	first := len(s.buf)
	for i := range s.needles {
		if s.next[i] <= from {
			s.next[i] = s.needles[i].index(s.buf, from) + 1
		}
		first = min(first, s.next[i]-1)
	}
	return first
}
