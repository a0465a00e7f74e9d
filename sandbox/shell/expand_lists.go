package shell

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// Bash marks what is quoted with bytes inside the text, and for some uses of lists it puts those
// marks in the wrong places: it joins what the manual says is split, or the reverse, or lets a mark
// into the result. We follow it where that is simple, and refuse the word where it is not.

// A place is where a word stands that makes one field. Each joins lists in its own way.
type place uint8

const (
	elsewhere     place = iota
	inValue             // of an assignment or a here-string
	inDocument          // a here-document
	inReplacement       // the TEXT of ${name/pattern/TEXT}
)

// listUse is what a word has done with lists so far.
type listUse struct {
	quotes syntax.DoubleQuoted // the outermost of those being expanded, or the here-document
	depth  int                 // of the operands being expanded, as in ${name:-OPERAND}
	place  place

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
	case !e.splits:
		star = e.joinsByIFS(p, node, q)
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

// joinsByIFS reports whether a list that makes one field is joined by the first character of IFS
// and not by a space. The manual says that those with * are, but bash also goes by the operator.
func (e *expander) joinsByIFS(p parameter, node *syntax.Parameter, q quoting) bool {
	changed := node.Op != "" && !isAlternative(node)
	transforms := strings.HasPrefix(node.Op, "@") && len(node.Op) > 1
	listsKeys := node.Indirect && node.Op == "" && node.Index != nil
	listsNames := node.Indirect && (node.Op == "@" || node.Op == "*")
	switch {
	case e.lists.place == inDocument && !changed:
		return p.star() && p.name != "*" && !listsKeys
	case e.lists.place == inDocument:
		bySpace := removes(node) || transforms || node.Op == ":"
		return p.star() && !bySpace && !slices.ContainsFunc(e.lists.quotes, isAtList)
	case p.star():
		return true
	case e.lists.place == elsewhere || e.sh.separators().text == "":
		return false
	case q == inQuotes:
		return changed || listsKeys
	}
	return removes(node) || transforms || listsNames
}

func isAtList(part syntax.Part) bool {
	node, ok := part.(*syntax.Parameter)
	return ok && !node.Length && !isAlternative(node) && (node.Name == "@" || node.Index != nil && node.Index.Text == "@")
}

// unsupportedPlace says where a list stands, if bash misreads it there.
func (e *expander) unsupportedPlace(p parameter, node *syntax.Parameter, q quoting) string {
	ifs := e.sh.separators().text
	usualIFS := strings.HasPrefix(ifs, " ")
	replacing := e.lists.place == inReplacement
	switch {
	case q == inQuotes && replacing && !p.star():
		return "in quotes in a replacement; use * for @"
	case q == inQuotes || usualIFS:
		return ""
	case e.lists.place == inValue && p.star() && node.Op == "" && ifs != "":
		return ""
	case e.lists.depth > 0, replacing && node.Op != "":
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

// checkOperand refuses "${x:+$name"more"}" and "${x:+"$name"more}", where bash drops the inner quotes
// first and reads $namemore.
func (e *expander) checkOperand(node *syntax.Parameter) {
	var previous syntax.Part
	visit := func(part syntax.Part) {
		name, _ := previous.(*syntax.Parameter)
		text, _ := part.(syntax.Quoted)
		previous = part
		if name == nil || text == "" || strings.HasPrefix(name.Text, "${") {
			return
		}
		if syntax.IsName(name.Name + string(text[:1])) {
			e.sh.abort("%s: not supported without braces around %s", node.Text, name.Name)
		}
	}
	for _, part := range node.First.Parts {
		quoted, ok := part.(syntax.DoubleQuoted)
		if !ok {
			visit(part)
		}
		for _, inner := range quoted {
			visit(inner)
		}
	}
}
