package posixre

import (
	"bytes"
	"context"
	"iter"
	"regexp/syntax"
)

// Match reports whether subject holds a match. It fails if ctx ends or the backtracker gives up.
func (re *Regexp) Match(ctx context.Context, subject []byte) (bool, error) {
	switch {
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
				return
			}
			if match == nil {
				return
			}
			if match[1] != lastEnd && !yield(match, nil) {
				return
			}
			from, lastEnd = match[1], match[1]
			if match[0] == match[1] {
				from = re.after(subject, from)
			}
		}
	}
}

// Find returns the first match that starts at or after an offset, in the form that All yields, or nil.
func (re *Regexp) Find(ctx context.Context, subject []byte, from int, groups bool) ([]int, error) {
	f := re.finder(ctx, subject, groups)
	return f.next(from)
}

// A finder finds the matches in one subject.
type finder struct {
	*Regexp
	ctx     context.Context
	subject []byte
	search  *search
	// Trying each start in turn is fast but can be quadratic, so package regexp takes over after some steps.
	steps          int
	wideWords      bool // \b must tell letters beyond ASCII
	captures       bool
	ascii, checked bool // whether the subject is ASCII, and whether that is known
}

func (re *Regexp) finder(ctx context.Context, subject []byte, groups bool) finder {
	return finder{Regexp: re, ctx: ctx, subject: subject, steps: stepsPerStart * (len(subject) + 32), captures: groups && re.Groups() > 0}
}

// next returns the first match at or after an offset.
func (f *finder) next(from int) ([]int, error) {
	switch {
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
		return f.byBacktracker(f.tracker, from)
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
	possible := f.possible(f.subject)
	skipsFast := f.anchored != nil && f.anchored.prefix != nil
	if !possible || f.anywhere == nil || skipsFast {
		return possible
	}
	found, err := f.anywhere.match(f.ctx, f.subject)
	return found || err != nil // the search minds the context too
}

func (f *finder) byBacktracker(b *backtracker, from int) ([]int, error) {
	if f.search == nil {
		f.search = b.start(f.ctx, f.subject, f.Groups())
	}
	return f.search.find(from)
}

func (f *finder) byAutomaton(from int) (_ []int, err error) {
	if f.anchored == nil {
		f.anchored, err = f.newAutomaton(f.flags+f.body, true)
		if err != nil {
			return nil, err
		}
	}
	from, end, err := f.anchored.find(f.ctx, f.subject, from, f.opts.Word, &f.steps)
	switch {
	case err != nil || from > len(f.subject):
		return nil, err
	case end < 0:
		return f.byProgram(from)
	case !f.captures && !f.opts.perl():
		return f.found(from, end, nil)
	}
	if spans := f.trace(f.subject, from, end); spans != nil {
		return spans, nil
	}
	if f.asserts == 0 && !f.opts.perl() {
		return f.run(f.ctx, exact, f.subject[:end], from, isASCII(f.subject[from:end]))
	}
	return f.byProgram(from)
}

// byProgram leaves the search to package regexp.
func (f *finder) byProgram(from int) ([]int, error) {
	if !f.checked {
		f.ascii, f.checked = isASCII(f.subject), true
		hasBoundary := f.asserts&(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0
		f.wideWords = hasBoundary && !f.ascii && !f.bytes && bytes.ContainsFunc(f.subject, f.isWideLetter)
	}
	if f.wideWords {
		if err := f.makeWide(); err != nil {
			return nil, err
		}
		return f.byBacktracker(f.wide, from)
	}
	if from == 0 {
		return f.run(f.ctx, first, f.subject, 0, f.ascii)
	}
	_, size := f.before(f.subject, from)
	return f.run(f.ctx, later, f.subject, from-size, f.ascii)
}

func (re *Regexp) makeWide() error {
	if re.wide != nil {
		return nil
	}
	tree, err := parse(re.flags + re.body)
	if err != nil {
		return err
	}
	re.wide, err = newBacktracker(tree, re.opts)
	return err
}

const stepsPerStart = 8

// longSubject is the length from which one match may take long enough to need cancelling.
const longSubject = 1 << 16

// run runs a program of package regexp from an offset.
func (re *Regexp) run(ctx context.Context, which int, subject []byte, from int, ascii bool) ([]int, error) {
	program, err := re.program(which)
	if err != nil {
		return nil, err
	}
	var match []int
	if ascii && len(subject)-from < longSubject {
		match = program.FindSubmatchIndex(subject[from:])
	} else {
		match = program.FindReaderSubmatchIndex(&runeReader{re.charset, ctx, subject, from})
		err = ctx.Err()
	}
	if match == nil || err != nil {
		return nil, err
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += from
		}
	}
	return match[2:], nil
}
