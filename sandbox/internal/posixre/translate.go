package posixre

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// translator rewrites patterns in the syntax of package regexp.
type translator struct {
	Options
	groups int  // in all patterns so far
	fancy  bool // the result has markers, which only the backtracker understands

	rest     string // of the current pattern
	base     int    // groups before the current pattern
	out      []byte
	atom     int  // where in out the thing that a repeat would apply to starts; -1 if there is none
	repeated bool // that thing ends in a repeat
	open     []openGroup
}

type openGroup struct{ start, number int }

func (t *translator) alternatives(patterns []string) (string, error) {
	if len(patterns) == 0 {
		return nothing, nil
	}
	// In sorted order, package regexp merges common prefixes.
	for i, pattern := range slices.Sorted(slices.Values(patterns)) {
		if i > 0 {
			t.emit("|")
		}
		t.rest, t.base, t.atom = pattern, t.groups, -1
		for atStart := true; t.rest != ""; {
			var err error
			atStart, err = t.step(atStart)
			if err != nil {
				return "", err
			}
		}
		if len(t.open) > 0 {
			return "", errors.New(`unmatched ( or \(`)
		}
	}
	return string(t.out), nil
}

func (t *translator) emit(text string) { t.out = append(t.out, text...) }

func (t *translator) emitAtom(text string) {
	t.atom, t.repeated = len(t.out), false
	t.emit(text)
}

func (t *translator) emitByte(b byte) {
	if Upper(b)-'A' < 26 || b-'0' < 10 {
		t.emitAtom(string(rune(b)))
	} else {
		t.emitAtom(`\x{` + strconv.FormatInt(int64(runeOf(b)), 16) + `}`)
	}
}

