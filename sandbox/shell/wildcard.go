package shell

import "strings"

// A wildcard is the plain text between the stars of a pattern that has no other operator. Most
// patterns are such, and package strings finds them many times faster than package regexp.
type wildcard []string

// parseWildcard returns nil if the pattern is no wildcard.
func parseWildcard(pat string) (w wildcard) {
	start := 0
	for i := 0; i < len(pat); i++ {
		switch pat[i] {
		case '?', '[', '(':
			return nil
		case '\\':
			i++
			if i == len(pat) {
				return nil
			}
		case '*':
			w, start = append(w, unquotePattern(pat[start:i])), i+1
		}
	}
	return append(w, unquotePattern(pat[start:]))
}

func (w wildcard) find(text string, mode matchMode) (from, to int, ok bool) {
	last := len(w) - 1
	if mode&whole == atEnd && (mode&shortest != 0 || last == 0) {
		return w.findBackward(text)
	}
	if mode&atStart == 0 {
		from = strings.Index(text, w[0])
	}
	if from < 0 || !strings.HasPrefix(text[from:], w[0]) {
		return 0, 0, false
	}
	to = from + len(w[0])
	for i := 1; i <= last; i++ {
		index := strings.Index
		if i == last && mode&shortest == 0 {
			index = strings.LastIndex
		}
		at := index(text[to:], w[i])
		if at < 0 {
			return 0, 0, false
		}
		to += at + len(w[i])
	}
	if mode&atEnd != 0 && to != len(text) {
		return 0, 0, false
	}
	return from, to, true
}

// findBackward finds the shortest match at the end of text.
func (w wildcard) findBackward(text string) (from, to int, ok bool) {
	rest, ok := strings.CutSuffix(text, w[len(w)-1])
	from = len(rest)
	for i := len(w) - 2; i >= 0 && from >= 0; i-- {
		from = strings.LastIndex(text[:from], w[i])
	}
	if !ok || from < 0 {
		return 0, 0, false
	}
	return from, len(text), true
}
