// Package pattern matches bash's patterns, with the groups of extglob, in UTF-8 or in bytes.
//
// No regular expression can say !(...), so patterns have an engine of their own: an automaton whose
// states are derivatives of the pattern. It reads each character of a text once.
package pattern

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// A Mode says how to read a pattern.
type Mode uint8

// The modes.
const (
	Groups   Mode = 1 << iota // ?(...), *(...), +(...), @(...) and !(...)
	FoldCase                  // letters match in either case
	Bytes                     // a character is a byte
)

// A Host bounds the work of matching. Its methods may panic, to end it.
type Host interface {
	// Step is called often during a long match.
	Step()
	// Grow is told how many states an automaton has, each time it gains one.
	Grow(states int)
}

// A Pattern is a compiled pattern. It is not safe for concurrent use.
type Pattern struct {
	wildcard          wildcard
	mode              Mode
	items             []item
	terms             terms
	forward, backward *term // the second reads a text from its end, and is made on first use
}

// Compile reads a pattern. What is malformed in it matches itself.
func Compile(text string, mode Mode, host Host) *Pattern {
	p := &Pattern{mode: mode}
	if mode&FoldCase == 0 && (mode&Bytes != 0 || utf8.ValidString(text)) {
		p.wildcard = parseWildcard(text)
	}
	if p.wildcard == nil {
		p.items = parse(text, mode)
		p.terms = newTerms(host, mode)
		p.forward = p.terms.sequence(p.items, false)
	}
	return p
}

// Size is roughly the memory that the pattern holds, in states.
func (p *Pattern) Size() int { return 1 + len(p.terms.known) + len(p.terms.derived) }

// Match reports whether the pattern matches all of text.
func (p *Pattern) Match(text string) bool {
	if p.wildcard != nil {
		return p.wildcard.match(text)
	}
	return p.scan(p.forward, text, false) == len(text)
}

// MatchHidden is Match for a name that starts with a dot, which only a dot in the pattern matches.
func (p *Pattern) MatchHidden(name string) bool {
	if p.wildcard != nil {
		return strings.HasPrefix(p.wildcard[0], ".") && p.wildcard.match(name)
	}
	return startsWithDot(p.items) && p.scan(p.terms.derive(p.forward, leadingDot), name[1:], false) == len(name)-1
}

// Prefix returns the length of the longest or shortest match at the start of text, or -1.
func (p *Pattern) Prefix(text string, shortest bool) int {
	if p.wildcard != nil {
		return p.wildcard.prefix(text, shortest)
	}
	return p.scan(p.forward, text, shortest)
}

// Suffix returns where the longest or shortest match at the end of text starts, or -1.
func (p *Pattern) Suffix(text string, shortest bool) int {
	if p.wildcard != nil {
		return p.wildcard.suffix(text, shortest)
	}
	found := -1
	for start := range p.scanBack(p.reversed(), text) {
		found = start
		if shortest {
			break
		}
	}
	return found
}

// All yields the start and end of the longest match that starts first, and so on in what is left.
// No match starts at the end of a text, unless that is empty.
func (p *Pattern) All(text string) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		next := p.starts(text)
		for at := 0; at < max(len(text), 1); {
			from := next(at)
			if from < 0 {
				return
			}
			size := p.Prefix(text[from:], false)
			if size < 0 || !yield(from, from+size) {
				return
			}
			if size == 0 {
				_, size = decode(text[from:], p.mode)
			}
			at = from + max(size, 1)
		}
	}
}

// starts returns a function that gives the first place, from an offset on, where a match can start.
func (p *Pattern) starts(text string) func(at int) int {
	if p.wildcard != nil {
		return func(at int) int {
			found := strings.Index(text[at:], p.wildcard[0])
			if found < 0 {
				return -1
			}
			return at + found
		}
	}
	marks := make([]bool, len(text)+1)
	for start := range p.scanBack(p.terms.concat(p.terms.anything, p.reversed()), text) {
		marks[start] = true
	}
	return func(at int) int {
		for ; at < max(len(text), 1); at++ {
			if marks[at] {
				return at
			}
		}
		return -1
	}
}

func (p *Pattern) reversed() *term {
	if p.backward == nil {
		p.backward = p.terms.sequence(p.items, true)
	}
	return p.backward
}

// scan returns the length of the longest or shortest prefix of text that state accepts, or -1.
func (p *Pattern) scan(state *term, text string, shortest bool) int {
	found := -1
	for at := 0; state != p.terms.nothing; {
		if state.accepts {
			found = at
		}
		if at == len(text) || shortest && found >= 0 {
			break
		}
		char, size := decode(text[at:], p.mode)
		state = p.terms.next(state, char)
		at += size
	}
	return found
}

// scanBack reads text from its end, and yields each place where state accepts what it has read.
func (p *Pattern) scanBack(state *term, text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := len(text); state != p.terms.nothing; {
			if state.accepts && !yield(at) || at == 0 {
				return
			}
			size := 1
			if p.mode&Bytes == 0 {
				_, size = utf8.DecodeLastRuneInString(text[:at])
			}
			char, _ := decode(text[at-size:at], p.mode)
			state = p.terms.next(state, char)
			at -= size
		}
	}
}

// Characters beyond Unicode.
const (
	rawByte    = utf8.MaxRune + 1 // plus its value: a byte that is no character of ASCII or UTF-8
	leadingDot = rawByte + 256    // the dot that starts a hidden name
)

func decode(text string, mode Mode) (char rune, size int) {
	char, size = utf8.DecodeRuneInString(text)
	if size > 0 && char >= utf8.RuneSelf && (size == 1 || mode&Bytes != 0) {
		return rawByte + rune(text[0]), 1
	}
	return char, size
}

// IsSpecial reports whether a pattern can match more than its own text.
func IsSpecial(text string, mode Mode) bool {
	inBracket := false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '*', '?':
			return true
		case '\\':
			i++
		case '[', '/':
			inBracket = text[i] == '['
		case ']':
			if inBracket {
				return true
			}
		case '+', '@', '!':
			if mode&Groups != 0 && strings.HasPrefix(text[i+1:], "(") {
				return true
			}
		}
	}
	return false
}

// Special are the bytes that need a backslash to match only themselves.
const Special = `\*?[]()|!^-+@:`

// Unquote returns the text that a pattern with nothing special matches.
func Unquote(pattern string) string {
	if !strings.Contains(pattern, `\`) {
		return pattern
	}
	text := make([]byte, 0, len(pattern))
	for i := 0; i < len(pattern); i++ {
		if pattern[i] == '\\' && i+1 < len(pattern) {
			i++
		}
		text = append(text, pattern[i])
	}
	return string(text)
}
