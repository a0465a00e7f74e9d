package posixre

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
)

// translator rewrites patterns in the syntax of package regexp.
type translator struct {
	Options
	charset
	names []string // of the groups in all patterns so far
	fancy bool     // the result has markers, which only the backtracker understands

	rest     string // of the current pattern
	base     int    // groups before the current pattern
	dotAll   bool   // "." matches a newline
	spaced   bool   // white space and comments do not count
	out      []byte
	atom     int  // where in out the thing that a repeat would apply to starts; -1 if there is none
	repeated bool // that thing ends in a repeat
	open     []openGroup
}

type openGroup struct {
	start, number  int
	dotAll, spaced bool // as they were outside
}

// maxTranslatedBytes limits a translation, in which one class can take kilobytes.
const maxTranslatedBytes = 64 << 20

// nothing is a class with no member.
const nothing = `[^\x00-\x{10ffff}]`

var (
	errTooLarge  = fmt.Errorf("translated patterns exceed the limit of %d MiB", maxTranslatedBytes>>20)
	errNeedsPerl = errors.New("lookaround, atomic groups and back references need the option -P")
)

func newTranslator(opts Options) *translator {
	return &translator{Options: opts, charset: opts.characters()}
}

// flags goes in front of the translation.
func (t *translator) flags() string {
	flags := ""
	if t.Multiline {
		flags = "(?m)"
	} else if !t.perl() {
		flags = "(?s)"
	}
	if t.IgnoreCase {
		flags += "(?i)"
	}
	return flags
}

func (t *translator) alternatives(patterns []string) (string, error) {
	if len(patterns) == 0 {
		return nothing, nil
	}
	if !t.perl() { // in sorted order, package regexp merges common prefixes
		patterns = slices.Sorted(slices.Values(patterns))
	}
	for i, pattern := range patterns {
		if i > 0 {
			t.emit("|")
		}
		if err := t.pattern(pattern); err != nil {
			return "", err
		}
	}
	return string(t.out), nil
}

func (t *translator) pattern(pattern string) error {
	if t.Sed || t.Syntax == Awk {
		pattern = t.withHighBytes(pattern)
	}
	if t.perl() { // so that its flags end with it
		t.emit("(?:")
		defer t.emit(")")
	}
	t.rest, t.base, t.atom = pattern, len(t.names), -1
	t.dotAll, t.spaced = !t.Multiline && !t.perl(), false
	for atStart := true; t.rest != ""; {
		var err error
		switch t.Syntax {
		case Fixed:
			t.emitChar(t.next())
		case glob:
			err = t.globStep()
		default:
			atStart, err = t.step(atStart)
		}
		if err != nil {
			return err
		}
		if len(t.out) > maxTranslatedBytes {
			return errTooLarge
		}
	}
	if len(t.open) > 0 {
		return errors.New(`unmatched ( or \(`)
	}
	return nil
}

func (t *translator) emit(text string) { t.out = append(t.out, text...) }

func (t *translator) emitAtom(text string) {
	t.atom, t.repeated = len(t.out), false
	t.emit(text)
}

func (t *translator) emitChar(char rune) { t.emitAtom(runeText(char)) }

func (t *translator) emitMarker(name string) {
	t.fancy = true
	t.emitAtom(marker(name) + ")")
}

