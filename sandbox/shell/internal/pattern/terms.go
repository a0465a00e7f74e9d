package pattern

import (
	"cmp"
	"slices"
	"unicode/utf8"
)

// A term is a pattern, or what is left to match of one after some text: its derivative. Equal terms
// are one value, so each is a state of an automaton.
type term struct {
	shape
	id      int
	accepts bool                  // the empty text
	ascii   *[utf8.RuneSelf]*term // the next states, as far as they are known
}

type shape struct {
	kind        kind
	char        rune
	set         *set
	left, right *term
}

type kind uint8

const (
	isNothing kind = iota // matches no text
	isEmpty               // matches the empty text
	isChar
	isSet
	isConcat
	isEither // left is no isEither, and has a lower id than all in right
	isRepeat
	isNot
)

// terms makes those of one pattern.
type terms struct {
	host                     Host
	mode                     Mode
	known                    map[shape]*term
	derived                  map[transition]*term
	nothing, empty, anything *term
	steps                    int
}

type transition struct {
	from *term
	char rune
}

func newTerms(host Host, mode Mode) terms {
	ts := terms{host: host, mode: mode, known: map[shape]*term{}, derived: map[transition]*term{}}
	ts.nothing = ts.make(shape{kind: isNothing}, false)
	ts.empty = ts.make(shape{kind: isEmpty}, true)
	ts.anything = ts.repeat(ts.make(shape{kind: isSet, set: anyCharacter}, false))
	return ts
}

func (ts *terms) make(s shape, accepts bool) *term {
	t := ts.known[s]
	if t == nil {
		t = &term{shape: s, id: len(ts.known), accepts: accepts}
		ts.known[s] = t
		ts.host.Grow(len(ts.known))
	}
	return t
}

func (ts *terms) concat(left, right *term) *term {
	switch {
	case left == ts.nothing || right == ts.empty:
		return left
	case right == ts.nothing || left == ts.empty:
		return right
	case left == ts.anything && right.kind == isConcat && right.left == left:
		return right
	}
	return ts.make(shape{kind: isConcat, left: left, right: right}, left.accepts && right.accepts)
}

func (ts *terms) repeat(inner *term) *term { return ts.make(shape{kind: isRepeat, left: inner}, true) }

func (ts *terms) not(inner *term) *term {
	if inner == ts.anything {
		return ts.nothing
	}
	return ts.make(shape{kind: isNot, left: inner}, !inner.accepts)
}

// either sorts its choices and drops those that repeat, which keeps the number of states finite.
func (ts *terms) either(choices ...*term) *term {
	var flat []*term
	for _, choice := range choices {
		for ; choice.kind == isEither; choice = choice.right {
			flat = append(flat, choice.left)
		}
		if choice != ts.nothing {
			flat = append(flat, choice)
		}
	}
	if len(flat) == 0 {
		return ts.nothing
	}
	slices.SortFunc(flat, func(a, b *term) int { return cmp.Compare(b.id, a.id) })
	flat = slices.Compact(flat)
	all := flat[0]
	for _, choice := range flat[1:] {
		all = ts.make(shape{kind: isEither, left: choice, right: all}, choice.accepts || all.accepts)
	}
	return all
}

// sequence returns the term for items, or for the same read backward.
func (ts *terms) sequence(items []item, backward bool) *term {
	all := ts.empty
	for i := range items {
		if !backward {
			i = len(items) - 1 - i
		}
		all = ts.concat(ts.item(items[i], backward), all)
	}
	return all
}

func (ts *terms) item(it item, backward bool) *term {
	switch {
	case it.op == 0:
		return ts.make(shape{kind: isChar, char: it.char}, false)
	case it.op == '[':
		return ts.make(shape{kind: isSet, set: it.set}, false)
	case it.choices == nil:
		return ts.anything
	}
	var choices []*term
	for _, choice := range it.choices {
		choices = append(choices, ts.sequence(choice, backward))
	}
	one := ts.either(choices...)
	switch it.op {
	case '?':
		return ts.either(one, ts.empty)
	case '*':
		return ts.repeat(one)
	case '+':
		return ts.concat(one, ts.repeat(one))
	case '!':
		return ts.not(one)
	}
	return one
}

// next is derive for a state that a text has led to.
func (ts *terms) next(t *term, char rune) *term {
	const stepInterval = 1024
	ts.steps++
	if ts.steps%stepInterval == 0 {
		ts.host.Step()
	}
	if char >= utf8.RuneSelf || ts.steps < stepInterval { // a table pays only for long work
		return ts.derive(t, char)
	}
	if t.ascii == nil {
		t.ascii = new([utf8.RuneSelf]*term)
	}
	if t.ascii[char] == nil {
		t.ascii[char] = ts.derive(t, char)
	}
	return t.ascii[char]
}

// derive returns what is left to match of t after a character.
func (ts *terms) derive(t *term, char rune) *term {
	const maxDerived = 1 << 16
	rest := ts.derived[transition{t, char}]
	if rest == nil {
		ts.host.Step()
		rest = ts.derivative(t, char)
		if len(ts.derived) == maxDerived {
			clear(ts.derived)
		}
		ts.derived[transition{t, char}] = rest
	}
	return rest
}

func (ts *terms) derivative(t *term, char rune) *term {
	switch {
	case t.kind == isChar && (t.char == fold(char, ts.mode) || t.char == '.' && char == leadingDot),
		t.kind == isSet && char != leadingDot && t.set.has(char, ts.mode):
		return ts.empty
	case t.kind == isRepeat:
		return ts.concat(ts.derive(t.left, char), t)
	case t.kind == isNot && char != leadingDot:
		return ts.not(ts.derive(t.left, char))
	case t.kind == isEither:
		var choices []*term
		for ; t.kind == isEither; t = t.right {
			choices = append(choices, ts.derive(t.left, char))
		}
		return ts.either(append(choices, ts.derive(t, char))...)
	case t.kind == isConcat:
		var choices []*term
		for ; t.kind == isConcat; t = t.right {
			choices = append(choices, ts.concat(ts.derive(t.left, char), t.right))
			if !t.left.accepts {
				return ts.either(choices...)
			}
		}
		return ts.either(append(choices, ts.derive(t, char))...)
	}
	return ts.nothing
}
