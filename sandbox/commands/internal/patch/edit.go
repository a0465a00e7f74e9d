package patch

import (
	"context"
	"slices"
	"strings"
)

// An editor applies the hunks of one diff to the lines of a file, from the top.
type editor struct {
	ctx   context.Context
	equal func(a, b string) bool
	lines []string
	out   strings.Builder

	done   int // the lines that are dealt with
	offset int // how far the last hunk lay from where it said
	growth int // the lines added so far, less those removed
}

// locate returns the line, from 1, at which a hunk fits, or 0. It takes the nearest to where the
// hunk is expected. fuzz is how many lines of context may differ at each end.
func (e *editor) locate(h *hunk, fuzz int) int {
	guess := h.old.first + e.offset
	if h.old.count == 0 {
		return max(guess, 1)
	}
	// A hunk with less context on one side lies at that end of the file, unless the fuzz makes up for it.
	before, after := h.context()
	head, tail := fuzz+before-max(before, after), fuzz+after-max(before, after)
	var wanted []string
	for _, l := range h.lines {
		if l.op != '+' {
			wanted = append(wanted, l.text)
		}
	}
	skipped := max(head, 0)
	wanted = wanted[skipped:max(len(wanted)-max(tail, 0), skipped)]
	lowest, highest := e.done+1, len(e.lines)-skipped-len(wanted)+1
	fits := func(at int) bool {
		return slices.EqualFunc(e.lines[at-1+skipped:][:len(wanted)], wanted, e.equal)
	}
	switch {
	case head < 0 && h.old.first <= 1:
		lowest, highest = max(e.done-before, 0)+1, min(highest, 1)
	case tail < 0:
		lowest = max(lowest, highest)
	case guess < lowest: // its context may overlap the hunk before
		lowest = max(guess, lowest-before, 1)
	}
	guess = max(min(guess, highest), lowest)
	for distance := 0; lowest <= highest && (guess+distance <= highest || guess-distance >= lowest); distance++ {
		if at := guess + distance; at <= highest && fits(at) {
			return at
		}
		if at := guess - distance; distance > 0 && at >= lowest && fits(at) {
			return at
		}
		if distance%1024 == 1023 && e.ctx.Err() != nil {
			break
		}
	}
	return 0
}

// apply carries out a hunk that starts at a line, unless the hunk before has passed that. The
// context is the file's own, which may differ from the hunk's.
func (e *editor) apply(h *hunk, at int) bool {
	before, _ := h.context()
	next := at - 1
	if next+before < e.done {
		return false
	}
	for _, l := range h.lines {
		if l.op != ' ' {
			e.copyUpTo(next)
		}
		switch l.op {
		case '+':
			e.write(l.text)
			continue
		case '-':
			e.done++
		}
		next++
	}
	e.offset = at - h.old.first
	e.growth += h.new.count - h.old.count
	return true
}

func (e *editor) copyUpTo(count int) {
	for ; e.done < min(count, len(e.lines)); e.done++ {
		e.write(e.lines[e.done])
	}
}

func (e *editor) write(text string) {
	if written := e.out.String(); written != "" && written[len(written)-1] != '\n' {
		e.out.WriteByte('\n') // the last line no longer is
	}
	e.out.WriteString(text)
}

func (e *editor) result() string {
	e.copyUpTo(len(e.lines))
	return e.out.String()
}

// endingsDiffer reports whether only one of a hunk and the place where it belongs has CRLF.
func (e *editor) endingsDiffer(h *hunk) bool {
	if len(e.lines) == 0 {
		return false
	}
	own := e.lines[min(max(h.old.first+e.growth, 1), len(e.lines))-1]
	return strings.HasSuffix(own, "\r\n") != strings.HasSuffix(h.lines[0].text, "\r\n")
}

func identical(a, b string) bool { return a == b }

// similar takes any run of blanks for any other, and ignores those at the end of a line.
func similar(a, b string) bool {
	a, b = strings.TrimRight(a, " \t\n"), strings.TrimRight(b, " \t\n")
	for a != "" && b != "" {
		restA, restB := strings.TrimLeft(a, " \t"), strings.TrimLeft(b, " \t")
		if (len(restA) < len(a)) != (len(restB) < len(b)) || restA[0] != restB[0] {
			return false
		}
		a, b = restA[1:], restB[1:]
	}
	return a == b
}
