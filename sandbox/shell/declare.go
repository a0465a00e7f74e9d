package shell

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// An assignment is name=value, name+=value or name=(...) with its words expanded.
type assignment struct {
	reference
	value    string
	elements []assignment // of an array; those with a subscript have it in their reference
	bare     bool         // there is no "="
	appends  bool
	isArray  bool
}

func (a assignment) String() string {
	value, op := quoteIfNeeded(a.value), "="
	if a.isArray {
		value = "(" + strings.Join(mapped(a.elements, func(e assignment) string { return quoteIfNeeded(e.value) }), " ") + ")"
	}
	if a.appends {
		op = "+="
	}
	return a.reference.String() + op + value
}

func (sh *shell) expandAssignment(node *syntax.Assign) assignment {
	a := assignment{reference: sh.subscripted(node.Name.Value, node.Index), bare: node.Naked, appends: node.Append}
	a.isArray = node.Array != nil
	if !a.isArray {
		a.value = sh.assignedValue(node.Value)
		return a
	}
	for _, e := range node.Array.Elems {
		if e.Index != nil {
			a.elements = append(a.elements, assignment{reference: sh.subscripted("", e.Index), value: sh.assignedValue(e.Value)})
		} else {
			a.elements = append(a.elements, plainElements(sh.fields(e.Value))...)
		}
	}
	return a
}

func plainElements(values []string) []assignment {
	elements := make([]assignment, len(values))
	for i, value := range values {
		elements[i].value = value
	}
	return elements
}

func (sh *shell) setArray(name string, values []string) {
	sh.assign(assignment{reference: reference{name: name}, isArray: true, elements: plainElements(values)})
}

func (sh *shell) assign(a assignment) {
	switch {
	case a.isArray:
		sh.assignArray(a)
	case !a.appends:
		sh.store(a.reference, a.value)
	default:
		sh.appendTo(a.reference, a.value)
	}
}

// appendTo is name+=more.
func (sh *shell) appendTo(r reference, more string) {
	r, _ = sh.settle(r)
	old, _ := sh.load(r)
	switch v := sh.scopes[sh.scopeOf(r.name)].vars[r.name]; {
	case v != nil && v.attrs&integer != 0:
		sh.store(r, strconv.FormatInt(sh.evaluate(old)+sh.evaluate(more), 10))
	case v != nil && v.attrs&^exported == 0 && !r.subscripted && len(old) > longValue:
		v = sh.changeable(r.name)
		sh.resize(v, int64(len(more)))
		if v.grown == nil {
			v.grown = new(strings.Builder)
			v.grown.WriteString(old)
		}
		v.grown.WriteString(more)
		v.value = v.grown.String()
	default:
		sh.reserve(cost(old))
		sh.store(r, old+more)
	}
}

// longValue is the length from which appending no longer copies a value.
const longValue = 256

func (sh *shell) assignArray(a assignment) {
	r, _ := sh.follow(a.reference)
	v := sh.changeable(r.name)
	if !v.isArray() {
		v.makeArray(indexed)
	}
	if !a.appends {
		sh.empty(r.name, v)
	}
	v.isSet = true
	next := v.list.end()
	for rest := a.elements; len(rest) > 0; rest = rest[1:] {
		sh.step()
		e := rest[0]
		switch {
		case e.subscripted:
		case v.attrs&associative == 0:
			sh.storeSettled(reference{name: r.name, subscripted: true}, next, e.value)
			next++
			continue
		case len(rest) > 1: // keys and values take turns
			e.subscript, e.value, rest = e.value, rest[1].value, rest[1:]
		default:
			e.subscript, e.value = e.value, ""
		}
		target, index := sh.settle(reference{r.name, e.subscript, true})
		sh.store(target, e.value)
		next = index + 1
	}
}

