package posixre

import (
	"context"
	"io"
	"regexp/syntax"
	"unicode"
	"unicode/utf8"
)

// A charset says how bytes make characters. A byte above 127 that is not part of a character
// stands for itself as a raw rune: a surrogate, which no text holds and which has no case.
type charset struct {
	bytes bool
	marks bool // words take in combining marks, as they do outside POSIX
}

func (o *Options) characters() charset { return charset{bytes: o.Bytes, marks: o.perl()} }

const (
	firstRaw = 0xdc80
	lastRaw  = 0xdcff
	rawRange = `\x{dc80}-\x{dcff}`

	noRune rune = -1 // what lies outside a subject
)

func runeOf(b byte) rune {
	if b < utf8.RuneSelf {
		return rune(b)
	}
	return firstRaw - utf8.RuneSelf + rune(b)
}

func isRaw(r rune) bool { return firstRaw <= r && r <= lastRaw }

// at returns the character that starts at an offset, and its length.
func (c charset) at(text []byte, i int) (r rune, size int) {
	if i >= len(text) {
		return noRune, 0
	}
	if text[i] >= utf8.RuneSelf && !c.bytes {
		r, size = utf8.DecodeRune(text[i:])
		if size > 1 {
			return r, size
		}
	}
	return runeOf(text[i]), 1
}

// before returns the character that ends at an offset, and its length.
func (c charset) before(text []byte, i int) (r rune, size int) {
	if i == 0 {
		return noRune, 0
	}
	if text[i-1] >= utf8.RuneSelf && !c.bytes {
		r, size = utf8.DecodeLastRune(text[:i])
		if size > 1 {
			return r, size
		}
	}
	return runeOf(text[i-1]), 1
}

// after returns the offset of the next character, which at the end of text lies beyond it.
func (c charset) after(text []byte, i int) int {
	_, size := c.at(text, i)
	return i + max(size, 1)
}

func (c charset) wordAt(text []byte, i int) bool {
	if i < len(text) && text[i] < utf8.RuneSelf {
		return syntax.IsWordChar(rune(text[i]))
	}
	r, _ := c.at(text, i)
	return c.isWord(r)
}

func (c charset) wordBefore(text []byte, i int) bool {
	r, _ := c.before(text, i)
	return c.isWord(r)
}

// assertionsAt returns which of ^, $, \b and the like hold at an offset.
func (c charset) assertionsAt(text []byte, i int) syntax.EmptyOp {
	previous, _ := c.before(text, i)
	next, _ := c.at(text, i)
	return syntax.EmptyOpContext(c.contextOf(previous), c.contextOf(next))
}

// contextOf returns an ASCII character that ^, $ and \b cannot tell from r.
func (c charset) contextOf(r rune) rune {
	switch {
	case r == '\n' || r == noRune:
		return r
	case c.isWord(r):
		return 'a'
	}
	return ' '
}

func (c charset) wordClass() *CharClass {
	if c.marks {
		return unicodeWords
	}
	return posixWords
}

func (c charset) isWord(r rune) bool {
	if r < utf8.RuneSelf {
		return syntax.IsWordChar(r)
	}
	return c.wordClass().HasRune(r)
}

func (c charset) isWideLetter(r rune) bool { return r >= utf8.RuneSelf && c.isWord(r) }

// equalFold reports whether two characters differ at most in case.
func equalFold(a, b rune) bool {
	for other := unicode.SimpleFold(a); other != a; other = unicode.SimpleFold(other) {
		if other == b {
			return true
		}
	}
	return a == b
}

func bytesOf(runes ...rune) (out []byte) {
	for _, r := range runes {
		if isRaw(r) {
			out = append(out, byte(r))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

func isASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// runeReader gives package regexp the characters of a subject, until its context ends.
type runeReader struct {
	charset
	ctx     context.Context
	subject []byte
	offset  int
}

func (r *runeReader) ReadRune() (rune, int, error) {
	char, size := r.at(r.subject, r.offset)
	if size == 0 || r.offset%1024 < size && r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	r.offset += size
	return char, size, nil
}

// Upper returns the capital of an ASCII letter, and any other byte as it is.
func Upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}
