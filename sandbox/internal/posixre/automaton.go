package posixre

import (
	"context"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxAutomatonBytes is how large the states may grow before they are all forgotten.
const maxAutomatonBytes = 16 << 20

const (
	stateBytes = 128 // what a state takes besides its positions and transitions
	wideBytes  = 48  // a transition beyond ASCII
)

// An automaton finds matches at one table lookup for each character. Its states are sets of positions in
// a program of package regexp, and are made when they are first reached.
type automaton struct {
	charset
	prog       *syntax.Prog
	class      [256]byte             // bytes that no instruction tells apart share one, which keeps states small
	anchored   bool                  // a match starts at the first byte that is read
	opens      [256]bool             // the bytes that a match may start at
	sparse     bool                  // few do, so it pays to pass over the others
	prefix     []needle              // the text that every match starts with, if anchored and if there is one
	start      *state                // of a subject
	starts     [utf8.RuneSelf]*state // the start after each ASCII character, if anchored
	states     map[string]*state
	size, peak int
	account    *account
	seen       []uint64    // by position, the last call of follow that reached it
	ascii      []*asciiSet // by position, made when a trace first needs it
	follows    uint64
}

type state struct {
	positions []uint32
	previous  rune            // stands for the last character, as far as ^, $ and \b can tell; -1 at the start
	matched   bool            // a match ended before the last character
	notable   bool            // it has matched, no match can follow, or it pays to look for where one may start
	accepts   bool            // if the subject ends here
	next      []*state        // by class; in UTF-8, always nil beyond ASCII
	wide      map[rune]*state // by character, beyond ASCII in UTF-8
}

func (re *Regexp) newAutomaton(expr string, anchored bool) (*automaton, error) {
	tree, err := parse(expr)
	if err != nil {
		return nil, err
	}
	return re.automatonOf(tree, anchored)
}

func (re *Regexp) automatonOf(tree *syntax.Regexp, anchored bool) (*automaton, error) {
	if err := re.account.compile(re.cost); err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, explain(err)
	}
	a := &automaton{
		charset: re.charset, prog: prog, class: re.byteClasses(prog), anchored: anchored,
		account: &re.account, seen: make([]uint64, len(prog.Inst)),
	}
	a.findOpens()
	if text, _ := prog.Prefix(); anchored && len(text) > 1 && isASCII(text) {
		a.prefix = newNeedles([]byte(text), false)
	}
	a.sparse = assertionsOf(tree) == 0 && !slices.ContainsFunc([]byte(byFrequency[:commonBytes]), func(b byte) bool {
		return a.opens[b] && !classes["digit"].Has(b)
	})
	a.reset()
	return a, nil
}

func (a *automaton) findOpens() {
	waiting, empty := a.reach([]uint32{uint32(a.prog.Start)}, ^syntax.EmptyOp(0))
	for b := range a.opens {
		switch {
		case b > 0 && a.class[b] == a.class[b-1]:
			a.opens[b] = a.opens[b-1]
		case empty || b >= utf8.RuneSelf && !a.bytes:
			a.opens[b] = true
		default:
			a.opens[b] = slices.ContainsFunc(waiting, func(inst *syntax.Inst) bool { return inst.MatchRune(runeOf(byte(b))) })
		}
	}
}

// byteClasses numbers the runs of bytes that are all the same to a program. In UTF-8, those above
// 127 are one run.
func (c charset) byteClasses(prog *syntax.Prog) (class [256]byte) {
	var starts [256]bool
	mark := func(r rune) {
		if r < utf8.RuneSelf || c.bytes && isRaw(r) {
			starts[byte(r)] = true
		}
	}
	for _, inst := range prog.Inst {
		if len(inst.Rune) != 1 {
			for i, r := range inst.Rune { // the bounds of ranges, in pairs
				mark(r + rune(i%2))
			}
			continue
		}
		r := inst.Rune[0]
		for range maxFolds {
			mark(r)
			mark(r + 1)
			r = unicode.SimpleFold(r)
		}
	}
	for b := 1; b < len(class); b++ {
		class[b] = class[b-1]
		if starts[b] || b == utf8.RuneSelf || b < utf8.RuneSelf && c.contextOf(rune(b)) != c.contextOf(rune(b-1)) {
			class[b]++
		}
	}
	return class
}

// shortSubject is the length up to which looking at each byte beats looking for a needle.
const shortSubject = 64

// maxFolds is the most characters that differ only in case.
const maxFolds = 4

