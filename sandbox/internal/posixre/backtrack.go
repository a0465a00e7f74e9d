package posixre

import (
	"context"
	"errors"
	"regexp/syntax"
	"slices"
	"strconv"
	"unicode"
)

// What package regexp cannot match is translated to a marker: a group with one of these names, or
// with a number for a back reference. The parser of package regexp/syntax then serves both engines.
const (
	ahead     = "ahead"
	notAhead  = "notahead"
	behind    = "behind"
	notBehind = "notbehind"
	wordStart = "wordstart"
	wordEnd   = "wordend"
	keep      = "keep"
)

func marker(name string) string { return "(?P<" + name + ">" }

// The backtracker's budget for one subject.
const (
	baseSteps    = 20_000_000
	stepsPerByte = 50
	maxDepth     = 20_000
)

// errTooComplex ends a search that used up its budget.
var errTooComplex = errors.New("the regular expression needs too much backtracking on this input")

type backtracker struct {
	tree    *syntax.Regexp
	longest bool
	numbers map[int]int            // from the parser's group numbers, which count markers, to the user's
	widths  map[*syntax.Regexp]int // the most bytes that each lookbehind spans
}

func newBacktracker(tree *syntax.Regexp, opts Options) (*backtracker, error) {
	b := &backtracker{tree: tree, longest: opts.Syntax != Perl, numbers: map[int]int{}, widths: map[*syntax.Regexp]int{}}
	return b, b.index(tree)
}

func (b *backtracker) index(re *syntax.Regexp) error {
	if re.Op == syntax.OpCapture && re.Name == "" {
		b.numbers[re.Cap] = len(b.numbers) + 1
	}
	if re.Name == behind || re.Name == notBehind {
		b.widths[re] = width(re)
		if b.widths[re] > maxLookbehind {
			return errors.New("a lookbehind of unlimited length is not supported")
		}
	}
	for _, sub := range re.Sub {
		if err := b.index(sub); err != nil {
			return err
		}
	}
	return nil
}

const maxLookbehind = 1 << 12

// width is no less than the length of any match of re, or is above maxLookbehind.
func width(re *syntax.Regexp) int {
	total := 0
	for _, sub := range re.Sub {
		total += width(sub)
	}
	switch {
	case re.Op == syntax.OpLiteral:
		total = len(re.Rune)
	case isOneByte(re):
		total = 1
	case re.Op == syntax.OpStar, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Max < 0,
		re.Name != "" && unicode.IsDigit(rune(re.Name[0])):
		total = maxLookbehind + 1
	case re.Op == syntax.OpRepeat:
		total *= re.Max
	}
	return min(total, maxLookbehind+1)
}

// search is the state of matching against one subject.
type search struct {
	*backtracker
	ctx          context.Context
	subject      []byte
	spans        []int
	steps, depth int
	err          error
}

func (b *backtracker) start(ctx context.Context, subject []byte, groups int) *search {
	return &search{backtracker: b, ctx: ctx, subject: subject, spans: make([]int, 2+2*groups),
		steps: baseSteps + stepsPerByte*min(len(subject), 1<<25)}
}

func (s *search) find(from int) (best []int, err error) {
	accept := func(end int) bool {
		if best == nil || end > best[1] {
			best = slices.Clone(s.spans)
			best[1] = end
		}
		return !s.longest || end == len(s.subject)
	}
	for ; from <= len(s.subject) && best == nil && s.err == nil; from++ {
		for i := range s.spans {
			s.spans[i] = -1
		}
		s.spans[0] = from
		s.match(s.tree, from, accept)
	}
	return best, s.err
}

// match tries each way in which re matches at i, best first, until then accepts its end. It also
// returns true, to unwind, once the search has failed.
func (s *search) match(re *syntax.Regexp, i int, then func(end int) bool) bool {
	s.steps--
	if s.steps < 0 || s.depth > maxDepth {
		s.err = errTooComplex
	} else if s.steps%1024 == 0 && s.err == nil {
		s.err = s.ctx.Err()
	}
	s.depth++
	done := s.err != nil || s.node(re, i, then)
	s.depth--
	return done
}

var assertions = map[syntax.Op]syntax.EmptyOp{
	syntax.OpBeginLine: syntax.EmptyBeginLine, syntax.OpEndLine: syntax.EmptyEndLine,
	syntax.OpBeginText: syntax.EmptyBeginText, syntax.OpEndText: syntax.EmptyEndText,
	syntax.OpWordBoundary: syntax.EmptyWordBoundary, syntax.OpNoWordBoundary: syntax.EmptyNoWordBoundary,
}