// declareClause runs declare or one of its kin where the parser has seen its assignments.
func (sh *shell) declareClause(cmd *syntax.DeclClause) int {
	var words []string
	parsed := map[int]assignment{}
	for _, node := range cmd.Args {
		if node.Name == nil {
			words = append(words, sh.fields(node.Value)...)
			continue
		}
		a := sh.expandAssignment(node)
		parsed[len(words)] = a
		words = append(words, a.name)
		if !a.bare && sh.options&xTrace != 0 {
			words[len(words)-1] = a.String()
		}
	}
	sh.trace(func() string { return cmd.Variant.Value + " " + strings.Join(words, " ") })
	return sh.as(cmd.Variant.Value, func() int { return sh.declareWords(words, parsed) })
}

func (sh *shell) declare(args []string) int { return sh.declareWords(args, nil) }

// declaration is what the options of declare, local, export or readonly ask for.
type declaration struct {
	add, drop                             attribute
	local, global, print, function, brief bool
}

func (sh *shell) declareWords(words []string, parsed map[int]assignment) (status int) {
	d, first := sh.parseDeclaration(words)
	switch {
	case sh.builtin == "local" && len(sh.calls) == 0:
		return sh.errorf("can only be used in a function")
	case d.function:
		return sh.declareFunctions(d, words[first:])
	case first == len(words):
		return sh.printDeclarations(sh.names(d.add))
	case d.print:
		return sh.printDeclarations(words[first:])
	}
	for i := first; i < len(words); i++ {
		failed := sh.catch(jumpDiscard, func() {
			a, ok := parsed[i]
			if !ok {
				target, value, assigns := strings.Cut(words[i], "=")
				target, appends := strings.CutSuffix(target, "+")
				a = assignment{reference: sh.mustReference(target), value: value, bare: !assigns, appends: appends}
			}
			sh.declareOne(d, a)
		})
		status |= statusOf(failed == 0)
	}
	return status
}

// parseDeclaration reads the options, and returns the position of the first other word.
func (sh *shell) parseDeclaration(words []string) (d declaration, first int) {
	d.add = map[string]attribute{"export": exported, "readonly": readOnly}[sh.builtin]
	d.local = d.add == 0
	for ; first < len(words) && len(words[first]) > 1 && strings.Contains("-+", words[first][:1]); first++ {
		word := words[first]
		if word == "--" {
			return d, first + 1
		}
		for _, letter := range word[1:] {
			switch bit := strings.IndexRune(attributeLetters, letter); {
			case letter == 'n' && sh.builtin == "export":
				d.add, d.drop = 0, exported
			case bit >= 0 && word[0] == '-':
				d.add |= 1 << bit
			case bit >= 0:
				d.drop |= 1 << bit &^ (readOnly | indexed | associative)
			case letter == 'g':
				d.global = true
			case letter == 'p':
				d.print = true
			case letter == 'f', letter == 'F':
				d.function, d.brief = true, letter == 'F'
			default:
				sh.invalidOption(word[:1] + string(letter))
			}
		}
	}
	return d, first
}

func (sh *shell) declareOne(d declaration, a assignment) {
	if scopes := sh.scopes; d.global {
		sh.scopes = scopes[:1]
		defer func() { sh.scopes = scopes }()
	}
	if old := sh.find(a.name); d.add&(indexed|associative) != 0 || d.local && old != nil && old.isArray() && sh.scopeOf(a.name) == sh.localScope() {
		a = sh.asArray(a)
	}
	scope := sh.localScope()
	if (d.add|d.drop)&nameRef == 0 && (!d.local || sh.scopeOf(a.name) == scope) {
		a.reference, _ = sh.follow(a.reference)
	}
	if !d.local {
		scope = sh.scopeOf(a.name)
	}
	if outer := sh.find(a.name); outer != nil {
		d.add |= outer.attrs & exported
	}
	v := sh.declareIn(scope, a.name)
	if kind := d.add & (indexed | associative); kind != 0 && v.attrs&kind != kind {
		if v.isArray() || kind == indexed|associative {
			sh.discard("%s: cannot convert between indexed and associative arrays", a.name)
		}
		v.makeArray(kind)
	}
	v.attrs = (v.attrs | d.add&^readOnly) &^ d.drop
	if !a.bare {
		if d.add&nameRef != 0 {
			sh.empty(a.name, sh.changeable(a.name))
		}
		sh.assign(a)
	}
	v.attrs |= d.add & readOnly
}

