package shell

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// Bash marks what is quoted with bytes inside the text, and for some uses of lists it puts those
// marks in the wrong places: it joins what the manual says is split, or the reverse, or lets a mark
// into the result. We follow it where that is simple, and refuse the word where it is not.

// listUse is what a word has done with lists so far.
type listUse struct {
	quotes    syntax.DoubleQuoted // the outermost of those being expanded
	depth     int                 // of the operands being expanded, as in ${name:-OPERAND}
	replacing bool                // the word is the TEXT of ${name/pattern/TEXT}

	quotedAt     bool // it has a "$@" or the like
	nestedAt     bool // one of those is in an operand
	changedStar  bool // it has a "$*" or the like that an operator has changed
	escapedBlank bool // it has a backslash and a blank, in a quoted operand
}

// parameterList adds the elements that a parameter has come to.
func (e *expander) parameterList(p parameter, node *syntax.Parameter, q quoting) {
	if where := e.unsupportedPlace(p, node, q); where != "" {
		e.sh.abort("%s: not supported %s", node.Text, where)
	}
	star := p.star()
	changed := node.Op != "" && !isAlternative(node) && e.sh.separators().text != ""
	switch {
	case !e.splits: // bash takes @ for * after any operator in quotes, and after some outside them
		star = star || changed && (q == inQuotes || removes(node) || node.Op[0] == '@' && len(node.Op) > 1)
	case q != inQuotes:
	case !star:
		e.lists.quotedAt = true
		e.lists.nestedAt = e.lists.nestedAt || e.lists.depth > 0 || isAlternative(node)
	case !changed || len(p.values) < 2:
	case !slices.ContainsFunc(e.lists.quotes, isAtList):
		e.lists.changedStar = true
	case slices.Contains(p.values, ""):
		e.sh.abort("%s: not supported with empty elements beside a quoted @ list", node.Text)
	default: // and it takes * for @ if the quotes hold one of those too
		star = false
	}
	e.list(p.values, star, q)
}

func isAtList(part syntax.Part) bool {
	node, ok := part.(*syntax.Parameter)
	return ok && !node.Length && !isAlternative(node) && (node.Name == "@" || node.Index != nil && node.Index.Text == "@")
}

// unsupportedPlace says where a list stands, if bash misreads it there.
func (e *expander) unsupportedPlace(p parameter, node *syntax.Parameter, q quoting) string {
	ifs := e.sh.separators().text
	usualIFS := strings.HasPrefix(ifs, " ")
	switch {
	case q == inQuotes && e.lists.replacing && !p.star():
		return "in quotes in a replacement; use * for @"
	case q == inQuotes || usualIFS:
		return ""
	case e.lists.depth > 0, e.lists.replacing && node.Op != "":
		return "without quotes inside another ${...}, unless IFS starts with a space"
	case ifs == "" && removes(node) && len(p.values) > 1 && (e.splits || !p.star()):
		return "without quotes while IFS is empty"
	}
	return ""
}

// checkLists is called once a word is expanded to fields.
func (e *expander) checkLists(word *syntax.Word) {
	if e.lists.nestedAt && e.lists.changedStar {
		e.sh.abort("%s: a quoted @ list inside ${...} is not supported beside an operator on a * list", word.Text)
	}
	if e.lists.quotedAt && e.lists.escapedBlank {
		e.sh.abort("%s: a quoted @ list is not supported beside a backslash and a blank inside ${...}", word.Text)
	}
}

// checkOperand refuses "${x:+$name"more"}", where bash drops the inner quotes first and reads $namemore.
func (e *expander) checkOperand(node *syntax.Parameter) {
	parts := node.First.Parts
	for i := 1; i < len(parts); i++ {
		name, isName := parts[i-1].(*syntax.Parameter)
		quoted, isQuoted := parts[i].(syntax.DoubleQuoted)
		if !isName || !isQuoted || len(quoted) == 0 || strings.HasPrefix(name.Text, "${") || !syntax.IsName(name.Name) {
			continue
		}
		if text, _ := quoted[0].(syntax.Quoted); text != "" && syntax.IsName("_"+string(text[:1])) {
			e.sh.abort("%s: not supported without braces around %s", node.Text, name.Name)
		}
	}
}
