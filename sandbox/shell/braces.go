package shell

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// braces passes each word that brace expansion makes of word to yield.
func (sh *shell) braces(word *syntax.Word, yield func([]syntax.WordPart)) {
	if !slices.ContainsFunc(word.Parts, hasBrace) {
		yield(word.Parts)
		return
	}
	split := *word // SplitBraces changes its argument, and subshells share the tree
	if syntax.SplitBraces(&split) {
		sh.expandBraces(nil, split.Parts, yield)
	} else {
		yield(word.Parts)
	}
}

func hasBrace(part syntax.WordPart) bool {
	lit, ok := part.(*syntax.Lit)
	return ok && strings.Contains(lit.Value, "{")
}

func (sh *shell) expandBraces(head, tail []syntax.WordPart, yield func([]syntax.WordPart)) {
	i := slices.IndexFunc(tail, func(part syntax.WordPart) bool { _, ok := part.(*syntax.BraceExp); return ok })
	defer sh.ascend()
	sh.descend()
	if i < 0 {
		sh.reserve(stringOverhead) // even a word that comes to nothing counts
		yield(slices.Concat(head, tail))
		return
	}
	sh.reserve(int64(len(head)+len(tail)) * 16)
	brace, rest := tail[i].(*syntax.BraceExp), tail[i+1:]
	head = slices.Concat(head, tail[:i])
	if !brace.Sequence {
		for _, choice := range brace.Elems {
			sh.expandBraces(head, slices.Concat(choice.Parts, rest), yield)
		}
		return
	}
	from, step, steps, format := sequence(mapped(brace.Elems, (*syntax.Word).Lit))
	if steps > maxMemory/stringOverhead {
		sh.reserve(maxMemory + 1)
	}
	for n := range int64(steps) + 1 {
		item := &syntax.Lit{Value: fmt.Sprintf(format, from+n*step)}
		sh.expandBraces(append(slices.Clip(head), item), rest, yield)
	}
}

// sequence reads {from..to..step}, which the parser has found to be numbers or letters.
func sequence(ends []string) (from, step int64, steps uint64, format string) {
	from, err := strconv.ParseInt(ends[0], 10, 64)
	to, _ := strconv.ParseInt(ends[1], 10, 64)
	padded := func(end string) bool { end = strings.TrimPrefix(end, "-"); return len(end) > 1 && end[0] == '0' }
	format = "%d"
	switch {
	case err != nil:
		from, to, format = int64(ends[0][0]), int64(ends[1][0]), "%c"
	case padded(ends[0]) || padded(ends[1]):
		format = "%0" + strconv.Itoa(max(len(ends[0]), len(ends[1]))) + "d"
	}
	if len(ends) > 2 {
		step, _ = strconv.ParseInt(ends[2], 10, 64)
	}
	step = max(step, -step, 1)
	if from > to {
		return from, -step, uint64(from-to) / uint64(step), format
	}
	return from, step, uint64(to-from) / uint64(step), format
}
