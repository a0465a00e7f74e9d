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
func EscapeC(text, special string) string {
	var out []byte
	for _, b := range []byte(text) {
		switch i := strings.IndexByte(controlBytes+special, b); {
		case i >= 0:
			out = append(out, '\\', (controlLetters + special)[i])
		case b < ' ' || b > '~':
			out = fmt.Appendf(out, `\%03o`, b)
		default:
			out = append(out, b)
		}
	}
	return string(out)
}

// QuoteShell quotes a name so that bash would read it back, as GNU tools do in their output.
func QuoteShell(name string) string {
	if strings.Contains(name, "'") && EscapeC(name, "\\\"$`!") == name {
		return `"` + name + `"`
	}
	out, inEscapes := []byte{'\''}, false
	for i, b := range []byte(name) {
		escaped := b < ' ' || b > '~'
		if escaped != inEscapes {
			out, inEscapes = append(out, map[bool]string{true: "'$'", false: "''"}[escaped]...), escaped
		}
		switch {
		case escaped:
			out = append(out, EscapeC(name[i:i+1], "")...)
		case b == '\'':
			out = append(out, `'\''`...)
		default:
			out = append(out, b)
		}
	}
	return string(out) + "'"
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
