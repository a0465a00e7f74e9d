package tool

import (
	"fmt"
	"strconv"
	"strings"
)

// The control characters that C has a letter for, and those letters.
const (
	controlBytes   = "\a\b\f\n\r\t\v"
	controlLetters = "abfnrtv"
)

// EscapeC writes all but printable ASCII with C's escapes, and puts a backslash before the bytes of special.
func EscapeC(text, special string) string { return escape(text, special, true) }

// Escape is EscapeC that keeps all that is printable in the call's locale.
func (c *Call) Escape(text, special string) string { return escape(text, special, c.Bytes) }

func escape(text, special string, inBytes bool) string {
	var out []byte
	for char, printable := range chars(text, inBytes) {
		switch i := strings.Index(controlBytes+special, char); {
		case i >= 0:
			out = append(out, '\\', (controlLetters + special)[i])
		case printable:
			out = append(out, char...)
		default:
			for _, b := range []byte(char) {
				out = fmt.Appendf(out, `\%03o`, b)
			}
		}
	}
	return string(out)
}

// Quote quotes a name so that bash would read it back, as GNU tools do in their output.
func (c *Call) Quote(name string) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' || r == '\'' }) {
		return "'" + name + "'"
	}
	if strings.Contains(name, "'") && c.Escape(name, "\\\"$`!") == name {
		return `"` + name + `"`
	}
	var out strings.Builder
	inEscapes := false
	for char, printable := range c.Chars(name) {
		if !printable && !inEscapes {
			out.WriteString("'$'")
		} else if printable && inEscapes {
			out.WriteString("''")
		}
		inEscapes = !printable
		switch {
		case !printable:
			out.WriteString(EscapeC(char, ""))
		case char == "'":
			out.WriteString(`'\''`)
		default:
			out.WriteString(char)
		}
	}
	return "'" + out.String() + "'"
}

// Unescape reads one byte from a text that is not empty, where C's escapes stand for bytes.
func Unescape(text string) (b byte, rest string) {
	if text[0] != '\\' || len(text) == 1 {
		return text[0], text[1:]
	}
	for end := min(len(text), 4); end > 1; end-- {
		if n, err := strconv.ParseUint(text[1:end], 8, 8); err == nil {
			return byte(n), text[end:]
		}
	}
	if i := strings.IndexByte(controlLetters, text[1]); i >= 0 {
		return controlBytes[i], text[2:]
	}
	return text[1], text[2:]
}
