package tool

import (
	"bytes"
	"iter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// ReverseIf negates the result of a comparison, if asked.
func ReverseIf(reverse bool, order int) int {
	if reverse {
		return -order
	}
	return order
}

// IsBlank reports whether b separates the fields of sort, uniq and the like.
func IsBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

// BlankFieldLen is the length of the blanks that start text and of the word after them.
func BlankFieldLen[T string | []byte](text T) (n int) {
	for n < len(text) && IsBlank(text[n]) {
		n++
	}
	for n < len(text) && !IsBlank(text[n]) {
		n++
	}
	return n
}

func LeadingDigits(text string) string {
	end := 0
	for end < len(text) && IsDigit(text[end]) {
		end++
	}
	return text[:end]
}

func IsDigit(b byte) bool { return '0' <= b && b <= '9' }

// FirstLine returns the first of some lines, with its end if it has one.
func FirstLine(lines []byte, end byte) []byte {
	if i := bytes.IndexByte(lines, end); i >= 0 {
		return lines[:i+1]
	}
	return lines
}

func WithoutEnd(line []byte, end byte) []byte {
	if last := len(line) - 1; last >= 0 && line[last] == end {
		return line[:last]
	}
	return line
}

// Chars yields each character of text in the call's locale, and whether it is printable. A byte
// that is not part of a character counts as one.
func (c *Call) Chars(text string) iter.Seq2[string, bool] { return chars(text, c.Bytes) }

func chars(text string, inBytes bool) iter.Seq2[string, bool] {
	printable := posixre.Class("print")
	return func(yield func(string, bool) bool) {
		for rest := text; rest != ""; {
			r, size := utf8.DecodeRuneInString(rest)
			if inBytes || size == 1 {
				r, size = rune(min(rest[0], unicode.MaxASCII)), 1
			}
			if !yield(rest[:size], printable.HasRune(r)) {
				return
			}
			rest = rest[size:]
		}
	}
}

// Width is the number of columns that the printable characters of text take on a terminal.
func (c *Call) Width(text string) (columns int) {
	for char, printable := range c.Chars(text) {
		if printable {
			r, _ := utf8.DecodeRuneInString(char)
			columns += RuneWidth(r)
		}
	}
	return columns
}

// RuneWidth is the number of columns that a printable character takes.
func RuneWidth(r rune) int {
	const firstAccent = 0x300
	if r < firstAccent {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}