func (a *automaton) reset() {
	a.states, a.size = map[string]*state{}, 0
	clear(a.starts[:])
	a.start = a.state([]uint32{uint32(a.prog.Start)}, noRune, false)
}

// match reports whether subject holds a match.
func (a *automaton) match(ctx context.Context, subject []byte) (bool, error) {
	s := a.start
	for i := 0; i < len(subject); i++ {
		next := s.next[a.class[subject[i]]]
		if next == nil {
			var size int
			next, size = a.step(ctx, s, subject, i)
			if next == nil {
				return false, ctx.Err()
			}
			i += size - 1
		}
		s = next
		if !s.notable {
			continue
		}
		if s.matched || len(s.positions) == 0 {
			return s.matched, nil
		}
		for i+1 < len(subject) && !a.opens[subject[i+1]] {
			i++
		}
	}
	return s.accepts, nil
}

// find returns the longest of the first matches at or after an offset; with word, of those that
// have no word character beside them. If there is none or steps run out, end is -1 and start is
// the first offset that has not been tried. The automaton must be anchored.
func (a *automaton) find(ctx context.Context, subject []byte, from int, word bool, steps *int) (start, end int, err error) {
	for start, end = from, -1; start <= len(subject) && *steps > 0; start = a.after(subject, start) {
		if a.prefix != nil && len(subject)-start > shortSubject {
			start = a.prefix[0].index(subject, start)
		}
		for start < len(subject) && !a.opens[subject[start]] {
			start++
		}
		s := a.start
		if start > 0 {
			s = a.startAfter(subject, start)
		}
		if word && s.previous == 'a' {
			continue
		}
		i := start
		for i < len(subject) && len(s.positions) > 0 {
			next, size := s.next[a.class[subject[i]]], 1
			if next == nil {
				next, size = a.step(ctx, s, subject, i)
				if next == nil {
					return 0, -1, ctx.Err()
				}
			}
			s = next
			if s.matched && (!word || s.previous != 'a') {
				end = i
			}
			i += size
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

// startAfter returns the state in which to start at an offset above 0.
func (a *automaton) startAfter(subject []byte, i int) *state {
	previous := rune(subject[i-1])
	if previous >= utf8.RuneSelf {
		previous, _ = a.before(subject, i)
		previous = a.contextOf(previous)
	}
	if a.starts[previous] == nil {
		a.starts[previous] = a.state(a.start.positions, a.contextOf(previous), false)
	}
	return a.starts[previous]
}

// step takes the character at an offset, for which s.next has nothing. It returns nil if ctx has ended.
func (a *automaton) step(ctx context.Context, s *state, subject []byte, i int) (next *state, size int) {
	r, size := a.at(subject, i)
	next = s.wide[r]
	if next != nil || ctx.Err() != nil {
		return next, size
	}
	next = a.advance(s, r)
	if r < utf8.RuneSelf || a.bytes {
		s.next[a.class[subject[i]]] = next
		return next, size
	}
	if s.wide == nil {
		s.wide = map[rune]*state{}
	}
	s.wide[r] = next
	a.grow(wideBytes)
	return next, size
}

// advance works out the state that r leads to.
func (a *automaton) advance(s *state, r rune) *state {
	waiting, found := a.follow(s, r)
	var positions []uint32
	for _, inst := range waiting {
		if inst.MatchRune(r) {
			positions = append(positions, inst.Out)
		}
	}
	if !a.anchored && a.prog.StartCond()&syntax.EmptyBeginText == 0 {
		positions = append(positions, uint32(a.prog.Start))
	}
	slices.Sort(positions)
	if a.size > maxAutomatonBytes {
		a.reset()
	}
	return a.state(slices.Compact(positions), a.contextOf(r), found)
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
		s.notable = matched || len(positions) == 0 || a.sparse && len(positions) == 1
		_, s.accepts = a.follow(s, noRune)
		a.states[string(key)] = s
		a.grow(stateBytes + 8*len(s.next) + 2*len(key))
	}
	return s
}

func (a *automaton) grow(bytes int) {
	a.size += bytes
	if a.size > a.peak {
		a.account.grow(a.size - a.peak)
		a.peak = a.size
	}
}

// follow takes the steps that use no input, from s when r comes next. It returns the instructions
// that wait for a character, and whether a match ends here.
func (a *automaton) follow(s *state, r rune) (waiting []*syntax.Inst, found bool) {
	return a.reach(s.positions, syntax.EmptyOpContext(s.previous, a.contextOf(r)))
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
