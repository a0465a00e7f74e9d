package posixre

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// maxAutomatonBytes is how large the states may grow before they are all forgotten.
const maxAutomatonBytes = 16 << 20

// stateBytes is what a state takes besides its positions and transitions.
const stateBytes = 128

// An automaton finds matches at one table lookup for each byte. Its states are sets of positions in
// a program of package regexp, and are made when they are first reached.
type automaton struct {
	prog       *syntax.Prog
	class      [256]byte   // bytes that no instruction tells apart share one, which keeps states small
	anchored   bool        // a match starts at the first byte that is read
	opens      Set         // the bytes that a match may start at
	start      *state      // of a subject
	after      [256]*state // the start after each byte, if anchored
	states     map[string]*state
	size, peak int
	budget     *Budget
	seen       []uint64 // by position, the last call of follow that reached it
	follows    uint64
}

type state struct {
	positions []uint32
	previous  rune     // stands for the last byte, as far as ^, $ and \b can tell; -1 at the start
	matched   bool     // a match ended before the last byte
	accepts   bool     // if the subject ends here
	next      []*state // by class
}

func (re *Regexp) newAutomaton(expr string, anchored bool) (*automaton, error) {
	if err := re.opts.Budget.compile(re.cost); err != nil {
		return nil, err
	}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, explain(err)
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, explain(err)
	}
	a := &automaton{prog: prog, class: byteClasses(prog), anchored: anchored, budget: re.opts.Budget, seen: make([]uint64, len(prog.Inst))}
	a.reset()
	waiting, empty := a.reach(a.start.positions, ^syntax.EmptyOp(0))
	for b := range a.opens {
		if b > 0 && a.class[b] == a.class[b-1] {
			a.opens[b] = a.opens[b-1]
			continue
		}
		a.opens[b] = empty || slices.ContainsFunc(waiting, func(inst *syntax.Inst) bool { return inst.MatchRune(runeOf(byte(b))) })
	}
	return a, nil
}

// byteClasses numbers the runs of bytes that are all the same to a program.
func byteClasses(prog *syntax.Prog) (class [256]byte) {
	starts := make([]bool, runeOf(255)+1)
	mark := func(r rune) {
		if int(r) < len(starts) {
			starts[r] = true
		}
	}
	for _, inst := range prog.Inst {
		for i, r := range inst.Rune {
			if len(inst.Rune) > 1 { // the bounds of ranges, in pairs
				mark(r + rune(i%2))
				continue
			}
			for _, r := range [...]rune{r, r ^ 'a' ^ 'A'} {
				mark(r)
				mark(r + 1)
			}
		}
	}
	for i := 1; i < len(class); i++ {
		b := byte(i)
		class[i] = class[i-1]
		if starts[runeOf(b)] || b == utf8.RuneSelf || contextOf(b) != contextOf(b-1) {
			class[i]++
		}
	}
	return class
}

func (a *automaton) reset() {
	a.states, a.size, a.after = map[string]*state{}, 0, [256]*state{}
	a.start = a.state([]uint32{uint32(a.prog.Start)}, -1, false)
}

// match reports whether subject holds a match.
func (a *automaton) match(ctx context.Context, subject []byte) (bool, error) {
	s := a.start
	for _, b := range subject {
		next := s.next[a.class[b]]
		if next == nil {
			if err := ctx.Err(); err != nil {
				return false, err
			}
			next = a.advance(s, b)
		}
		s = next
		if s.matched {
			return true, nil
		}
	}
	return s.accepts, nil
}

// find returns the longest of the first matches at or after an offset; with word, of those that
// have no word character beside them. If there is none or steps run out, end is -1 and start is
// the first offset that has not been tried. The automaton must be anchored.
func (a *automaton) find(ctx context.Context, subject []byte, from int, word bool, steps *int) (start, end int, err error) {
	joins := func(b byte) bool { return word && syntax.IsWordChar(rune(b)) }
	for start, end = from, -1; start <= len(subject) && *steps > 0; start++ {
		for start < len(subject) && !a.opens[subject[start]] {
			start++
		}
		s := a.start
		if start > 0 {
			b := subject[start-1]
			if joins(b) {
				continue
			}
			if a.after[b] == nil {
				a.after[b] = a.state(a.start.positions, contextOf(b), false)
			}
			s = a.after[b]
		}
		i := start
		for ; i < len(subject) && len(s.positions) > 0; i++ {
			next := s.next[a.class[subject[i]]]
			if next == nil {
				if err := ctx.Err(); err != nil {
					return 0, -1, err
				}
				next = a.advance(s, subject[i])
			}
			s = next
			if s.matched && !joins(subject[i]) {
				end = i
			}
		}
		*steps -= i - start
		if s.accepts {
			end = len(subject)
		}
		if end >= 0 {
			break
		}
	}
	return start, end, nil
}

func contextOf(b byte) rune {
	switch {
	case syntax.IsWordChar(rune(b)):
		return 'a'
	case b == '\n':
		return '\n'
	}
	return ' '
}

// advance works out the state that b leads to.
func (a *automaton) advance(s *state, b byte) *state {
	waiting, found := a.follow(s, runeOf(b))
	var positions []uint32
	for _, inst := range waiting {
		if inst.MatchRune(runeOf(b)) {
			positions = append(positions, inst.Out)
		}
	}
	if !a.anchored {
		positions = append(positions, uint32(a.prog.Start))
	}
	slices.Sort(positions)
	if a.size > maxAutomatonBytes {
		a.reset()
	}
	next := a.state(slices.Compact(positions), contextOf(b), found)
	s.next[a.class[b]] = next
	return next
}

func (a *automaton) state(positions []uint32, previous rune, matched bool) *state {
	key := []byte{byte(previous), 0}
	if matched {
		key[1] = 1
	}
	for _, position := range positions {
		key = binary.LittleEndian.AppendUint32(key, position)
	}
	s := a.states[string(key)]
	if s == nil {
		s = &state{positions: positions, previous: previous, matched: matched, next: make([]*state, int(a.class[255])+1)}
		_, s.accepts = a.follow(s, -1)
		a.states[string(key)], a.size = s, a.size+stateBytes+8*len(s.next)+2*len(key)
		if a.size > a.peak {
			a.budget.grow(a.size - a.peak)
			a.peak = a.size
		}
	}
	return s
}

// follow takes the steps that use no input, from s when r comes next. It returns the instructions
// that wait for a byte, and whether a match ends here.
func (a *automaton) follow(s *state, r rune) (waiting []*syntax.Inst, found bool) {
	return a.reach(s.positions, syntax.EmptyOpContext(s.previous, r))
}

// reach is follow from some positions, where the given assertions hold.
func (a *automaton) reach(positions []uint32, holds syntax.EmptyOp) (waiting []*syntax.Inst, found bool) {
	a.follows++
	for todo := slices.Clone(positions); len(todo) > 0; {
		position := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if a.seen[position] == a.follows {
			continue
		}
		a.seen[position] = a.follows
		switch inst := &a.prog.Inst[position]; inst.Op {
		case syntax.InstMatch:
			found = true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if syntax.EmptyOp(inst.Arg)&^holds == 0 {
				todo = append(todo, inst.Out)
			}
		default:
			waiting = append(waiting, inst)
		}
	}
	return waiting, found
}
