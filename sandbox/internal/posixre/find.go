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
	case re.texts != nil:
		_, end, err := re.texts.find(ctx, subject, 0, true)
		return end >= 0, err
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
		f := re.finder(ctx, subject, groups)
		for from, lastEnd := 0, -1; from <= len(subject); {
			match, err := f.next(from)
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

// A finder finds the matches in one subject.
type finder struct {
	*Regexp
	ctx     context.Context
	subject []byte
	search  *search
	// Trying each start in turn is fast but can be quadratic, so package regexp takes over after some steps.
	steps           int
	captures        bool
	direct, checked bool // whether the subject is plain, and whether that is known
}

func (re *Regexp) finder(ctx context.Context, subject []byte, groups bool) finder {
	f := finder{Regexp: re, ctx: ctx, subject: subject, steps: stepsPerStart * (len(subject) + 32), captures: groups && re.groups > 0}
	if re.opts.Syntax == Perl { // which does not want the longest match
		f.steps = 0
	}
	return f
}

// next returns the first match at or after an offset.
func (f *finder) next(from int) ([]int, error) {
	switch {
	case f.subjects != nil:
		if from == 0 && f.subjects[string(f.subject)] {
			return f.found(0, len(f.subject), nil)
		}
		return nil, nil
	case f.literal != nil:
		if i := bytes.Index(f.subject[from:], f.literal); i >= 0 {
			return f.found(from+i, from+i+len(f.literal), nil)
		}
		return nil, nil
	case f.texts != nil:
		return f.found(f.texts.find(f.ctx, f.subject, from, false))
	case from == 0 && !f.promising():
		return nil, nil
	case f.tracker != nil:
		if f.search == nil {
			f.search = f.tracker.start(f.ctx, f.subject, f.groups)
		}
		return f.search.find(from)
	}
	match, err := f.byAutomaton(from)
	if from == 0 {
		f.lucky = match != nil
	}
	return match, err
}

func (f *finder) found(start, end int, err error) ([]int, error) {
	if end < 0 {
		return nil, err
	}
	f.spans = append(f.spans[:0], start, end)
	return f.spans, nil
}

// promising makes the checks that cost less than a search in vain.
func (f *finder) promising() bool {
	if f.lucky && len(f.subject) < longSubject {
		return true
	}
	if possible := f.possible(f.subject); !possible || f.anywhere == nil {
		return possible
	}
	found, err := f.anywhere.match(f.ctx, f.subject)
	return found || err != nil // the search minds the context too
}

func (f *finder) byAutomaton(from int) (_ []int, err error) {
	if f.anchored == nil && f.steps > 0 {
		f.anchored, err = f.newAutomaton(f.body, true)
		if err != nil {
			return nil, err
		}
	}
	end := -1
	if f.steps > 0 {
		from, end, err = f.anchored.find(f.ctx, f.subject, from, f.opts.Word, &f.steps)
	}
	switch {
	case err != nil || from > len(f.subject):
		return nil, err
	case end >= 0 && !f.captures:
		return f.found(from, end, nil)
	case end >= 0:
		if spans := f.trace(f.subject, from, end); spans != nil {
			return spans, nil
		}
		if !f.contextual || end-from == len(f.subject) {
			return f.run(f.ctx, exact, f.subject[:end], from, plain(f.subject[from:end]))
		}
	}
	if !f.checked {
		f.direct, f.checked = plain(f.subject), true
	}
	if from > 0 {
		return f.run(f.ctx, later, f.subject, from-1, f.direct)
	}
	return f.run(f.ctx, first, f.subject, 0, f.direct)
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
