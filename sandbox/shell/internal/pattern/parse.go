package pattern

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// An item is one character, set, star or group of a pattern.
type item struct {
	op      byte // 0 for a character, '[' for a set, or else the operator
	char    rune
	set     *set
	choices [][]item // of a group
}

func parse(text string, mode Mode) (items []item) {
	for text != "" {
		var next item
		next, text = parseItem(text, mode)
		items = append(items, next)
	}
	return items
}

func parseItem(text string, mode Mode) (_ item, rest string) {
	op := text[0]
	if mode&Groups != 0 && strings.IndexByte("?*+@!", op) >= 0 && strings.HasPrefix(text[1:], "(") {
		choices, rest, ok := splitGroup(text[2:], mode)
		if ok {
			group := item{op: op}
			for _, choice := range choices {
				group.choices = append(group.choices, parse(choice, mode))
			}
			return group, rest
		}
	}
	switch op {
	case '*':
		return item{op: op}, text[1:]
	case '?':
		return item{op: '[', set: anyCharacter}, text[1:]
	case '[':
		set, rest := parseSet(text[1:], mode)
		if set != nil {
			return item{op: op, set: set}, rest
		}
	}
	char, rest := parseChar(text, mode)
	return item{char: char}, rest
}

func parseChar(text string, mode Mode) (char rune, rest string) {
	if text[0] == '\\' && len(text) > 1 {
		text = text[1:]
	}
	char, size := decode(text, mode)
	return fold(char, mode), text[size:]
}

func fold(char rune, mode Mode) rune {
	if mode&FoldCase != 0 {
		return unicode.ToLower(char)
	}
	return char
}

// splitGroup returns the choices of a group, given what follows its "(".
func splitGroup(text string, mode Mode) (choices []string, rest string, ok bool) {
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			set, rest := parseSet(text[i+1:], mode)
			if set != nil {
				i = len(text) - len(rest) - 1
			}
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')':
			return append(choices, text[start:i]), text[i+1:], true
		case c == '|' && depth == 0:
			choices = append(choices, text[start:i])
			start = i + 1
		}
	}
	return nil, "", false
}

// startsWithDot reports whether a dot can be the first thing that a pattern asks for.
func startsWithDot(items []item) bool {
	if len(items) == 0 {
		return false
	}
	first := items[0]
	for _, choice := range first.choices {
		if startsWithDot(choice) {
			return true
		}
	}
	optional := first.choices != nil && (first.op == '?' || first.op == '*')
	return first.char == '.' || optional && startsWithDot(items[1:])
}

// A set is what stands between brackets.
type set struct {
	negated bool
	ranges  [][2]rune
	classes []func(rune) bool
}

var anyCharacter = &set{negated: true}

// parseSet reads what follows a "[", and returns nil if nothing closes it.
func parseSet(text string, mode Mode) (s *set, rest string) {
	if !strings.Contains(text, "]") {
		return nil, ""
	}
	s = &set{negated: text[0] == '!' || text[0] == '^'}
	if s.negated {
		text = text[1:]
	}
	for first := true; text != ""; first = false {
		if text[0] == ']' && !first {
			return s, text[1:]
		}
		name, rest, ok := cutNamed(text, ":")
		if ok {
			if class := classes[Unquote(name)]; class != nil {
				s.classes = append(s.classes, class)
			}
			text = rest
			continue
		}
		var low, high rune
		low, text = parseMember(text, mode)
		high = low
		if len(text) > 1 && text[0] == '-' && text[1] != ']' {
			high, text = parseMember(text[1:], mode)
		}
		s.ranges = append(s.ranges, [2]rune{low, high})
	}
	return nil, ""
}

// cutNamed takes [:name:], [.name.] or [=name=] from the start of text.
func cutNamed(text, mark string) (name, rest string, ok bool) {
	const longest = 16
	if !strings.HasPrefix(text, "["+mark) {
		return "", "", false
	}
	end := strings.Index(text[2:min(len(text), longest)], mark+"]")
	if end < 0 {
		return "", "", false
	}
	return text[2 : 2+end], text[4+end:], true
}

func parseMember(text string, mode Mode) (char rune, rest string) {
	for _, mark := range []string{".", "="} {
		name, rest, ok := cutNamed(text, mark)
		if ok && utf8.RuneCountInString(name) == 1 {
			char, _ = parseChar(name, mode)
			return char, rest
		}
	}
	return parseChar(text, mode)
}

func (s *set) has(char rune, mode Mode) bool {
	folded := fold(char, mode)
	for _, r := range s.ranges {
		if r[0] <= folded && folded <= r[1] {
			return !s.negated
		}
	}
	for _, class := range s.classes {
		if class(char) {
			return !s.negated
		}
	}
	return s.negated
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }
func isAlnum(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
func isGraph(r rune) bool { return unicode.IsGraphic(r) && !unicode.IsSpace(r) }

var classes = map[string]func(rune) bool{
	"alnum": isAlnum, "digit": isDigit, "graph": isGraph, "print": unicode.IsGraphic, "cntrl": unicode.IsControl,
	"lower": unicode.IsLower, "upper": unicode.IsUpper, "space": unicode.IsSpace,
	"alpha":  func(r rune) bool { return isAlnum(r) && !isDigit(r) },
	"ascii":  func(r rune) bool { return r < utf8.RuneSelf },
	"blank":  func(r rune) bool { return r == '\t' || unicode.Is(unicode.Zs, r) },
	"punct":  func(r rune) bool { return isGraph(r) && !isAlnum(r) },
	"word":   func(r rune) bool { return isAlnum(r) || r == '_' },
	"xdigit": func(r rune) bool { return isDigit(r) || 'a' <= r|0x20 && r|0x20 <= 'f' },
}
