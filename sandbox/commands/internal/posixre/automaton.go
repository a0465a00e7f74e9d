package posixre

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
)

// maxAutomatonBytes is how large the states may grow before they are all forgotten.
const maxAutomatonBytes = 4 << 20

// An automaton says whether a subject holds a match, at one table lookup for each byte. Its states
// are sets of positions in a program of package regexp, and are made when they are first reached.
type automaton struct {
	prog   *syntax.Prog
	start  *state
	states map[string]*state
	size   int
	seen   []bool // by position, during follow
}

type state struct {
	next      [256]*state
	positions []uint32
	previous  rune // stands for the last byte, as far as ^, $ and \b can tell; -1 at the start
	accepts   bool // if the subject ends here
}

// matched is the state after a match has ended.
var matched = new(state)

func newAutomaton(expr string) (*automaton, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	a := &automaton{prog: prog, seen: make([]bool, len(prog.Inst))}
	a.reset()
	return a, nil
}

func (a *automaton) reset() {
	a.states, a.size = map[string]*state{}, 0
	a.start = a.state(nil, -1)
}

func (a *automaton) match(ctx context.Context, subject []byte) (bool, error) {
	s := a.start
	for _, b := range subject {
		next := s.next[b]
		if next == nil {
			if err := ctx.Err(); err != nil {
				return false, err
			}
			next = a.advance(s, runeOf(b))
			s.next[b] = next
		}
		if s = next; s == matched {
			return true, nil
		}
	}
	return s.accepts, nil
}

// advance works out the state that r leads to.
func (a *automaton) advance(s *state, r rune) *state {
	waiting, found := a.follow(s, r)
	if found {
		return matched
	}
	var positions []uint32
	for _, inst := range waiting {
		if inst.MatchRune(r) {
			positions = append(positions, inst.Out)
		}
	}
	slices.Sort(positions)
	if syntax.IsWordChar(r) {
		r = 'a'
	} else if r != '\n' {
		r = ' '
	}
	if a.size > maxAutomatonBytes {
		a.reset()
	}
	return a.state(slices.Compact(positions), r)
}

func (a *automaton) state(positions []uint32, previous rune) *state {
	key := []byte{byte(previous)}
	for _, position := range positions {
		key = binary.LittleEndian.AppendUint32(key, position)
	}
	s := a.states[string(key)]
	if s == nil {
		s = &state{positions: positions, previous: previous}
		_, s.accepts = a.follow(s, -1)
		a.states[string(key)], a.size = s, a.size+8*len(s.next)+2*len(key)
	}
	return s
}

// follow takes the steps that use no input, from s and from the program's start, when r comes
// next. It returns the instructions that wait for a byte, or that a match ends here.
func (a *automaton) follow(s *state, r rune) (waiting []*syntax.Inst, found bool) {
	clear(a.seen)
	holds := syntax.EmptyOpContext(s.previous, r)
	for todo := append(slices.Clone(s.positions), uint32(a.prog.Start)); len(todo) > 0; {
		position := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; a.seen[position] {
			continue
		}
		a.seen[position] = true
		switch inst := &a.prog.Inst[position]; inst.Op {
		case syntax.InstMatch:
			return nil, true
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
	return waiting, false
}