func (s *search) node(re *syntax.Regexp, i int, then func(int) bool) bool {
	switch re.Op {
	case syntax.OpNoMatch:
		return false
	case syntax.OpEmptyMatch:
		return then(i)
	case syntax.OpLiteral:
		for n, r := range re.Rune {
			if !s.holds(i+n, byte(r), re.Flags) {
				return false
			}
		}
		return then(i + len(re.Rune))
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return s.oneByte(re, i) && then(i+1)
	case syntax.OpConcat:
		return s.sequence(re.Sub, i, then)
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return s.match(sub, i, then) })
	case syntax.OpStar:
		return s.repeat(re, 0, -1, i, then)
	case syntax.OpPlus:
		return s.repeat(re, 1, -1, i, then)
	case syntax.OpQuest:
		return s.repeat(re, 0, 1, i, then)
	case syntax.OpRepeat:
		return s.repeat(re, re.Min, re.Max, i, then)
	case syntax.OpCapture:
		return s.group(re, i, then)
	}
	return syntax.EmptyOpContext(s.at(i-1), s.at(i))&assertions[re.Op] != 0 && then(i)
}

func (s *search) at(i int) rune { return runeAt(s.subject, i) }

func (s *search) holds(i int, b byte, flags syntax.Flags) bool {
	return i < len(s.subject) && (s.subject[i] == b || flags&syntax.FoldCase != 0 && Upper(s.subject[i]) == Upper(b))
}

func isOneByte(re *syntax.Regexp) bool {
	return re.Op == syntax.OpCharClass || re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL
}

func (s *search) oneByte(re *syntax.Regexp, i int) bool {
	r := s.at(i)
	if re.Op != syntax.OpCharClass {
		return r >= 0 && (r != '\n' || re.Op == syntax.OpAnyChar)
	}
	n, found := slices.BinarySearch(re.Rune, r) // the runes are the bounds of ranges, in pairs
	return found || n%2 == 1
}

func (s *search) sequence(subs []*syntax.Regexp, i int, then func(int) bool) bool {
	if len(subs) == 0 {
		return then(i)
	}
	return s.match(subs[0], i, func(end int) bool { return s.sequence(subs[1:], end, then) })
}

// repeat matches re's operand from least to most times; a negative most is no limit.
func (s *search) repeat(re *syntax.Regexp, least, most, i int, then func(int) bool) bool {
	sub, lazy := re.Sub[0], re.Flags&syntax.NonGreedy != 0
	if isOneByte(sub) && !lazy { // a loop, so that ".*" needs no stack
		n := 0
		for n != most && s.oneByte(sub, i+n) {
			n++
		}
		for s.steps -= n; n >= least; n-- {
			if then(i + n) {
				return true
			}
		}
		return false
	}
	more := func() bool {
		return most != 0 && s.match(sub, i, func(end int) bool {
			if end == i && least <= 0 {
				return then(end)
			}
			return s.repeat(re, least-1, most-1, end, then)
		})
	}
	if lazy {
		return least <= 0 && then(i) || more()
	}
	return more() || least <= 0 && then(i)
}

func (s *search) group(re *syntax.Regexp, i int, then func(int) bool) bool {
	switch re.Name {
	case "":
		span := s.spans[2*s.numbers[re.Cap]:]
		return s.match(re.Sub[0], i, func(end int) bool { return withSpan(span, i, end, then) })
	case keep:
		return withSpan(s.spans, i, i, then)
	case wordStart, wordEnd:
		before, after := syntax.IsWordChar(s.at(i-1)), syntax.IsWordChar(s.at(i))
		return before != after && after == (re.Name == wordStart) && then(i)
	case ahead, notAhead:
		return s.match(re.Sub[0], i, func(int) bool { return true }) == (re.Name == ahead) && then(i)
	case behind, notBehind:
		found := false
		for from := i; from >= max(0, i-s.widths[re]) && !found; from-- {
			found = s.match(re.Sub[0], from, func(end int) bool { return end == i })
		}
		return found == (re.Name == behind) && then(i)
	}
	number, _ := strconv.Atoi(re.Name)
	from, to := s.spans[2*number], s.spans[2*number+1]
	for n := range to - from {
		s.steps--
		if !s.holds(i+n, s.subject[from+n], re.Flags) {
			return false
		}
	}
	return from >= 0 && then(i+to-from)
}

// withSpan goes on with a span set, and puts the old one back if that fails.
func withSpan(span []int, from, to int, then func(int) bool) bool {
	oldFrom, oldTo := span[0], span[1]
	span[0], span[1] = from, to
	if then(to) {
		return true
	}
	span[0], span[1] = oldFrom, oldTo
	return false
}
