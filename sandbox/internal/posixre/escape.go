package posixre

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
)

var (
	propertyName = lazy.Regexp(`^(?:\{\^?[\w ]+\}|[A-Z])`)
	codePoint    = lazy.Regexp(`^(?:\{([[:xdigit:]]{1,6})\}|([[:xdigit:]]{4}))`)
	groupName    = lazy.Regexp(`^[<{'](\w+)[>}']`)
)

func isAlnum(r rune) bool { return r < utf8.RuneSelf && classes["alnum"].HasRune(r) }

// escape translates what follows a backslash, unless that is an operator.
func (t *translator) escape(letter rune) error {
	class, negated := t.classEscape(letter)
	if class != nil {
		members := class.text[classForm{asciiOnly: t.Bytes}]()
		if negated && t.Multiline && !t.perl() && !class.Has('\n') {
			t.emitAtom(`(?:\n|` + t.brackets(members, true) + ")")
		} else {
			t.emitAtom(t.brackets(members, negated))
		}
		return nil
	}
	char, ok := t.charEscape(letter)
	if ok {
		t.emitChar(char)
		return nil
	}
	switch {
	case letter >= '1' && letter <= '9' && t.Syntax != Awk:
		return t.backReference(t.base+int(letter-'0'), string(letter))
	case letter == 'b' || letter == 'B':
		t.emitAtom(`\` + string(letter))
	case letter == 'y' && t.Syntax == Awk:
		t.emitAtom(`\b`)
	case letter == '<' && t.Syntax != Perl:
		t.emitMarker(wordStart)
	case letter == '>' && t.Syntax != Perl:
		t.emitMarker(wordEnd)
	case t.perl():
		return t.perlEscape(letter)
	case letter == '`':
		t.emitAtom(`\A`)
	case letter == '\'':
		t.emitAtom(`\z`)
	default:
		t.emitChar(letter)
	}
	return nil
}

func (t *translator) perlEscape(letter rune) error {
	switch letter {
	case 'A', 'z':
		t.emitAtom(`\` + string(letter))
	case 'Z':
		t.fancy = true
		t.emitAtom(marker(ahead) + `\n?\z)`)
	case 'K':
		t.emitMarker(keep)
	case 'R':
		t.emitAtom(`(?:\r\n|[\n-\r])`)
	case 'k':
		m := groupName().FindStringSubmatch(t.rest)
		if m == nil || !slices.Contains(t.names, m[1]) {
			return fmt.Errorf(`invalid back reference \k`)
		}
		t.take(m[0])
		return t.backReference(slices.Index(t.names, m[1])+1, "k"+m[0])
	case 'p', 'P':
		property, err := t.property(letter)
		t.emitAtom(property)
		return err
	case 'Q':
		for t.rest != "" && !t.take(`\E`) {
			t.emitChar(t.next())
		}
	default:
		if isAlnum(letter) {
			return fmt.Errorf(`\%c is not supported`, letter)
		}
		t.emitChar(letter)
	}
	return nil
}

func (t *translator) backReference(number int, text string) error {
	if t.Syntax == Rust {
		return errNeedsPerl
	}
	isOpen := slices.ContainsFunc(t.open, func(g openGroup) bool { return g.number == number })
	if number > len(t.names) || isOpen {
		return fmt.Errorf(`invalid back reference \%s`, text)
	}
	t.emitMarker(strconv.Itoa(number))
	return nil
}

// property reads the name behind \p or \P, which package regexp checks.
func (t *translator) property(letter rune) (string, error) {
	name := propertyName().FindString(t.rest)
	if name == "" {
		return "", fmt.Errorf(`\%c needs the name of a Unicode class`, letter)
	}
	t.take(name)
	return `\` + string(letter) + name, nil
}

// classEscape returns the class that \w, \S and the like stand for, or nil.
func (t *translator) classEscape(letter rune) (class *CharClass, negated bool) {
	switch kind := unicode.ToLower(letter); {
	case letter >= utf8.RuneSelf:
	case kind == 'w':
		class = t.wordClass()
	case kind == 's' && t.Syntax == Rust:
		class = unicodeSpaces
	case kind == 's':
		class = classes["space"]
	case kind == 'd' && t.Syntax == Rust:
		class = unicodeDigits
	case kind == 'd' && t.Syntax == Perl:
		class = classes["digit"]
	case kind == 'h' && t.Syntax == Perl:
		class = classes["blank"]
	}
	return class, unicode.IsUpper(letter)
}

// charEscape reads an escape that stands for one character, in the dialects that have them.
func (t *translator) charEscape(letter rune) (char rune, ok bool) {
	switch {
	case letter >= utf8.RuneSelf:
		return 0, false
	case t.perl():
		return t.perlCharEscape(byte(letter))
	case !t.Sed && t.Syntax != Awk:
		return 0, false
	}
	value, rest, ok := t.byteEscape(byte(letter), t.rest)
	t.rest = rest
	return runeOf(value), ok
}

func (t *translator) perlCharEscape(letter byte) (char rune, ok bool) {
	m := codePoint().FindStringSubmatch(t.rest)
	switch {
	case m != nil && (letter == 'u' || letter == 'x' && m[1] != ""):
		t.take(m[0])
		value, _ := strconv.ParseInt(m[1]+m[2], 16, 32) // it has six digits at most
		char = rune(value)
	case letter == 'e':
		return '\x1b', true
	case letter == 'o' || letter == 'd':
		return 0, false
	case letter == '0':
		var value byte
		value, t.rest, _ = ByteEscape('o', "0"+t.rest)
		char = rune(value)
	default:
		var value byte
		value, t.rest, ok = ByteEscape(letter, t.rest)
		if !ok {
			return 0, false
		}
		char = rune(value)
	}
	if t.Bytes && char <= 0xff {
		return runeOf(byte(char)), true
	}
	return char, true
}

// byteEscape is ByteEscape for sed or awk.
func (t *translator) byteEscape(letter byte, text string) (value byte, rest string, ok bool) {
	switch {
	case t.Syntax != Awk:
	case letter == 'b':
		return '\b', text, true
	case '0' <= letter && letter <= '7':
		return ByteEscape('o', string(letter)+text)
	case letter == 'c' || letter == 'd' || letter == 'o':
		return 0, text, false
	}
	return ByteEscape(letter, text)
}

// withHighBytes replaces the escapes for bytes above 127, so that several can make one character.
func (t *translator) withHighBytes(pattern string) string {
	var out []byte
	for {
		plain, escape, found := strings.Cut(pattern, `\`)
		if !found || escape == "" {
			return string(out) + pattern
		}
		out = append(out, plain...)
		value, rest, ok := t.byteEscape(escape[0], escape[1:])
		if ok && value >= utf8.RuneSelf {
			out, pattern = append(out, value), rest
		} else {
			out, pattern = append(out, '\\', escape[0]), escape[1:]
		}
	}
}

// ByteEscape decodes one of sed's escapes for a byte, such as \t or \x41. It takes the letter behind
// the backslash and the text after that, and returns the text that is left.
func ByteEscape(letter byte, text string) (value byte, rest string, ok bool) {
	if i := strings.IndexByte("afnrtv", letter); i >= 0 {
		return "\a\f\n\r\t\v"[i], text, true
	}
	var base, digits int
	switch {
	case letter == 'c' && text != "":
		return Upper(text[0]) ^ 0x40, text[1:], true
	case letter == 'x':
		base, digits = 16, 2
	case letter == 'o':
		base, digits = 8, 3
	case letter == 'd':
		base, digits = 10, 3
	}
	for n := min(len(text), digits); n > 0; n-- {
		if v, err := strconv.ParseUint(text[:n], base, 16); err == nil {
			return byte(v), text[n:], true
		}
	}
	return 0, text, false
}
