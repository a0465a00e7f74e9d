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
	atomic    = "atomic"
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
	charset
	tree    *syntax.Regexp
	longest bool
	word    bool                   // see Options.Word
	numbers map[int]int            // from the parser's group numbers, which count markers, to the user's
	widths  map[*syntax.Regexp]int // the most characters that each lookbehind spans
}

func newBacktracker(tree *syntax.Regexp, opts Options) (*backtracker, error) {
	b := &backtracker{
		charset: opts.characters(), tree: tree, longest: !opts.perl(), word: opts.Word,
		numbers: map[int]int{}, widths: map[*syntax.Regexp]int{},
	}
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
	case isOneChar(re):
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
		if s.word && s.wordAt(s.subject, end) {
			return false
		}
		if best == nil || end > best[1] {
			best = slices.Clone(s.spans)
			best[1] = end
		}
		return !s.longest || end == len(s.subject)
	}
	for ; from <= len(s.subject) && best == nil && s.err == nil; from = s.after(s.subject, from) {
		if s.word && s.wordBefore(s.subject, from) {
			continue
		}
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
		for _, r := range re.Rune {
			size := s.holds(i, r, re.Flags)
			if size == 0 {
				return false
			}
			i += size
		}
		return then(i)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		size := s.oneChar(re, i)
		return size > 0 && then(i+size)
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
	return s.assertionsAt(s.subject, i)&assertions[re.Op] != 0 && then(i)
}

// holds returns the length of the character at i if that is want, and otherwise 0.
func (s *search) holds(i int, want rune, flags syntax.Flags) int {
	r, size := s.at(s.subject, i)
	if r == want || flags&syntax.FoldCase != 0 && equalFold(r, want) {
		return size
	}
	return 0
}

func isOneChar(re *syntax.Regexp) bool {
	return re.Op == syntax.OpCharClass || re.Op == syntax.OpAnyChar || re.Op == syntax.OpAnyCharNotNL
}

// oneChar returns the length of the character at i if re matches that, and otherwise 0.
func (s *search) oneChar(re *syntax.Regexp, i int) int {
	r, size := s.at(s.subject, i)
	matches := r != '\n' || re.Op == syntax.OpAnyChar
	if re.Op == syntax.OpCharClass {
		n, found := slices.BinarySearch(re.Rune, r) // the runes are the bounds of ranges, in pairs
		matches = found || n%2 == 1
	}
	if !matches {
		return 0
	}
	return size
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
	if isOneChar(sub) && !lazy { // a loop, so that ".*" needs no stack
		return s.repeatChar(sub, least, most, i, then)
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
		before, after := s.wordBefore(s.subject, i), s.wordAt(s.subject, i)
		return before != after && after == (re.Name == wordStart) && then(i)
	case ahead, notAhead:
		return s.match(re.Sub[0], i, func(int) bool { return true }) == (re.Name == ahead) && then(i)
	case behind, notBehind:
		return s.endsAt(re, i) == (re.Name == behind) && then(i)
	case atomic:
		firstEnd := i
		return s.match(re.Sub[0], i, func(end int) bool {
			firstEnd = end
			return true
		}) && then(firstEnd)
	}
	number, _ := strconv.Atoi(re.Name)
	from, to := s.spans[2*number], s.spans[2*number+1]
	for from < to {
		s.steps--
		r, length := s.at(s.subject, from)
		size := s.holds(i, r, re.Flags)
		if size == 0 {
			return false
		}
		from, i = from+length, i+size
	}
	return from >= 0 && then(i)
}

// endsAt reports whether the operand of a lookbehind has a match that ends at i.
func (s *search) endsAt(re *syntax.Regexp, i int) bool {
	from := i
	for range s.widths[re] + 1 {
		if s.match(re.Sub[0], from, func(end int) bool { return end == i }) {
			return true
		}
		_, size := s.before(s.subject, from)
		if size == 0 {
			break
		}
		from -= size
	}
	return false
}

func (s *search) repeatChar(char *syntax.Regexp, least, most, i int, then func(int) bool) bool {
	n := 0
	for ; n != most; n++ {
		size := s.oneChar(char, i)
		if size == 0 {
			break
		}
		i += size
	}
	s.steps -= n
	for ; n >= least; n-- {
		if then(i) {
			return true
		}
		if n == 0 {
			break
		}
		_, size := s.before(s.subject, i)
		i -= size
	}
	return false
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
