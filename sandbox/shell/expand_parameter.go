package shell

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A parameter is what the name in ${...} stands for.
type parameter struct {
	reference
	values []string // none if it is unset
	isList bool
}

func (p parameter) star() bool { return p.name == "*" || p.all && p.subscript == "*" }

func (sh *shell) subscripted(name string, index *syntax.Word) reference {
	switch {
	case index == nil:
		return reference{name: name}
	case index.Text == "@" || index.Text == "*":
		return reference{name: name, subscript: index.Text, subscripted: true, all: true}
	}
	return reference{name: name, subscript: sh.subscript(index), subscripted: true}
}

// subscript is literal without the tilde, which there is an operator.
func (sh *shell) subscript(index *syntax.Word) string {
	if text := index.Bare(); text != "" {
		return text
	}
	e := expander{sh: sh}
	e.word(index.Parts, inQuotes)
	return e.current.String()
}

func (sh *shell) lookUp(r reference) parameter {
	if !syntax.IsName(r.name) {
		return parameter{r, sh.specialParameter(r.name), r.name == "@" || r.name == "*"}
	}
	r, v := sh.follow(r)
	if r.all {
		return parameter{r, v.values(), true}
	}
	p := parameter{reference: sh.settle(r)}
	if value, ok := sh.load(p.reference); ok {
		p.values = []string{value}
	}
	return p
}

// specialParameter returns the values of one whose name is a number or a punctuation mark.
func (sh *shell) specialParameter(name string) []string {
	number := func(n int) []string { return []string{strconv.Itoa(n)} }
	switch name {
	case "@", "*":
		return sh.params
	case "#":
		return number(len(sh.params))
	case "?":
		return number(sh.status)
	case "$":
		return number(sh.family.inbox.PID)
	case "-":
		return []string{sh.optionLetters()}
	case "!":
		if sh.lastJob != 0 {
			return number(sh.lastJob)
		}
	}
	position, err := strconv.Atoi(name)
	switch {
	case err != nil || position < 0 || position > len(sh.params):
		return nil
	case position == 0:
		return []string{sh.name}
	}
	return sh.params[position-1 : position]
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// indirect is lookUp for the forms of ${!...}.
func (sh *shell) indirect(node *syntax.Parameter, r reference) parameter {
	switch v := sh.find(r.name); {
	case node.Op == "*" || node.Op == "@":
		return parameter{reference{name: node.Op}, withPrefix(sh.setNames(), r.name), true}
	case r.all && node.Op == "":
		_, v = sh.follow(r)
		return parameter{r, v.keys(), true}
	case v != nil && v.attrs&nameRef != 0 && !r.subscripted:
		return parameter{r, []string{v.value}, false}
	case v == nil && syntax.IsName(r.name):
		sh.abort("%s: invalid indirect expansion", r)
	}
	names := sh.lookUp(r).values
	if len(names) == 0 {
		return parameter{reference: reference{name: "!" + r.String()}}
	}
	name := strings.Join(names, " ")
	target, ok := sh.parseReference(name)
	if !ok && !isNumber(name) && !syntax.IsSpecialParameter(name) {
		sh.abort("%s: invalid variable name", name)
	}
	return sh.lookUp(target)
}

func withPrefix(names []string, prefix string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
}

func (e *expander) parameter(node *syntax.Parameter, q quoting) {
	sh := e.sh
	if node.Name == "" || node.Length && node.Op != "" {
		sh.abort("%s: bad substitution", node.Text)
	}
	r := sh.subscripted(node.Name, node.Index)
	if e.shortcut(node, r, q) {
		return
	}
	var p parameter
	if node.Indirect {
		p = sh.indirect(node, r)
	} else {
		p = sh.lookUp(r)
	}
	if isAlternative(node) {
		e.alternative(p, node, q)
		return
	}
	if len(p.values) == 0 && !p.isList && sh.options[noUnset] {
		if isNumber(p.name) || p.name == "!" {
			p.name = "$" + p.name
		}
		sh.fatal("%s: unbound variable", p.reference)
	}
	untouched := node.Op == "" || removes(node) && slices.Equal(p.values, []string{""})
	p = sh.operate(p, node)
	if q == inQuotes && !p.isList && len(p.values) > 0 && !untouched {
		e.add("", true) // so it makes a word even beside an empty "$@"
	}
	e.emit(p, node, q)
}

// shortcut expands the forms that need no list of all the values, and reports whether node is one.
func (e *expander) shortcut(node *syntax.Parameter, r reference, q quoting) bool {
	sh := e.sh
	switch {
	case node.Indirect:
	case r.all && node.Length:
		_, v := sh.follow(r)
		if (v == nil || !v.isSet) && sh.options[noUnset] {
			sh.abort("%s: unbound variable", r.name)
		}
		e.value(strconv.Itoa(v.count()), q)
		return true
	case r.all && node.Op == ":":
		_, v := sh.follow(r)
		if v != nil && v.attrs&indexed != 0 {
			e.emit(parameter{r, sh.sliceArray(v, node), true}, node, q)
			return true
		}
	case !r.subscripted && !node.Length && node.Op == "":
		value, ok := sh.plainValue(r.name)
		e.value(value, q)
		return ok
	}
	return false
}

func isAlternative(node *syntax.Parameter) bool {
	return node.Op != "" && strings.Contains("-=?+", node.Op[len(node.Op)-1:])
}

func removes(node *syntax.Parameter) bool {
	return strings.HasPrefix(node.Op, "#") || strings.HasPrefix(node.Op, "%")
}

func (e *expander) emit(p parameter, node *syntax.Parameter, q quoting) {
	if p.isList {
		e.parameterList(p, node, q)
	} else if len(p.values) > 0 {
		e.value(p.values[0], q)
	}
}

// isNull reports whether a parameter comes to no text.
func (e *expander) isNull(p parameter, q quoting) bool {
	joinsTightly := len(p.values) > 1 && p.star() && q == inQuotes && e.sh.separators().text == ""
	if len(p.values) > 1 && !joinsTightly {
		return false
	}
	return !slices.ContainsFunc(p.values, func(value string) bool { return value != "" })
}

// alternative is ${name-word} and its kin with +, = and ?, with or without a colon.
func (e *expander) alternative(p parameter, node *syntax.Parameter, q quoting) {
	sh, op := e.sh, node.Op
	missing := len(p.values) == 0 || op[0] == ':' && e.isNull(p, q)
	switch kind := op[len(op)-1]; {
	case kind == '+' && missing, kind != '+' && !missing:
		e.emit(p, node, q)
	case kind == '=':
		if !syntax.IsName(p.name) {
			sh.abort("$%s: cannot assign in this way", p.name)
		}
		sh.store(p.reference, sh.oneField(node.First, inValue).String())
		value, _ := sh.load(p.reference)
		e.value(value, q)
	case kind == '?':
		problem := "parameter not set"
		if op[0] == ':' {
			problem = "parameter null or not set"
		}
		if len(node.First.Parts) > 0 {
			problem = sh.literal(node.First)
		}
		sh.fatal("%s: %s", p.reference, problem)
	case q == inQuotes:
		outer := e.vanishes
		e.vanishes = false
		e.checkOperand(node)
		e.operand(node, inQuotes)
		if e.vanishes {
			e.add("", true)
		}
		e.vanishes = outer
	default:
		e.operand(node, inOperand)
	}
}

func (e *expander) operand(node *syntax.Parameter, q quoting) {
	e.lists.depth++
	e.word(node.First.Parts, q)
	e.lists.depth--
}