func (t *translator) take(prefix string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

// next reads one character.
func (t *translator) next() rune {
	char, size := t.at([]byte(t.rest[:min(len(t.rest), utf8.UTFMax)]), 0)
	t.rest = t.rest[size:]
	return char
}

// escapedOperators are the operators that each dialect writes behind a backslash.
var escapedOperators = [glob]string{Basic: "(){|+?", Emacs: "(){|"}

// step translates one token, and reports whether a branch starts after it.
func (t *translator) step(atStart bool) (bool, error) {
	b := t.next()
	escaped := b == '\\'
	if escaped {
		if t.rest == "" {
			return false, errors.New("trailing backslash")
		}
		b = t.next()
	}
	basic := t.Syntax == Basic || t.Syntax == Emacs
	switch operator := escaped == (strings.ContainsRune(escapedOperators[t.Syntax], b)); {
	case !operator && escaped:
		return false, t.escape(b)
	case !operator:
		t.emitChar(b)
	case t.spaced && unicode.IsSpace(b):
	case t.spaced && b == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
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
		t.emitAtom(t.anyChar())
	case b == '^' && (atStart || !basic):
		t.emitAtom("^")
		if t.Syntax != Extended && t.Syntax != Rust || t.Sed { // only grep -E and ripgrep let it be repeated
			t.atom = -1
		}
	case b == '$' && (!basic || t.rest == "" || strings.HasPrefix(t.rest, `\)`) || strings.HasPrefix(t.rest, `\|`)):
		t.emitAtom("$")
	default:
		t.emitChar(b)
	}
	return false, nil
}

var (
	perlFlags  = lazy.Regexp(`^\?([imsUx]*)(?:-([imsUx]+))?[:)]`)
	perlName   = lazy.Regexp(`^\?P?<(\w+)>`)
	perlGroups = map[string]string{"?>": atomic, "?=": ahead, "?!": notAhead, "?<=": behind, "?<!": notBehind}
	interval   = lazy.Regexp(`^(\d*)(,?)(\d*)(\\?\})`)
)

func (t *translator) openGroup() error {
	group := openGroup{start: len(t.out), dotAll: t.dotAll, spaced: t.spaced}
	t.atom = -1
	name := ""
	if t.perl() && strings.HasPrefix(t.rest, "?") {
		m := perlName().FindStringSubmatch(t.rest)
		if m == nil {
			return t.openPerlGroup(group)
		}
		t.take(m[0])
		name = m[1]
	}
	t.names = append(t.names, name)
	group.number = len(t.names)
	t.open = append(t.open, group)
	t.emit("(")
	return nil
}

// openPerlGroup translates a "(?" that captures nothing.
func (t *translator) openPerlGroup(group openGroup) error {
	if m := perlFlags().FindStringSubmatch(t.rest); m != nil {
		t.take(m[0])
		t.spaced = (t.spaced || strings.Contains(m[1], "x")) && !strings.Contains(m[2], "x")
		if flags := strings.NewReplacer("-x)", ")", "-x:", ":", "x", "").Replace(m[0]); flags != "?)" {
			t.emit("(" + flags)
		}
		t.dotAll = (t.dotAll || strings.Contains(m[1], "s")) && !strings.Contains(m[2], "s")
		if strings.HasSuffix(m[0], ":") {
			t.open = append(t.open, group)
		}
		return nil
	}
	for prefix, name := range perlGroups {
		if !t.take(prefix) {
			continue
		}
		if t.Syntax == Rust {
			return errNeedsPerl
		}
		t.fancy = true
		t.open = append(t.open, group)
		t.emit(marker(name))
		return nil
	}
	return fmt.Errorf("the group %q is not supported", "("+t.rest[:min(2, len(t.rest))])
}

func (t *translator) closeGroup(basic bool) error {
	last := len(t.open) - 1
	switch {
	case last >= 0:
		group := t.open[last]
		t.open = t.open[:last]
		t.atom, t.repeated, t.dotAll, t.spaced = group.start, false, group.dotAll, group.spaced
		t.emit(")")
	case basic || t.Sed || t.perl():
		return errors.New(`unmatched ) or \)`)
	default:
		t.emitChar(')')
	}
	return nil
}

// maxStackedRepeats keeps "a****..." from taking quadratic time to translate.
const maxStackedRepeats = 100

func (t *translator) repeat(b rune, basic bool) error {
	suffix := string(b)
	if b == '{' && (t.atom >= 0 || !basic) {
		m := interval().FindStringSubmatch(t.rest)
		if m == nil || m[1]+m[2] == "" || (m[4] != "}") != basic {
			if basic || t.Sed || t.Syntax == Rust {
				return errors.New(`invalid content of \{\}`)
			}
			t.emitChar(b)
			return nil
		}
		t.take(m[0])
		least, _ := strconv.Atoi(m[1])
		suffix += strconv.Itoa(least) + m[2]
		if m[3] != "" {
			most, _ := strconv.Atoi(m[3])
			if most < least {
				return errors.New(`invalid content of \{\}`)
			}
			suffix += strconv.Itoa(most)
		}
		suffix += "}"
	}
	switch {
	case t.atom < 0 && (basic || t.Syntax == Awk):
		t.emitChar(b)
		return nil
	case t.atom < 0 && (t.Sed || t.perl()):
		return fmt.Errorf("nothing before %s to repeat", suffix)
	case t.atom < 0:
		return nil
	case t.Syntax == Perl && t.repeated:
		return errors.New("stacked repeats are not supported")
	case t.Syntax == Perl && t.take("+"):
		t.out = slices.Insert(t.out, t.atom, []byte(marker(atomic))...)
		t.fancy = true
		suffix += ")"
	case t.perl() && !t.repeated && t.take("?"):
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
