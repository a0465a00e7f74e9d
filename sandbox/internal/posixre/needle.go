package posixre

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A subject that matches holds one of the pattern's needles. Looking for those is far faster than matching.
type needle struct {
	text    []byte
	fold    bool // the text is ASCII, and its case does not matter
	unusual bool // it is there for a spelling that hardly any subject has
	at      int  // where its rarest byte is
	rare    byte // that byte, in one case
}

const (
	maxNeedles     = 24
	maxNeedleBytes = 32
)

// byFrequency lists the bytes that are common in source code and prose, the most common first.
const byFrequency = " e\tt\nr0nasio,c)(lu/dpf.1mx=\"gh_2vbAS:yTER{}CI64P3OMNL8DwFk-5*VUB[]9G7"

// needlesOf returns the needles of re, or nil if a match need hold no particular text.
func needlesOf(re *syntax.Regexp, chars charset) []needle {
	switch re.Op {
	case syntax.OpLiteral:
		runes := re.Rune[:min(len(re.Rune), maxNeedleBytes)]
		if re.Flags&syntax.FoldCase != 0 {
			return foldedNeedles(runes, chars)
		}
		return newNeedles(bytesOf(runes...), false)
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if (re.Name == "" || re.Name == ahead || re.Name == behind || re.Name == atomic) && (re.Op != syntax.OpRepeat || re.Min > 0) {
			return needlesOf(re.Sub[0], chars)
		}
	case syntax.OpConcat:
		var best []needle
		for _, sub := range re.Sub {
			if needles := needlesOf(sub, chars); shortest(needles) > shortest(best) {
				best = needles
			}
		}
		return best
	case syntax.OpAlternate:
		var all []needle
		for _, sub := range re.Sub {
			needles := needlesOf(sub, chars)
			for _, n := range needles {
				if !slices.ContainsFunc(all, n.equal) {
					all = append(all, n)
				}
			}
			if needles == nil || len(all) > maxNeedles {
				return nil
			}
		}
		return all
	}
	return nil
}

func shortest(needles []needle) (length int) {
	for _, n := range needles {
		if !n.unusual && (length == 0 || len(n.text) < length) {
			length = len(n.text)
		}
	}
	return length
}

// foldedNeedles returns the needles of a text in any case: its longest run of ASCII, or else each
// case of its first character.
func foldedNeedles(runes []rune, chars charset) (needles []needle) {
	var longest []byte
	for run := range bytes.FieldsFuncSeq(bytesOf(runes...), func(r rune) bool { return r >= utf8.RuneSelf }) {
		if len(run) > len(longest) {
			longest = run
		}
	}
	if len(longest) < min(len(runes), 2) && runes[0] >= utf8.RuneSelf || longest == nil {
		needles = newNeedles(bytesOf(runes[0]), false)
		for r := unicode.SimpleFold(runes[0]); r != runes[0]; r = unicode.SimpleFold(r) {
			needles = append(needles, newNeedles(bytesOf(r), false)...)
		}
		return needles
	}
	needles = newNeedles(longest, true)
	for _, twin := range []string{"\u017f", "\u212a"} { // the long s and the Kelvin sign fold to ASCII
		r, _ := utf8.DecodeRuneInString(twin)
		if !chars.bytes && bytes.ContainsFunc(longest, func(letter rune) bool { return equalFold(letter, r) }) {
			needles = append(needles, needle{text: []byte(twin), rare: twin[0], unusual: true})
		}
	}
	return needles
}

func newNeedles(text []byte, fold bool) []needle {
	otherCase := func(b byte) byte {
		if fold && classes["alpha"].Has(b) {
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
	needles := []needle{
		{text: text, fold: fold, at: at, rare: text[at]},
		{text: text, fold: fold, at: at, rare: otherCase(text[at])},
	}
	return slices.CompactFunc(needles, func(a, b needle) bool { return a.rare == b.rare })
}

func (n *needle) equal(other needle) bool {
	return n.fold == other.fold && n.rare == other.rare && bytes.Equal(n.text, other.text)
}

// index returns the offset of the needle at or after from, or len(buf).
func (n *needle) index(buf []byte, from int) int {
	for last := len(buf) - len(n.text); from <= last; from++ {
		i := bytes.IndexByte(buf[from+n.at:last+n.at+1], n.rare)
		if i < 0 {
			break
		}
		from += i
		found := buf[from : from+len(n.text)]
		if n.fold && bytes.EqualFold(found, n.text) || found[0] == n.text[0] && bytes.Equal(found, n.text) {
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
