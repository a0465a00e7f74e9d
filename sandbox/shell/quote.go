package shell

import (
	"fmt"
	"strconv"
	"strings"
)

// escapes is a dialect of backslash escapes.
type escapes uint8

const (
	inEcho         escapes = iota // octal is \0nnn, and \c ends the output
	inArgument                    // of %b: as inEcho, but \nnn is octal too
	inFormat                      // octal is \nnn
	inDollarQuotes                // as inFormat, and \cX is a control character
)

const escapeLetters, escapeBytes = `abEefnrtv\`, "\a\b\x1b\x1b\f\n\r\t\v\\"

// unescape decodes backslash escapes. It reports whether \c ended the text.
func unescape(text string, dialect escapes) (string, bool) {
	var out []byte
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		if rest == "" {
			return string(append(out, text...)), false
		}
		out, text = append(out, plain...), rest[1:]
		number := func(from string, base, width int) (value uint64, ok bool) {
			n := 0
			for n < min(width, len(from)) && strings.IndexByte(digits[:base], toLower(from[n])) >= 0 {
				n++
			}
			value, _ = strconv.ParseUint(from[:n], base, 32)
			text = from[n:]
			return value, n > 0
		}
		switch c := rest[0]; {
		case strings.IndexByte(escapeLetters, c) >= 0:
			out = append(out, escapeBytes[strings.IndexByte(escapeLetters, c)])
		case c == 'c' && dialect <= inArgument:
			return string(out), true
		case c == 'c' && dialect == inDollarQuotes && text != "":
			out, text = append(out, text[0]&0x1f), text[1:]
		case strings.IndexByte(`'"?`, c) >= 0 && dialect >= inFormat:
			out = append(out, c)
		case c == '0' && dialect <= inArgument:
			value, _ := number(text, 8, 3)
			out = append(out, byte(value))
		case c >= '0' && c <= '7' && dialect != inEcho:
			value, _ := number(rest, 8, 3)
			out = append(out, byte(value))
		default:
			switch value, ok := number(text, 16, map[byte]int{'x': 2, 'u': 4, 'U': 8}[c]); {
			case !ok:
				out = append(out, '\\', c)
			case c == 'x':
				out = append(out, byte(value))
			default:
				out = append(out, string(rune(value))...)
			}
		}
	}
}

// backslash puts one before each byte of text that is in special.
func backslash(text, special string) string {
	out := make([]byte, 0, len(text))
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, text[i])
	}
	return string(out)
}

// quoteWith quotes text with quote, or as $'...' if it has bytes that do not print.
func quoteWith(text string, quote func(string) string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return quote(text)
	}
	out := []byte("$'")
	for _, c := range []byte(text) {
		switch letter := strings.IndexByte(escapeBytes+"'", c); {
		case letter >= 0:
			out = append(out, '\\', (escapeLetters + "'")[letter])
		case c < ' ' || c > '~':
			out = fmt.Appendf(out, `\%03o`, c)
		default:
			out = append(out, c)
		}
	}
	return string(out) + "'"
}

const specialBytes = " !\"$&'()*;<>?[\\]^`{|}"

func singleQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func doubleQuote(text string) string {
	return quoteWith(text, func(text string) string { return `"` + backslash(text, "\"$\\`") + `"` })
}

func quoteIfNeeded(text string) string {
	return quoteWith(text, func(text string) string {
		if text == "" || strings.ContainsAny(text, specialBytes) || text[0] == '#' || text[0] == '~' {
			return singleQuote(text)
		}
		return text
	})
}

// backslashQuote is printf's %q.
func backslashQuote(text string) string {
	return quoteWith(text, func(text string) string {
		text = backslash(text, specialBytes+",")
		switch {
		case text == "":
			return "''"
		case text[0] == '#' || text[0] == '~':
			return `\` + text
		}
		return text
	})
}
