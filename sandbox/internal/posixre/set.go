package posixre

import (
	"errors"
	"fmt"
	"strings"
)

// Set is a set of bytes.
type Set [256]bool

// nothing is a class with no member.
const nothing = `[^\x00-\x{10ffff}]`

var classes = func() map[string]*Set {
	sets := map[string]*Set{}
	for name, bounds := range map[string]string{
		"alnum": "09AZaz", "alpha": "AZaz", "blank": "\t\t  ", "cntrl": "\x00\x1f\x7f\x7f",
		"digit": "09", "graph": "!~", "lower": "az", "print": " ~", "punct": "!/:@[`{~",
		"space": "\t\r  ", "upper": "AZ", "xdigit": "09AFaf",
	} {
		sets[name] = new(Set)
		for ; bounds != ""; bounds = bounds[2:] {
			sets[name].addRange(bounds[0], bounds[1])
		}
	}
	return sets
}()

var wordBytes = func() *Set {
	set := *classes["alnum"]
	set['_'] = true
	return &set
}()

// Class returns a named class, such as "alpha", or nil. The caller must not change it.
func Class(name string) *Set { return classes[name] }

// Has reports whether b is in the set.
func (s *Set) Has(b byte) bool { return s[b] }

func (s *Set) addRange(from, to byte) {
	for b := int(from); b <= int(to); b++ {
		s[b] = true
	}
}

func (s *Set) add(other *Set) {
	for b, in := range other {
		s[b] = s[b] || in
	}
}

// String is the set in the syntax of package regexp.
func (s *Set) String() string { return s.class("[") }

func (s *Set) class(opening string) string {
	out := []byte(opening)
	for from := 0; from < len(s); from++ {
		if s[from] {
			to := from
			for to%128 != 127 && s[to+1] { // the runes of the two halves are not adjacent
				to++
			}
			out = fmt.Appendf(out, `\x{%x}-\x{%x}`, runeOf(byte(from)), runeOf(byte(to)))
			from = to
		}
	}
	return string(out) + "]"
}

// classEscape returns the set that \w, \S and the like stand for.
func (t *translator) classEscape(letter byte) (*Set, bool) {
	var set Set
	switch kind := Upper(letter); {
	case kind == 'W':
		set = *wordBytes
	case kind == 'S':
		set = *classes["space"]
	case kind == 'D' && t.Syntax == Perl:
		set = *classes["digit"]
	case kind == 'H' && t.Syntax == Perl:
		set = *classes["blank"]
	default:
		return nil, false
	}
	if letter == Upper(letter) {
		for b := range set {
			set[b] = !set[b]
		}
	}
	return &set, true
}

var errUnmatchedBracket = errors.New("unmatched [, [^, [:, [., or [=")

// bracket translates a bracket expression, whose "[" has been read.
func (t *translator) bracket() error {
	var set Set
	opening := "["
	if t.take("^") {
		opening = "[^"
		set['\n'] = t.Multiline
	}
	if inner, _, _ := strings.Cut(t.rest, "]"); classes[strings.Trim(inner, ":")] != nil && inner[0] == ':' {
		return fmt.Errorf("character class syntax is [[%s]], not [%[1]s]", inner)
	}
	for first := true; first || !t.take("]"); first = false {
		from, class, err := t.member()
		if err != nil {
			return err
		}
		if class != nil {
			set.add(class)
			continue
		}
		to := from
		if !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			to, class, err = t.member()
			if err != nil {
				return err
			}
			if class != nil || to < from {
				return errors.New("invalid range end")
			}
		}
		set.addRange(from, to)
	}
	t.emitAtom(set.class(opening))
	return nil
}

// member reads one byte or one class inside brackets.
func (t *translator) member() (byte, *Set, error) {
	if len(t.rest) < 2 {
		return 0, nil, errUnmatchedBracket
	}
	b := t.next()
	switch kind := t.rest[0]; {
	case b == '[' && strings.IndexByte(":.=", kind) >= 0:
		name, rest, closed := strings.Cut(t.rest[1:], string(kind)+"]")
		t.rest = rest
		switch {
		case !closed:
			return 0, nil, errUnmatchedBracket
		case kind == ':' && classes[name] != nil:
			return 0, classes[name], nil
		case kind != ':' && len(name) == 1:
			return name[0], nil, nil
		}
		return 0, nil, fmt.Errorf("invalid character class %q", name)
	case b == '\\' && t.Syntax == Perl:
		t.next()
		if class, ok := t.classEscape(kind); ok {
			return 0, class, nil
		}
		if value, ok := t.byteEscape(kind); ok {
			return value, nil, nil
		}
		if classes["alnum"][kind] {
			return 0, nil, fmt.Errorf(`\%c is not supported`, kind)
		}
		return kind, nil, nil
	case b == '\\' && t.Sed:
		if value, rest, ok := ByteEscape(kind, t.rest[1:]); ok {
			b, t.rest = value, rest
		} else if strings.HasPrefix(t.rest, `\`) {
			t.next() // so that the second backslash starts no escape
		}
	}
	return b, nil, nil
}
