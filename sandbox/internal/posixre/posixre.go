// Package posixre matches the regular expressions and globs of the shell and its commands, in
// UTF-8 or in bytes.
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

// The dialects. Perl and Rust take the first alternative that matches, and the others the longest.
const (
	Basic Syntax = iota
	Extended
	Fixed
	Perl
	Emacs // find's default
	Awk   // Extended with awk's escapes, which count inside brackets too, and no back references
	Rust  // ripgrep's: Perl with no lookaround and no back references
	glob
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
	Bytes      bool // a character is a byte, as in the C locale; otherwise text is UTF-8
	AnyMatch   bool // it does not matter which of several matches at one offset is found
	Budget     *Budget
}

func (o *Options) perl() bool { return o.Syntax == Perl || o.Syntax == Rust }

// Regexp is a compiled pattern. It is not safe for concurrent use.
type Regexp struct {
	charset
	opts    Options
	account account
	names   []string // of the groups
	newline NewlineUse
	needles []needle
	stretch *stretch
	spans   []int // of the last match
	lucky   bool  // the last subject had a match, so the next is searched without asking first

	// A pattern has one of these engines.
	literal  []byte
	texts    *dictionary
	tracker  *backtracker
	anywhere *automaton // says whether there is a match

	// These help the last, and are made on first use.
	anchored *automaton // says where a match ends
	programs [exact + 1]*regexp.Regexp
	wide     *backtracker // stands in for the programs, whose \b knows only ASCII

	flags, body string // the translation
	notWord     string // what may stand beside a match under Options.Word
	cost        int    // of compiling it
	asserts     syntax.EmptyOp
}

// The programs. In each, group 1 is the match.
const (
	first = iota
	later // takes one character before it, because package regexp cannot start in the middle of a subject and still see what precedes it
	exact // matches a whole subject
)

// Compile returns a Regexp that matches wherever one of the patterns does.
func Compile(patterns []string, opts Options) (*Regexp, error) {
	size := 0
	for _, pattern := range patterns {
		size += len(pattern)
	}
	if size > MaxPatternBytes {
		return nil, fmt.Errorf("patterns exceed the limit of %d MiB", MaxPatternBytes>>20)
	}
	if opts.Budget == nil {
		opts.Budget = new(Budget)
	}
	opts.Word = opts.Word && !opts.Whole
	re := &Regexp{charset: opts.characters(), opts: opts, account: account{budget: opts.Budget}}
	var err error
	if suitsDictionary(patterns, opts) {
		err = re.account.compile(prefixBytes * size)
		if err == nil {
			re.texts = newDictionary(patterns, opts)
		}
	} else {
		err = re.compile(patterns)
	}
	if err != nil {
		re.Release()
		return nil, err
	}
	return re, nil
}

func (re *Regexp) compile(patterns []string) error {
	t := newTranslator(re.opts)
	body, err := t.alternatives(patterns)
	if err != nil {
		return err
	}
	if re.opts.Whole {
		body = `\A(?:` + body + `)\z`
	}
	re.flags, re.body, re.names = t.flags(), body, t.names
	if re.opts.Word {
		re.notWord = "[^" + re.wordClass().text[classForm{asciiOnly: re.bytes}]() + "]"
	}
	err = re.account.compile(regexpBytes + len(body))
	if err != nil {
		return err
	}
	tree, err := parse(re.flags + body)
	if err != nil {
		return err
	}
	re.needles, re.cost, re.asserts = needlesOf(tree, re.charset), Cost(tree), assertionsOf(tree)
	re.newline = newlineUse(tree)
	switch {
	case t.fancy:
		re.tracker, err = newBacktracker(tree, re.opts)
	case tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 && !re.opts.Word:
		re.literal = bytesOf(tree.Rune...)
	case re.opts.Word:
		re.anywhere, err = re.newAutomaton(re.expr(first), false)
	default:
		re.anywhere, err = re.automatonOf(tree, false)
	}
	if re.anywhere != nil && re.needles == nil {
		re.stretch = stretchOf(tree, re.anywhere.prog)
	}
	return err
}

// expr is the text of a program.
func (re *Regexp) expr(which int) string {
	before, after := "", ""
	switch {
	case which == exact:
		before, after = `\A`, `\z`
	case re.opts.Word && which == first:
		before, after = `(?:\A|`+re.notWord+`)`, `(?:\z|`+re.notWord+`)`
	case re.opts.Word:
		before, after = re.notWord, `(?:\z|`+re.notWord+`)`
	case which == later:
		before = `(?s:.)`
	}
	return before + "(" + re.flags + re.body + ")" + after
}

// assertionsOf returns those of ^, $, \b and the like that a tree has.
func assertionsOf(re *syntax.Regexp) syntax.EmptyOp {
	all := assertions[re.Op]
	for _, sub := range re.Sub {
		all |= assertionsOf(sub)
	}
	return all
}

// NewlineUse says what a pattern has to do with newlines.
type NewlineUse uint8

const (
	NoNewline       NewlineUse = iota
	PossibleNewline            // a class has it, or an assertion tells the ends of a subject from those of a line
	LiteralNewline
)

func newlineUse(re *syntax.Regexp) (use NewlineUse) {
	switch re.Op {
	case syntax.OpLiteral:
		if slices.Contains(re.Rune, '\n') {
			return LiteralNewline
		}
	case syntax.OpAnyChar, syntax.OpBeginText, syntax.OpEndText:
		return PossibleNewline
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			if re.Rune[i] <= '\n' && '\n' <= re.Rune[i+1] {
				return PossibleNewline
			}
		}
	}
	for _, sub := range re.Sub {
		use = max(use, newlineUse(sub))
	}
	return use
}

// Newlines says whether a match could span lines.
func (re *Regexp) Newlines() NewlineUse { return re.newline }

func (re *Regexp) program(which int) (*regexp.Regexp, error) {
	if re.programs[which] != nil {
		return re.programs[which], nil
	}
	if err := re.account.compile(re.cost); err != nil {
		return nil, err
	}
	program, err := regexp.Compile(re.expr(which))
	if err != nil {
		return nil, explain(err)
	}
	if !re.opts.perl() && which != exact {
		program.Longest()
	}
	re.programs[which] = program
	return program, nil
}

func parse(expr string) (*syntax.Regexp, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	return tree, explain(err)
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
func (re *Regexp) Groups() int { return len(re.names) }

// Names returns the name of each group from the first on, or "" if it has none.
func (re *Regexp) Names() []string { return slices.Clone(re.names) }

// Release gives the memory of a Regexp that is no longer needed back to its budget.
func (re *Regexp) Release() { re.account.release() }