// asArray reads a value such as '(1 2)' as the elements that it spells.
func (sh *shell) asArray(a assignment) assignment {
	if a.subscripted || !strings.HasPrefix(a.value, "(") || !strings.HasSuffix(a.value, ")") {
		return a
	}
	file, err := parseFragment(sh, "x="+a.value, func(p *syntax.Parser, r io.Reader) (*syntax.File, error) { return p.Parse(r, "") })
	if err == nil && len(file.Stmts) == 1 {
		if call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr); ok && len(call.Assigns) == 1 && len(call.Args) == 0 {
			a.isArray, a.elements = true, sh.expandAssignment(call.Assigns[0]).elements
			return a
		}
	}
	sh.discard("%s: syntax error in array assignment", a.value)
	return a
}

func (v *variable) letters() (letters string) {
	for bit := range len(attributeLetters) {
		if v != nil && v.attrs&(1<<bit) != 0 {
			letters += attributeLetters[bit : bit+1]
		}
	}
	return letters
}

func (sh *shell) printDeclarations(names []string) (status int) {
	for _, name := range names {
		if v := sh.find(name); v == nil {
			status = sh.errorf("%s: not found", name)
		} else {
			status |= sh.print("declare -" + cmp.Or(v.letters(), "-") + " " + name + v.definition(doubleQuote) + "\n")
		}
	}
	return status
}

// definition is what follows a variable's name in a command that would set it.
func (v *variable) definition(quote func(string) string) string {
	switch {
	case !v.isSet:
		return ""
	case !v.isArray():
		return "=" + quote(v.value)
	}
	pairs := v.values()
	for i, key := range v.keys() {
		if quoteIfNeeded(key) != key {
			key = doubleQuote(key)
		}
		pairs[i] = "[" + key + "]=" + doubleQuote(pairs[i])
	}
	if len(v.table) > 0 {
		pairs = append(pairs, "")
	}
	return "=(" + strings.Join(pairs, " ") + ")"
}

func (sh *shell) declareFunctions(d declaration, names []string) (status int) {
	prefix := ""
	if len(names) == 0 {
		names, prefix = slices.Sorted(maps.Keys(sh.functions)), "declare -f "
	}
	for _, name := range names {
		switch {
		case sh.functions[name] == nil:
			status = 1
		case (d.add|d.drop)&exported != 0:
			sh.exports = slices.DeleteFunc(slices.Clone(sh.exports), func(other string) bool { return other == name })
			if d.add&exported != 0 {
				sh.exports = append(sh.exports, name)
			}
		case d.brief:
			status |= sh.print(prefix + name + "\n")
		default:
			status |= sh.print(sh.sourceText(sh.functions[name]) + "\n")
		}
	}
	return status
}

func (sh *shell) unset(args []string) (status int) {
	flags, args := sh.flags(args, "fvn")
	for _, arg := range args {
		r, valid := sh.parseReference(arg)
		switch {
		case flags.has('f') || !flags.has('v') && sh.find(r.name) == nil:
			sh.keep(-functionCost(sh.functions[arg]))
			delete(sh.functions, arg)
			continue
		case !valid:
			status = sh.errorf("`%s': not a valid identifier", arg)
			continue
		case !flags.has('n'):
			r, _ = sh.follow(r)
		}
		status |= statusOf(sh.catch(jumpDiscard, func() { sh.remove(r) }) == 0)
	}
	return status
}
