package shell

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// multibyte reports whether text may have characters of more than one byte.
func (sh *shell) multibyte(text string) bool {
	const long = 64
	if len(text) > long && text == sh.ascii { // or a loop over its characters would take quadratic time
		return false
	}
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return host{sh}.UTF8()
		}
	}
	if len(text) > long {
		sh.ascii = text
	}
	return false
}

// length counts characters. A byte that is not UTF-8 is one.
func (sh *shell) length(text string) int {
	if sh.multibyte(text) {
		return utf8.RuneCountInString(text)
	}
	return len(text)
}

// substring returns the characters from one position up to another.
func (sh *shell) substring(text string, from, to int) string {
	if !sh.multibyte(text) {
		return text[from:to]
	}
	text = text[skipCharacters(text, from):]
	return text[:skipCharacters(text, to-from)]
}

func skipCharacters(text string, count int) (offset int) {
	for range count {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return offset
}

// firstCharacter returns that of text, or "" if it is empty.
func (sh *shell) firstCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	if size > 1 && !sh.multibyte(text[:size]) {
		size = 1
	}
	return text[:size]
}

// recase converts the letters that choose accepts, or with nil all of them.
func (sh *shell) recase(text string, convert func(rune) rune, choose func(character string) bool) string {
	multibyte := sh.multibyte(text)
	out := make([]byte, 0, len(text))
	for text != "" {
		char, size := rune(text[0]), 1
		if multibyte {
			char, size = utf8.DecodeRuneInString(text)
		}
		isCharacter := char < utf8.RuneSelf || size > 1
		if isCharacter && (choose == nil || choose(text[:size])) {
			out = utf8.AppendRune(out, convert(char))
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

func toggleCase(char rune) rune {
	if unicode.IsUpper(char) {
		return unicode.ToLower(char)
	}
	return unicode.ToUpper(char)
}

// separators are the characters of IFS.
type separators struct {
	text      string
	multibyte bool
}

func (sh *shell) separators() separators {
	ifs, ok := sh.load(reference{name: "IFS"})
	if !ok {
		ifs = " \t\n"
	}
	return separators{ifs, sh.multibyte(ifs)}
}

// at returns the size of the character that text starts with, and whether that is a separator.
func (s separators) at(text string) (size int, separates bool) {
	if !s.multibyte {
		return 1, strings.IndexByte(s.text, text[0]) >= 0
	}
	_, size = utf8.DecodeRuneInString(text)
	return size, strings.Contains(s.text, text[:size])
}

// index returns the place and size of the first separator in text, or its length and 0.
func (s separators) index(text string) (at, size int) {
	for at < len(text) {
		size, separates := s.at(text[at:])
		if separates {
			return at, size
		}
		at += size
	}
	return at, 0
}

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }

func mapped[T any](list []T, convert func(T) string) []string {
	out := make([]string, len(list))
	for i, item := range list {
		out[i] = convert(item)
	}
	return out
}

// beforeNUL cuts text where a string of C would end.
func beforeNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}
