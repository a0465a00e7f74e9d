package pattern

import "strings"

// A wildcard is the plain text between the stars of a pattern that has no other operator. Most
// patterns are such, and package strings finds them many times faster than an automaton.
type wildcard []string

// parseWildcard returns nil if the pattern is no wildcard.
func parseWildcard(text string) (w wildcard) {
	start := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '?', '[', '(':
			return nil
		case '\\':
			i++
		case '*':
			w = append(w, Unquote(text[start:i]))
			start = i + 1
		}
	}
	return append(w, Unquote(text[start:]))
}

func (w wildcard) match(text string) bool { return w.prefix(text, false) == len(text) }

func (w wildcard) prefix(text string, shortest bool) int {
	if !strings.HasPrefix(text, w[0]) {
		return -1
	}
	end := len(w[0])
	for i := 1; i < len(w); i++ {
		index := strings.Index
		if i == len(w)-1 && !shortest {
			index = strings.LastIndex
		}
		at := index(text[end:], w[i])
		if at < 0 {
			return -1
		}
		end += at + len(w[i])
	}
	return end
}

func (w wildcard) suffix(text string, shortest bool) int {
	rest, ok := strings.CutSuffix(text, w[len(w)-1])
	if !ok {
		return -1
	}
	start := len(rest)
	for i := len(w) - 2; i >= 0 && start >= 0; i-- {
		index := strings.LastIndex
		if i == 0 && !shortest {
			index = strings.Index
		}
		start = index(text[:start], w[i])
	}
	return start
}
