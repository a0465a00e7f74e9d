// Package posixre matches the regular expressions of grep and sed, and shell globs, against bytes,
// as GNU tools do under LC_ALL=C.
//
// A pattern is translated to the syntax of package regexp, which matches in linear time, and
// faster automata find where most matches lie. The few features that package regexp lacks
// run on a backtracker with a budget of steps. Many plain texts go in a dictionary instead.
package posixre

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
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
	Bytes      bool // a character is a byte, as in the C locale
	Budget     *Budget
}

// Regexp is a compiled pattern. It is not safe for concurrent use.
type Regexp struct {
	opts    Options
	groups  int
	needles []needle
	spans   []int // of the last match
	lucky   bool  // the last subject had a match, so the next is searched without asking first

	// A pattern has one of these engines.
	subjects map[string]bool // all that match
	literal  []byte
	texts    *dictionary
	tracker  *backtracker
	anywhere *automaton // says whether there is a match

	// These help the last, and are made on first use, from exprs.
	anchored   *automaton // says where a match ends
	programs   [exact + 1]*regexp.Regexp
	exprs      [exact + 1]string
	body       string
	cost       int  // of each
	contextual bool // a match depends on what is beside it
}

// The programs. In each, group 1 is the match.
const (
	first = iota
	later // takes one byte before it, because package regexp cannot start in the middle of a subject and still see what precedes it
	exact // matches a whole subject
)

// Compile returns a Regexp that matches wherever one of the patterns does.
func Compile(patterns []string, opts Options) (*Regexp, error) {
	size := 0
	for _, pattern := range patterns {
		size += len(pattern)
	}
	switch {
	case size > MaxPatternBytes:
		return nil, fmt.Errorf("patterns exceed the limit of %d MiB", MaxPatternBytes>>20)
	case opts.Syntax == Fixed && opts.Whole && !opts.IgnoreCase && len(patterns) > 1:
		re := &Regexp{subjects: make(map[string]bool, len(patterns))}
		for _, pattern := range patterns {
			re.subjects[pattern] = true
		}
		return re, opts.Budget.compile(instructionBytes * len(patterns))
	case len(patterns) > maxNeedles && !opts.Whole && opts.Syntax != Perl && areTexts(patterns, opts.Syntax):
		if err := opts.Budget.compile(prefixBytes * size); err != nil {
			return nil, err
		}
		return &Regexp{texts: newDictionary(patterns, opts)}, nil
	}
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
	if err := opts.Budget.compile(regexpBytes + len(body)); err != nil {
		return nil, err
	}
	re := &Regexp{opts: opts, needles: needlesOf(tree), groups: t.groups, cost: Cost(tree), contextual: isContextual(tree)}
	switch {
	case t.fancy:
		re.tracker, err = newBacktracker(tree, opts)
		return re, err
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 && !opts.Word:
		re.literal = bytesOf(tree.Rune)
		return re, nil
	}
	re.body, body = flags+body, "("+body+")"
	re.exprs = [...]string{first: flags + body, later: flags + `(?s:.)` + body, exact: flags + `\A` + body + `\z`}
	if opts.Word {
		re.exprs[first], re.exprs[later] = flags+`(?:\A|\W)`+body+`(?:\W|\z)`, flags+`\W`+body+`(?:\W|\z)`
	}
	re.anywhere, err = re.newAutomaton(re.exprs[first], false)
	return re, err
}

func isContextual(re *syntax.Regexp) bool {
	return assertions[re.Op] != 0 || slices.ContainsFunc(re.Sub, isContextual)
}

func (re *Regexp) program(which int) (_ *regexp.Regexp, err error) {
	if re.programs[which] == nil {
		err = re.opts.Budget.compile(re.cost)
		if err != nil {
			return nil, err
		}
		re.programs[which], err = regexp.Compile(re.exprs[which])
		if err != nil {
			return nil, explain(err)
		}
		if re.opts.Syntax != Perl && which != exact {
			re.programs[which].Longest()
		}
	}
	return re.programs[which], nil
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
