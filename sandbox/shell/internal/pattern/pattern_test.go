package pattern

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type unbounded struct{}

func (unbounded) Step()    {}
func (unbounded) Grow(int) {}

// matches is the definition of a match, which tries every way to cut the text.
func matches(items []item, text []rune) bool {
	if len(items) == 0 {
		return len(text) == 0
	}
	for cut := range len(text) + 1 {
		if matchesItem(items[0], text[:cut]) && matches(items[1:], text[cut:]) {
			return true
		}
	}
	return false
}

func matchesItem(it item, text []rune) bool {
	switch {
	case it.op == 0:
		return len(text) == 1 && text[0] == it.char
	case it.op == '[':
		return len(text) == 1 && it.set.has(text[0], 0)
	case it.choices == nil:
		return true
	}
	once := func(text []rune) bool {
		return slices.ContainsFunc(it.choices, func(choice []item) bool { return matches(choice, text) })
	}
	for cut := 1; cut < len(text) && (it.op == '*' || it.op == '+'); cut++ {
		if once(text[:cut]) && matchesItem(it, text[cut:]) {
			return true
		}
	}
	if it.op == '!' {
		return !once(text)
	}
	return once(text) || len(text) == 0 && (it.op == '?' || it.op == '*')
}

// FuzzPattern compares each kind of search with the definition.
func FuzzPattern(f *testing.F) {
	for _, seed := range [][2]string{
		{"a*b*", "abab"}, {"*a", "baba"}, {"?é[!a-c]", "xéd"}, {"!(a*|b)c", "bbc"}, {"+(a|ab)?(b)", "aabb"},
		{"*(!(a))a", "bab"}, {`[[:alpha:]\]-]@(`, "]@("}, {"?\xc3", "é\xc3"},
	} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, wanted, text string) {
		if len(wanted) > 20 || len(text) > 6 {
			t.Skip()
		}
		var chars []rune
		offsets := []int{0}
		for at := 0; at < len(text); {
			char, size := decode(text[at:], 0)
			at += size
			chars, offsets = append(chars, char), append(offsets, at)
		}
		items := parse(wanted, Groups)
		var ends, starts []int
		first := [2]int{-1, -1}
		for from := range offsets {
			for to := from; to < len(offsets); to++ {
				if !matches(items, chars[from:to]) {
					continue
				}
				if from == 0 {
					ends = append(ends, offsets[to])
				}
				if to == len(chars) {
					starts = append(starts, offsets[from])
				}
				if (first[0] < 0 || first[0] == offsets[from]) && from < max(len(chars), 1) {
					first = [2]int{offsets[from], offsets[to]}
				}
			}
		}
		extremes := func(list []int) [2]int {
			if list == nil {
				return [2]int{-1, -1}
			}
			return [2]int{list[0], list[len(list)-1]}
		}
		p := Compile(wanted, Groups, unbounded{})
		require.Equal(t, matches(items, chars), p.Match(text))
		require.Equal(t, extremes(ends), [2]int{p.Prefix(text, true), p.Prefix(text, false)})
		require.Equal(t, extremes(starts), [2]int{p.Suffix(text, false), p.Suffix(text, true)})
		found := [2]int{-1, -1}
		for from, to := range p.All(text) {
			found = [2]int{from, to}
			break
		}
		require.Equal(t, first, found)
	})
}