func (t *translator) emitMarker(name string) {
	t.fancy = true
	t.emitAtom(marker(name) + ")")
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() byte {
	b := t.rest[0]
	t.rest = t.rest[1:]
	return b
}

// escapedOperators are the operators that each dialect writes behind a backslash.
var escapedOperators = [Emacs + 1]string{Basic: "(){|+?", Emacs: "(){|"}

// step translates one token, and reports whether a branch starts after it.
func (t *translator) step(atStart bool) (bool, error) {
	b := t.next()
	if t.Syntax == Fixed {
		t.emitByte(b)
		return false, nil
	}
	escaped := b == '\\'
	if escaped {
		if t.rest == "" {
			return false, errors.New("trailing backslash")
		}
		b = t.next()
	}
	basic := t.Syntax == Basic || t.Syntax == Emacs
	switch operator := escaped == (strings.IndexByte(escapedOperators[t.Syntax], b) >= 0); {
	case !operator && escaped:
		return false, t.escape(b)
	case !operator:
		t.emitByte(b)
	case b == '(':
		return true, t.openGroup()
	case b == ')':
		return false, t.closeGroup(basic)
	case b == '|':
		t.emit("|")
		t.atom = -1
		return true, nil
	case b == '*' || b == '+' || b == '?' || b == '{':
		return false, t.repeat(b, basic)
	case b == '[':
		return false, t.bracket()
	case b == '.':
		t.emitAtom(".")
	case b == '^' && (atStart || !basic):
		t.emitAtom("^")
		if t.Syntax != Extended || t.Sed { // only grep -E lets it be repeated
			t.atom = -1
		}
	case b == '$' && (!basic || t.rest == "" || strings.HasPrefix(t.rest, `\)`) || strings.HasPrefix(t.rest, `\|`)):
		t.emitAtom("$")
	default:
		t.emitByte(b)
	}
	return false, nil
}

var (
	perlFlags   = regexp.MustCompile(`^\?[ims]*(-[ims]+)?[:)]`)
	perlName    = regexp.MustCompile(`^\?P?<\w+>`)
	lookarounds = map[string]string{"?=": ahead, "?!": notAhead, "?<=": behind, "?<!": notBehind}
	interval    = regexp.MustCompile(`^(\d*)(,?)(\d*)(\\?\})`)
)

func (t *translator) openGroup() error {
	group, opening := openGroup{start: len(t.out)}, "("
	t.atom = -1
	if t.Syntax == Perl && strings.HasPrefix(t.rest, "?") && !perlName.MatchString(t.rest) {
		flags := perlFlags.FindString(t.rest)
		t.take(flags)
		opening += flags
		if strings.HasSuffix(flags, ")") {
			t.emit(opening)
			return nil
		}
		for prefix, name := range lookarounds {
			if opening == "(" && t.take(prefix) {
				opening, t.fancy = marker(name), true
			}
		}
		if opening == "(" {
			return fmt.Errorf("the group %q is not supported", "("+t.rest[:min(2, len(t.rest))])
		}
	} else {
		if t.Syntax == Perl {
			t.take(perlName.FindString(t.rest))
		}
		t.groups++
		group.number = t.groups
	}
	t.open = append(t.open, group)
	t.emit(opening)
	return nil
}

func (t *translator) closeGroup(basic bool) error {
	last := len(t.open) - 1
	switch {
	case last >= 0:
		t.atom, t.repeated, t.open = t.open[last].start, false, t.open[:last]
		t.emit(")")
	case basic || t.Sed || t.Syntax == Perl:
		return errors.New(`unmatched ) or \)`)
	default:
		t.emitByte(')')
	}
	return nil
}

// maxStackedRepeats keeps "a****..." from taking quadratic time to translate.
const maxStackedRepeats = 100

func (t *translator) repeat(b byte, basic bool) error {
	suffix := string(b)
	if b == '{' && (t.atom >= 0 || !basic) {
		m := interval.FindStringSubmatch(t.rest)
		if m == nil || m[1]+m[2] == "" || (m[4] != "}") != basic {
			if basic || t.Sed {
				return errors.New(`invalid content of \{\}`)
			}
			t.emitByte(b)
			return nil
		}
		t.take(m[0])
		least, _ := strconv.Atoi(m[1])
		suffix += strconv.Itoa(least) + m[2]
		if most, _ := strconv.Atoi(m[3]); m[3] != "" {
			if most < least {
				return errors.New(`invalid content of \{\}`)
			}
			suffix += strconv.Itoa(most)
		}
		suffix += "}"
	}
	switch {
	case t.atom < 0 && basic:
		t.emitByte(b)
		return nil
	case t.atom < 0 && (t.Sed || t.Syntax == Perl):
		return fmt.Errorf("nothing before %s to repeat", suffix)
	case t.atom < 0:
		return nil
	case t.Syntax == Perl && t.repeated:
		return errors.New("possessive and stacked repeats are not supported")
	case t.Syntax == Perl && t.take("?"):
		suffix += "?"
	case t.repeated:
		if bytes.HasPrefix(t.out[t.atom:], bytes.Repeat([]byte("(?:"), maxStackedRepeats)) {
			return errors.New("too many repeats in a row")
		}
		t.out = append(slices.Insert(t.out, t.atom, []byte("(?:")...), ')')
	}
	t.emit(suffix)
	t.repeated = true
	return nil
}

// escape translates what follows a backslash, unless that is an operator.
func (t *translator) escape(b byte) error {
	perl := t.Syntax == Perl
	if set, ok := t.classEscape(b); ok {
		t.emitAtom(set.String())
		return nil
	}
	switch value, isByte := t.byteEscape(b); {
	case isByte:
		t.emitByte(value)
	case b >= '1' && b <= '9':
		number := t.base + int(b-'0')
		if number > t.groups || slices.ContainsFunc(t.open, func(g openGroup) bool { return g.number == number }) {
			return fmt.Errorf(`invalid back reference \%c`, b)
		}
		t.emitMarker(strconv.Itoa(number))
	case b == 'b' || b == 'B':
		t.emitAtom(`\` + string(b))
	case b == '`' && !perl || b == 'A' && perl:
		t.emitAtom(`\A`)
	case b == '\'' && !perl || (b == 'z' || b == 'Z') && perl:
		t.emitAtom(`\z`)
	case b == '<' && !perl:
		t.emitMarker(wordStart)
	case b == '>' && !perl:
		t.emitMarker(wordEnd)
	case b == 'K' && perl:
		t.emitMarker(keep)
	case b == 'Q' && perl:
		var quoted string
		quoted, t.rest, _ = strings.Cut(t.rest, `\E`)
		for _, b := range []byte(quoted) {
			t.emitByte(b)
		}
	case perl && Class("alnum").Has(b):
		return fmt.Errorf(`\%c is not supported`, b)
	default:
		t.emitByte(b)
	}
	return nil
}

// byteEscape reads an escape that stands for one byte, in the dialects that have them.
func (t *translator) byteEscape(b byte) (value byte, ok bool) {
	if !t.Sed && (t.Syntax != Perl || b == 'o') {
		return 0, false
	}
	if t.Syntax == Perl && b == 'e' {
		return '\x1b', true
	}
	value, t.rest, ok = ByteEscape(b, t.rest)
	return value, ok
}

// ByteEscape decodes one of sed's escapes for a byte, such as \t or \x41. It takes the letter behind
// the backslash and the text after that, and returns the text that is left.
func ByteEscape(letter byte, text string) (value byte, rest string, ok bool) {
	if i := strings.IndexByte("afnrtv", letter); i >= 0 {
		return "\a\f\n\r\t\v"[i], text, true
	}
	if letter == 'c' && text != "" {
		return Upper(text[0]) ^ 0x40, text[1:], true
	}
	if i := strings.IndexByte("xod", letter); i >= 0 {
		for n := min(len(text), []int{2, 3, 3}[i]); n > 0; n-- {
			if v, err := strconv.ParseUint(text[:n], []int{16, 8, 10}[i], 16); err == nil {
				return byte(v), text[n:], true
			}
		}
	}
	return 0, text, false
}

// Upper returns the capital of an ASCII letter, and any other byte as it is.
func Upper(b byte) byte {
	if 'a' <= b && b <= 'z' {
		return b - 'a' + 'A'
	}
	return b
}
