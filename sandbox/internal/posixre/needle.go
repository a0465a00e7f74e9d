package posixre

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A subject that matches holds one of the pattern's needles. Looking for those is far faster than matching.
type needle struct {
	text    []byte
	fold    bool  // the text is ASCII, and its case does not matter
	unusual bool  // it is there for a spelling that hardly any subject has
	rare    probe // its rarest byte
	other   probe // the next rarest
}

// A probe is one byte of a needle.
type probe struct {
	at      int
	value   byte
	caseBit byte // is set in the value, and does not count in a subject
}

const (
	maxNeedles     = 24
	maxNeedleBytes = 32
)

// byFrequency lists the bytes that are common in source code and prose, the most common first.
const byFrequency = " e\tt\nr0nasio,c)(lu/dpf.1mx=\"gh_2vbAS:yTER{}CI64P3OMNL8DwFk-5*VUB[]9G7"

// commonBytes is how many of those are hard to go far without.
const commonBytes = 12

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
			n := newNeedles([]byte(twin), false)[0]
			n.unusual = true
			needles = append(needles, n)
		}
	}
	return needles
}

func newNeedles(text []byte, fold bool) []needle {
	probes := make([]probe, len(text))
	for i, b := range text {
		probes[i] = probe{at: i, value: b}
		if fold && classes["alpha"].Has(b) {
			probes[i].caseBit = 'a' ^ 'A'
			probes[i].value |= 'a' ^ 'A'
		}
	}
	rarity := func(p probe) uint { return uint(strings.IndexByte(byFrequency, p.value)) }
	slices.SortStableFunc(probes, func(a, b probe) int { return cmp.Compare(rarity(b), rarity(a)) })
	return []needle{{text: text, fold: fold, rare: probes[0], other: probes[min(1, len(text)-1)]}}
}

func (n *needle) equal(other needle) bool {
	return n.fold == other.fold && bytes.Equal(n.text, other.text)
}

// index returns the offset of the needle at or after from, or len(buf).
func (n *needle) index(buf []byte, from int) int {
	last := len(buf) - len(n.text)
	// Looking for one byte is the fastest way, for as long as that byte is rare.
	const bytesPerMiss, allowedMisses = 128, 4
	for start, misses := from, 0; n.rare.caseBit == 0 && misses <= allowedMisses+(from-start)/bytesPerMiss; misses++ {
		if from > last {
			return len(buf)
		}
		i := bytes.IndexByte(buf[from+n.rare.at:last+n.rare.at+1], n.rare.value)
		if i < 0 {
			return len(buf)
		}
		if n.isAt(buf, from+i) {
			return from + i
		}
		from += i + 1
	}
	for from <= last {
		from += skipPairs(buf[from+n.rare.at:last+n.rare.at+1], buf[from+n.other.at:], n.rare, n.other)
		if from <= last && n.isAt(buf, from) {
			return from
		}
		from++
	}
	return len(buf)
}

func (n *needle) isAt(buf []byte, i int) bool {
	found := buf[i : i+len(n.text)]
	if found[n.other.at]|n.other.caseBit != n.other.value {
		return false
	}
	return bytes.Equal(found, n.text) || n.fold && bytes.EqualFold(found, n.text)
}

// skipPairs returns the first offset at which x has one byte and y another, or len(x). It tests
// eight offsets with each word.
func skipPairs(x, y []byte, a, b probe) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	aValue, aCase, bValue, bCase := ones*uint64(a.value), ones*uint64(a.caseBit), ones*uint64(b.value), ones*uint64(b.caseBit)
	hits := func(x, y []byte) uint64 { // the lowest bit that is set marks the first
		differs := ((binary.LittleEndian.Uint64(x) | aCase) ^ aValue) | ((binary.LittleEndian.Uint64(y) | bCase) ^ bValue)
		return (differs - ones) &^ differs
	}
	i, y := 0, y[:len(x)]
	for ; i+32 <= len(x); i += 32 {
		p, q := (*[32]byte)(x[i:i+32]), (*[32]byte)(y[i:i+32])
		if (hits(p[:], q[:])|hits(p[8:], q[8:])|hits(p[16:], q[16:])|hits(p[24:], q[24:]))&highs != 0 {
			break
		}
	}
	for ; i+8 <= len(x); i += 8 {
		if found := hits(x[i:], y[i:]) & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(x) && (x[i]|a.caseBit != a.value || y[i]|b.caseBit != b.value) {
		i++
	}
	return i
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
	stretch *stretch
	needles []needle
	buf     []byte
	next    [maxNeedles]int // one past the offset of each needle; 0 before the first search
}

// Skipper returns a Skipper for buf.
func (re *Regexp) Skipper(buf []byte) Skipper {
	return Skipper{stretch: re.stretch, needles: re.needles, buf: buf}
}

// Next returns an offset in the first line that may match among those from the offset from on, or
// the buffer's length. from must never decrease.
func (s *Skipper) Next(from int) int {
	if s.stretch != nil {
		return s.stretch.index(s.buf, from)
	}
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
