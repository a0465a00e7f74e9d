package quote

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A Dialect is one of bash's sets of backslash escapes.
type Dialect uint8

// The dialects.
const (
	Echo     Dialect = iota // octal is \0nnn, and \c ends the output
	Argument                // of %b: as Echo, but \nnn is octal too
	Format                  // of printf: octal is \nnn
	Dollar                  // of $'...': as Format, and \cX is a control character
)

const escapeLetters, escapeBytes = `abEefnrtv\`, "\a\b\x1b\x1b\f\n\r\t\v\\"

// Unescape decodes backslash escapes. It reports whether \c ended the text.
func Unescape(text string, dialect Dialect, locale Locale) (string, bool) {
	var out []byte
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		if rest == "" && out == nil {
			return text, false
		}
		if rest == "" {
			return string(append(out, text...)), false
		}
		out = append(out, plain...)
		if rest[0] == 'c' && dialect <= Argument {
			return string(out), true
		}
		out, text = appendEscape(out, rest, dialect, locale)
	}
}

// appendEscape decodes what follows one backslash.
func appendEscape(out []byte, text string, dialect Dialect, locale Locale) (_ []byte, rest string) {
	c, rest := text[0], text[1:]
	switch letter := strings.IndexByte(escapeLetters, c); {
	case letter >= 0:
		return append(out, escapeBytes[letter]), rest
	case c == 'c' && dialect == Dollar && strings.HasPrefix(rest, "?"):
		return append(out, 0x7f), rest[1:]
	case c == 'c' && dialect == Dollar && strings.HasPrefix(rest, `\\`):
		return append(out, '\\'&0x1f), rest[2:]
	case c == 'c' && dialect == Dollar && rest != "":
		return append(out, rest[0]&0x1f), rest[1:]
	case strings.IndexByte(`'"?`, c) >= 0 && dialect >= Format:
		return append(out, c), rest
	case c == '0' && dialect <= Argument:
		value, size := number(rest, 8, 3)
		return append(out, byte(value)), rest[size:]
	case '0' <= c && c <= '7' && dialect != Echo:
		value, size := number(text, 8, 3)
		return append(out, byte(value)), text[size:]
	}
	value, size := number(rest, 16, hexWidths[c])
	switch {
	case size == 0:
		out = append(out, '\\', c)
	case c == 'x' || value < utf8.RuneSelf:
		out = append(out, byte(value))
	case locale.UTF8():
		out = appendCodePoint(out, value)
	case value > 0xffff:
		out = fmt.Appendf(out, `\U%08X`, value)
	default:
		out = fmt.Appendf(out, `\u%04X`, value)
	}
	return out, rest[size:]
}

var hexWidths = map[byte]int{'x': 2, 'u': 4, 'U': 8}

// number reads up to width digits.
func number(text string, base, width int) (value uint64, size int) {
	for size < min(width, len(text)) {
		longer, err := strconv.ParseUint(text[:size+1], base, 32)
		if err != nil {
			break
		}
		value = longer
		size++
	}
	return value, size
}

// appendCodePoint also encodes surrogates and values beyond Unicode, as bash does.
func appendCodePoint(out []byte, value uint64) []byte {
	if value >= 1<<31 {
		return out
	}
	trailing := 1
	for value >= 1<<(6+5*trailing) {
		trailing++
	}
	out = append(out, ^byte(0x7f>>trailing)|byte(value>>(6*trailing)))
	for i := trailing - 1; i >= 0; i-- {
		out = append(out, 0x80|byte(value>>(6*i))&0x3f)
	}
	return out
}
