// Package posixre matches the regular expressions of grep and sed, and shell globs, against bytes,
// as GNU tools do under LC_ALL=C.
//
// A pattern is translated to the syntax of package regexp, which matches in linear time, and a
// faster automaton picks out the subjects that match. The few features that package regexp lacks
// run on a backtracker with a budget of steps.
package posixre

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// Syntax is a dialect of regular expressions.
type Syntax uint8

// The dialects.
const (
	Basic Syntax = iota
	Extended
	Fixed
	Perl
	Emacs // find's default
)

// MaxPatternBytes limits the patterns of one [Compile] together.
const MaxPatternBytes = 4 << 20

// Options say how to read and match a pattern.
type Options struct {
	Syntax     Syntax
	IgnoreCase bool
	Word       bool // a match has no word character on either side
	Whole      bool // a match is the whole subject
	Multiline  bool // ^ and $ match beside a newline, and . does not match one
	Sed        bool // \n, \t, \x41 and the like stand for bytes, and a stray operator is an error
}

// Regexp is a compiled pattern. It is not safe for concurrent use.
type Regexp struct {
	// In both programs, group 1 is the match. later takes one byte before it, because package
	// regexp cannot start in the middle of a subject and still see what precedes it.
	first, later *regexp.Regexp
	automaton    *automaton   // says faster than they do whether there is a match
	tracker      *backtracker // in place of the programs
	literal      []byte       // in place of them too
	needles      []needle
	groups       int
}

// Compile returns a Regexp that matches wherever one of the patterns does.
func Compile(patterns []string, opts Options) (*Regexp, error) {
	t := translator{Options: opts}
	body, err := t.alternatives(patterns)
	if err != nil {
		return nil, err
	}
	flags := "(?s)"
	if opts.Multiline {
		flags = "(?m)"
	} else if opts.Syntax == Perl {
		flags = ""
	}
	if opts.IgnoreCase {
		flags += "(?i)"
	}
	if opts.Whole {
		body, opts.Word = `\A(?:`+body+`)\z`, false
	}
	if opts.Word && t.fancy {
		body = marker(notBehind) + `\w)(?:` + body + `)` + marker(notAhead) + `\w)`
	}
	tree, err := syntax.Parse(flags+body, syntax.Perl)
	if err != nil {
		return nil, explain(err)
	}
	re := &Regexp{needles: needlesOf(tree), groups: t.groups}
	switch {
	case t.fancy:
		re.tracker, err = newBacktracker(tree, opts)
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 && !opts.Word:
		re.literal = bytesOf(tree.Rune)
	case opts.Word:
		err = re.compile(opts, flags+`(?:\A|\W)(`+body+`)(?:\W|\z)`, flags+`\W(`+body+`)(?:\W|\z)`)
	default:
		err = re.compile(opts, flags+`(`+body+`)`, flags+`(?s:.)(`+body+`)`)
	}
	return re, err
}

func (re *Regexp) compile(opts Options, first, later string) (err error) {
	if re.first, err = regexp.Compile(first); err != nil {
		return explain(err)
	}
	if re.later, err = regexp.Compile(later); err != nil {
		return explain(err)
	}
	if re.automaton, err = newAutomaton(first); err != nil {
		return explain(err)
	}
	if opts.Syntax != Perl {
		re.first.Longest()
		re.later.Longest()
	}
	return nil
}

// explain leaves out the translated text, which the user never wrote.
func explain(err error) error {
	bad, ok := errors.AsType[*syntax.Error](err)
	switch {
	case !ok:
		return err
	case bad.Code == syntax.ErrInvalidRepeatSize:
		return errors.New("repeat counts above 1000 are not supported")
	}
	return fmt.Errorf("invalid regular expression: %s", bad.Code)
}

// Groups is the number of parenthesized groups.
func (re *Regexp) Groups() int { return re.groups }

// Match reports whether subject holds a match. It fails if ctx ends or the backtracker gives up.
func (re *Regexp) Match(ctx context.Context, subject []byte) (bool, error) {
	switch {
	case re.literal != nil:
		return bytes.Contains(subject, re.literal), nil
	case !re.possible(subject):
		return false, nil
	case re.automaton != nil:
		return re.automaton.match(ctx, subject)
	}
	for _, err := range re.All(ctx, subject) {
		return err == nil, err
	}
	return false, nil
}

// All yields each match that overlaps no earlier one, as the start and end of the match and then of
// each group, or -1 for a group that took no part. An error ends the sequence.
func (re *Regexp) All(ctx context.Context, subject []byte) iter.Seq2[[]int, error] {
	return func(yield func([]int, error) bool) {
		if !re.possible(subject) {
			return
		}
		if re.automaton != nil {
			if found, err := re.automaton.match(ctx, subject); !found && err == nil {
				return
			}
		}
		find := re.finder(ctx, subject)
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
func (re *Regexp) finder(ctx context.Context, subject []byte) func(from int) ([]int, error) {
	if re.tracker != nil {
		return re.tracker.start(ctx, subject, re.groups).find
	}
	if re.literal != nil {
		return func(from int) ([]int, error) {
			if i := bytes.Index(subject[from:], re.literal); i >= 0 {
				return []int{from + i, from + i + len(re.literal)}, nil
			}
			return nil, nil
		}
	}
	direct := plain(subject)
	return func(from int) (match []int, err error) {
		program := re.first
		if from > 0 {
			program, from = re.later, from-1
		}
		if direct {
			match = program.FindSubmatchIndex(subject[from:])
		} else {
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
}

// longSubject is the length from which one match may take long enough to need cancelling.
const longSubject = 1 << 16

// plain reports whether package regexp may read subject directly.
func plain(subject []byte) bool {
	return len(subject) < longSubject && !slices.ContainsFunc(subject, func(b byte) bool { return b >= utf8.RuneSelf })
}

// highRunes is added to a byte above 127 to give the rune that stands for it. That block of Unicode
// has no case, so only ASCII letters fold.
const highRunes = 0x600

func runeOf(b byte) rune {
	if b < utf8.RuneSelf {
		return rune(b)
	}
	return highRunes + rune(b)
}

func runesOf(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		out.WriteRune(runeOf(b))
	}
	return out.String()
}

func bytesOf(runes []rune) []byte {
	out := make([]byte, len(runes))
	for i, r := range runes {
		out[i] = byte(r)
	}
	return out
}

// byteRunes presents each byte as one rune of width 1, so that offsets stay those of the bytes.
type byteRunes struct {
	ctx  context.Context
	rest []byte
}

func (r *byteRunes) ReadRune() (rune, int, error) {
	if len(r.rest) == 0 || len(r.rest)%1024 == 0 && r.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return runeOf(b), 1, nil
}
