// Package quote writes text so that bash reads it back, in each of bash's styles, and decodes
// backslash escapes.
package quote

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Locale says whether text is UTF-8. It is asked only about text beyond ASCII.
type Locale interface{ UTF8() bool }

// Backslash puts one before each byte of text that is in special.
func Backslash(text, special string) string {
	if !strings.ContainsAny(text, special) {
		return text
	}
	out := make([]byte, 0, len(text)+8)
	for i := range len(text) {
		if strings.IndexByte(special, text[i]) >= 0 {
			out = append(out, '\\')
		}
		out = append(out, text[i])
	}
	return string(out)
}

// Single puts text in single quotes, whatever it holds.
func Single(text string) string {
	if text == "'" {
		return `\'`
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Always is the style of ${name@Q}.
func Always(text string, locale Locale) string {
	if !prints(text, locale) {
		return dollar(text, locale)
	}
	return Single(text)
}

// Double is the style of declare -p.
func Double(text string, locale Locale) string {
	if !prints(text, locale) {
		return dollar(text, locale)
	}
	return `"` + Backslash(text, "\"$\\`") + `"`
}

const specialBytes = " \t\n!\"$&'()*;<>?[\\]^`{|}"

func isSpecial(text string) bool {
	return text == "" || strings.ContainsAny(text, specialBytes) || text[0] == '#' || text[0] == '~' ||
		strings.Contains(text, "=~") || strings.Contains(text, ":~")
}

// IfNeeded is the style of set.
func IfNeeded(text string, locale Locale) string {
	if !isSpecial(text) && prints(text, locale) {
		return text
	}
	return Always(text, locale)
}

// Traced is the style of set -x.
func Traced(text string, locale Locale) string {
	if isSpecial(text) {
		return Single(text)
	}
	return IfNeeded(text, locale)
}

// Escaped is the style of printf's %q.
func Escaped(text string, locale Locale) string {
	if text == "" || !prints(text, locale) {
		return Always(text, locale)
	}
	text = Backslash(text, specialBytes+",")
	if text[0] == '#' || text[0] == '~' {
		text = `\` + text
	}
	return strings.ReplaceAll(strings.ReplaceAll(text, "=~", `=\~`), ":~", `:\~`)
}

// printable returns the size of the first character of text, or 0 if that does not print.
func printable(text string, locale Locale) int {
	if ' ' <= text[0] && text[0] <= '~' {
		return 1
	}
	char, size := utf8.DecodeRuneInString(text)
	if size > 1 && (unicode.IsGraphic(char) || unicode.Is(unicode.Cf, char)) && locale.UTF8() {
		return size
	}
	return 0
}

func prints(text string, locale Locale) bool {
	for text != "" {
		size := printable(text, locale)
		if size == 0 {
			return false
		}
		text = text[size:]
	}
	return true
}

// dollar writes text as $'...'.
func dollar(text string, locale Locale) string {
	out := []byte("$'")
	for text != "" {
		size := printable(text, locale)
		switch letter := strings.IndexByte(escapeBytes+"'", text[0]); {
		case letter >= 0:
			out = append(out, '\\', (escapeLetters + "'")[letter])
		case size == 0:
			out = fmt.Appendf(out, `\%03o`, text[0])
		default:
			out = append(out, text[:size]...)
		}
		text = text[max(size, 1):]
	}
	return string(out) + "'"
}
