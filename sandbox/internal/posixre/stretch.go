package posixre

import (
	"regexp/syntax"
	"unicode/utf8"
)

// A stretch stands in for the needles of a pattern that has none, such as [0-9a-f]{40}: a match
// is at least so long, and has only some bytes. Looking for that can pass over most bytes unseen.
type stretch struct {
	length  int
	members [256]bool
}

const (
	minStretch        = 3    // the length from which that pays
	maxStretchProgram = 1000 // instructions, past which finding the members takes too long
)

// stretchOf returns that of a tree and its program, or nil.
func stretchOf(tree *syntax.Regexp, prog *syntax.Prog) *stretch {
	s := &stretch{length: leastLength(tree)}
	if s.length < minStretch || len(prog.Inst) > maxStretchProgram {
		return nil
	}
	for b := range s.members {
		s.members[b] = b >= utf8.RuneSelf
		for i := 0; i < len(prog.Inst) && !s.members[b]; i++ {
			s.members[b] = prog.Inst[i].Rune != nil && prog.Inst[i].MatchRune(rune(b))
		}
	}
	return s
}

// leastLength is the number of characters in the shortest match, or less.
func leastLength(re *syntax.Regexp) (length int) {
	switch re.Op {
	case syntax.OpLiteral:
		return len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return 1
	case syntax.OpCapture, syntax.OpPlus:
		return leastLength(re.Sub[0])
	case syntax.OpRepeat:
		return re.Min * leastLength(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			length += leastLength(sub)
		}
	case syntax.OpAlternate:
		length = leastLength(re.Sub[0])
		for _, sub := range re.Sub[1:] {
			length = min(length, leastLength(sub))
		}
	}
	return length
}

// index returns the offset of the first stretch at or after from, or len(buf).
func (s *stretch) index(buf []byte, from int) int {
	for known := from; from+s.length <= len(buf); { // the bytes from from up to known are members
		end := from + s.length
		at := end - 1
		for at >= known && s.members[buf[at]] {
			at--
		}
		if at < known {
			return from
		}
		from, known = at+1, end
	}
	return len(buf)
}
