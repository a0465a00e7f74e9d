package posixre

import (
	"errors"
	"fmt"
	"strings"
)

var errUnmatchedBracket = errors.New("unmatched [, [^, [:, [., or [=")

// anyChar is the translation of ".", and of a glob's "?". In UTF-8 only the latter matches a byte
// that is not part of a character.
func (t *translator) anyChar() string {
	switch {
	case t.Bytes || t.Syntax == glob:
		return "."
	case t.dotAll:
		return "[^" + rawRange + "]"
	}
	return `[^\n` + rawRange + "]"
}

// brackets puts members in brackets. Like ".", a negated set leaves out raw bytes in UTF-8.
func (t *translator) brackets(members string, negated bool) string {
	if !negated {
		return "[" + members + "]"
	}
	if !t.Bytes && t.Syntax != glob {
		members += rawRange
	}
	if t.Multiline && !t.perl() {
		members += `\n`
	}
	return "[^" + members + "]"
}

// bracket translates a bracket expression, whose "[" has been read.
func (t *translator) bracket() error {
	negated := t.take("^") || t.Syntax == glob && t.take("!")
	inner, _, _ := strings.Cut(t.rest, "]")
	if classes[strings.Trim(inner, ":")] != nil && inner[0] == ':' && t.Syntax != glob {
		return fmt.Errorf("character class syntax is [[%s]], not [%[1]s]", inner)
	}
	var members strings.Builder
	for first := true; first || !t.take("]"); first = false {
		text, err := t.item()
		if err != nil {
			return err
		}
		members.WriteString(text)
		if members.Len() > maxTranslatedBytes {
			return errTooLarge
		}
	}
	t.emitAtom(t.brackets(members.String(), negated))
	return nil
}

// item translates one character, range or class inside brackets.
func (t *translator) item() (string, error) {
	from, class, err := t.member()
	if err != nil || class != "" {
		return class, err
	}
	if strings.HasPrefix(t.rest, "-]") || !t.take("-") {
		return runeText(from), nil
	}
	to, class, err := t.member()
	if err != nil {
		return "", err
	}
	if class != "" || to < from {
		return "", errors.New("invalid range end")
	}
	return rangeText(from, to), nil
}

// member reads one character or one class inside brackets.
func (t *translator) member() (char rune, class string, err error) {
	if len(t.rest) < 2 {
		return 0, "", errUnmatchedBracket
	}
	switch {
	case t.rest[0] == '[' && strings.IndexByte(":.=", t.rest[1]) >= 0:
		return t.namedMember()
	case t.Syntax == Rust && (t.rest[0] == '[' || t.rest[:2] == "&&" || t.rest[:2] == "~~"):
		return 0, "", errors.New(`classes inside classes are not supported; write \[ for a bracket`)
	case t.rest[0] == '\\' && (t.perl() || t.Syntax == Awk || t.Syntax == glob):
		t.take(`\`)
		return t.escapedMember()
	case t.rest[0] == '\\' && t.Sed:
		value, rest, ok := ByteEscape(t.rest[1], t.rest[2:])
		if ok {
			t.rest = rest
			return runeOf(value), "", nil
		}
		if t.take(`\\`) { // so that the second backslash starts no escape
			return '\\', "", nil
		}
	}
	return t.next(), "", nil
}

// namedMember reads [:class:], [.c.] or [=c=].
func (t *translator) namedMember() (char rune, class string, err error) {
	kind := t.rest[1:2]
	name, rest, closed := strings.Cut(t.rest[2:], kind+"]")
	t.rest = rest
	char, size := t.at([]byte(name), 0)
	switch {
	case !closed:
		return 0, "", errUnmatchedBracket
	case kind == ":" && classes[name] != nil:
		return 0, classes[name].text[classForm{asciiOnly: t.Bytes || t.Syntax == Rust}](), nil
	case kind != ":" && size > 0 && size == len(name):
		return char, "", nil
	}
	return 0, "", fmt.Errorf("invalid character class %q", name)
}

// escapedMember reads what follows a backslash inside brackets.
func (t *translator) escapedMember() (char rune, class string, err error) {
	letter := t.next()
	if t.Syntax == glob {
		return letter, "", nil
	}
	if t.perl() {
		class, negated := t.classEscape(letter)
		if class != nil {
			return 0, class.text[classForm{t.Bytes, negated}](), nil
		}
		if letter == 'p' || letter == 'P' {
			property, err := t.property(letter)
			return 0, property, err
		}
	}
	char, ok := t.charEscape(letter)
	switch {
	case ok:
		return char, "", nil
	case letter == 'b':
		return '\b', "", nil
	case t.perl() && isAlnum(letter):
		return 0, "", fmt.Errorf(`\%c is not supported`, letter)
	}
	return letter, "", nil
}
