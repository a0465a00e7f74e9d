package posixre

import (
	"bytes"
	"context"
	"iter"
	"slices"
	"unicode/utf8"
)

// Match reports whether subject holds a match. It fails if ctx ends or the backtracker gives up.
func (re *Regexp) Match(ctx context.Context, subject []byte) (bool, error) {
	switch {
	case re.subjects != nil:
		return re.subjects[string(subject)], nil
	case re.literal != nil:
		return bytes.Contains(subject, re.literal), nil
	case !re.possible(subject):
		return false, nil
	case re.anywhere != nil:
		return re.anywhere.match(ctx, subject)
	}
	for _, err := range re.All(ctx, subject, false) {
		return err == nil, err
	}
	return false, nil
}

// All yields each match that overlaps no earlier one, as the start and end of the match and then, if
// asked, of each group, or -1 for a group that took no part. A match is valid until the next.
// An error ends the sequence.
func (re *Regexp) All(ctx context.Context, subject []byte, groups bool) iter.Seq2[[]int, error] {
	return func(yield func([]int, error) bool) {
		if re.subjects[string(subject)] {
			yield([]int{0, len(subject)}, nil)
		}
		if re.subjects != nil || !re.possible(subject) {
			return
		}
		if re.anywhere != nil {
			if found, err := re.anywhere.match(ctx, subject); !found && err == nil {
				return
			}
		}
		find := re.finder(ctx, subject, groups && re.groups > 0)
		for from, lastEnd := 0, -1; from <= len(subject); {
			match, err := find(from)
			if err != nil {
				yield(nil, err)
			}
			if match == nil || err != nil || match[1] != lastEnd && !yield(match, nil) {
				return
			}
			from, lastEnd = match[1], match[1]
			if match[0] == match[1] {
				from++
			}
		}
	}
}

// finder returns a function that finds the first match at or after an offset.
func (re *Regexp) finder(ctx context.Context, subject []byte, groups bool) func(from int) ([]int, error) {
	if re.tracker != nil {
		return re.tracker.start(ctx, subject, re.groups).find
	}
	if re.literal != nil {
		return func(from int) ([]int, error) {
			if i := bytes.Index(subject[from:], re.literal); i >= 0 {
				re.span = [...]int{from + i, from + i + len(re.literal)}
				return re.span[:], nil
			}
			return nil, nil
		}
	}
	// Trying each start in turn is fast but can be quadratic, so package regexp takes over after some steps.
	steps := stepsPerStart * (len(subject) + 32)
	if re.opts.Syntax == Perl { // which does not want the longest match
		steps = 0
	}
	direct := (groups || steps == 0) && plain(subject)
	return func(from int) (_ []int, err error) {
		if re.anchored == nil && steps > 0 {
			if re.anchored, err = re.newAutomaton(re.body, true); err != nil {
				return nil, err
			}
		}
		end := -1
		if steps > 0 {
			from, end, err = re.anchored.find(ctx, subject, from, re.opts.Word, &steps)
		}
		switch {
		case err != nil || from > len(subject):
			return nil, err
		case end >= 0 && !groups:
			re.span = [...]int{from, end}
			return re.span[:], nil
		case end >= 0 && (!re.contextual || end-from == len(subject)):
			return re.run(ctx, exact, subject[:end], from, direct || plain(subject[from:end]))
		case from > 0:
			return re.run(ctx, later, subject, from-1, direct)
		}
		return re.run(ctx, first, subject, 0, direct)
	}
}

const stepsPerStart = 8

// run runs a program of package regexp from an offset.
func (re *Regexp) run(ctx context.Context, which int, subject []byte, from int, direct bool) (match []int, err error) {
	program, err := re.program(which)
	switch {
	case err != nil:
	case direct:
		match = program.FindSubmatchIndex(subject[from:])
	default:
		match, err = program.FindReaderSubmatchIndex(&byteRunes{ctx, subject[from:]}), ctx.Err()
	}
	if match == nil {
		return nil, err
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += from
		}
	}
	return match[2:], err
}

// longSubject is the length from which one match may take long enough to need cancelling.
const longSubject = 1 << 16

// plain reports whether package regexp may read subject directly.
func plain(subject []byte) bool {
	return len(subject) < longSubject && !slices.ContainsFunc(subject, func(b byte) bool { return b >= utf8.RuneSelf })
}
