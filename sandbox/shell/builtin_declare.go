package shell

import (
	"maps"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/arith"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// declarations are declare and its kin, whose arguments are assignments.
var declarations = []string{"declare", "typeset", "local", "export", "readonly"}

func (sh *shell) declare(args []string) int {
	return sh.declareCall(call{argv: append([]string{sh.builtin}, args...)})
}

// declaration is what the options of declare, local, export or readonly ask for.
type declaration struct {
	add, drop                                       attribute
	local, global, inherits, print, function, brief bool
}

func (sh *shell) declareCall(c call) int {
	d, first := sh.parseDeclaration(c.argv)
	names := c.argv[first:]
	switch {
	case sh.builtin == "local" && sh.calls() == 0:
		return sh.errorf("can only be used in a function")
	case d.function:
		return sh.declareFunctions(d, names)
	case len(names) == 0 && sh.builtin == "local":
		return sh.printDeclarations(slices.Sorted(maps.Keys(sh.scopes[sh.localScope()].vars)))
	case len(c.argv) == 1 && d.local:
		return sh.setBuiltin(nil)
	case len(names) == 0:
		return sh.printDeclarations(sh.names(d.add))
	case d.print && d.local:
		return sh.printDeclarations(names)
	}
	ok, typed := true, c.assignments
	for i := first; i < len(c.argv); i++ {
		declared := sh.attempt(func() {
			switch {
			case len(typed) > 0 && typed[0].position == i:
				a := typed[0].assignment
				typed = typed[1:]
				sh.declareOne(d, a)
			case c.argv[i] == "-" && sh.builtin == "local":
				sh.scopes[sh.localScope()].options = new(sh.options)
			default:
				sh.declareOne(d, sh.parseAssignment(c.argv[i]))
			}
		})
		ok = ok && declared
	}
	if !ok {
		sh.leave(jumpFail, 1)
	}
	return 0
}

// parseAssignment reads an argument that was not typed as one.
func (sh *shell) parseAssignment(text string) assignment {
	end := strings.IndexAny(text, "[=")
	if end >= 0 && text[end] == '[' {
		end += max(arith.SubscriptSize(text[end:]), 0)
	}
	end = max(end, 0)
	rest, value, assigns := strings.Cut(text[end:], "=")
	target, appends := text[:end]+rest, false
	if assigns {
		target, appends = strings.CutSuffix(target, "+")
	}
	return assignment{reference: sh.mustReference(target), value: value, bare: !assigns, appends: appends}
}

// parseDeclaration reads the options, and returns the position of the first other word.
func (sh *shell) parseDeclaration(argv []string) (d declaration, first int) {
	known := "aAfnp"
	switch sh.builtin {
	case "export":
		d.add = exported
	case "readonly":
		d.add = readOnly
	default:
		d.local, known = true, attributeLetters+"fFgIp"
	}
	for first = 1; first < len(argv); first++ {
		word := argv[first]
		if word == "--" {
			return d, first + 1
		}
		if len(word) < 2 || word[0] != '-' && (word[0] != '+' || !d.local) {
			break
		}
		for _, letter := range word[1:] {
			if !strings.ContainsRune(known, letter) {
				sh.invalidOption(word[:1] + string(letter))
			}
			d.take(letter, word[0] == '-')
		}
	}
	return d, first
}

func (d *declaration) take(letter rune, on bool) {
	switch bit := strings.IndexRune(attributeLetters, letter); {
	case letter == 'n' && !d.local:
		d.drop, d.add = d.add&exported, 0
	case bit >= 0 && on:
		d.add |= 1 << bit
	case bit >= 0:
		d.drop |= 1 << bit
	case letter == 'g':
		d.global = true
	case letter == 'I':
		d.inherits = true
	case letter == 'p':
		d.print = true
	default:
		d.function, d.brief = true, d.brief || letter == 'F'
	}
}

func (sh *shell) declareOne(d declaration, a assignment) {
	if !d.local && a.subscripted {
		sh.abort("`%s': not a valid identifier", a.reference)
	}
	if (a.name == "SHELLOPTS" || a.name == "BASHOPTS") && a.bare && d.add == exported {
		sh.exportOptions(a.name)
		return
	}
	if d.add&nameRef != 0 && a.value == a.name && sh.calls() > 0 { // the caller's variable has the same name, and so is in sight
		sh.errorf("warning: %s: circular name reference", a.name)
		return
	}
	if !d.local && !a.bare && !a.isArray {
		sh.traceAssignment(a)
	}
	if !d.local && a.bare {
		d.add &^= indexed | associative
	}
	old := sh.find(a.name)
	isTable := d.add&associative != 0 || old != nil && old.attrs&associative != 0
	if d.add&(indexed|associative) != 0 || d.local && old != nil && old.isArray() && sh.scopeOf(a.name) == sh.localScope() {
		a = sh.asArray(a, isTable)
	}
	if scopes := sh.scopes; d.global {
		sh.scopes = scopes[:1:1]
		defer func() { sh.scopes = scopes }()
	}
	scope := sh.localScope()
	if inner := sh.scopeOf(a.name); scope > 0 && inner > scope && sh.scopes[inner].command != sh.builtin {
		scope = inner // as in name=value eval 'local name'
	}
	if (d.add|d.drop)&nameRef == 0 && (!d.local || sh.scopeOf(a.name) == scope) {
		a.reference, _ = sh.follow(a.reference)
		d.local = d.local && (old == nil || old.attrs&nameRef == 0)
	}
	if !d.local {
		scope = sh.lastingScope(a.name)
	}
	if a.bare && a.subscripted && !isTable {
		d.add |= indexed
	}
	v := sh.declared(d, scope, a.name)
	v.local = v.local || d.local
	sh.applyAttributes(d, a, v)
	if !a.bare {
		defer sh.hideScopesAbove(scope, a.name)()
		if d.add&nameRef != 0 {
			sh.storeSettled(a.reference, a.value)
		} else {
			sh.assign(a)
		}
	}
	v.attrs |= d.add & readOnly
}

// lastingScope is scopeOf for export, readonly and the like, which make an assignment in front of them last.
func (sh *shell) lastingScope(name string) int {
	scope := sh.scopeOf(name)
	if scope == 0 || scope < len(sh.scopes)-1 || sh.scopes[scope].function || sh.builtin != "" && sh.scopes[scope].command != sh.builtin {
		return scope
	}
	value := sh.get(name)
	sh.remove(reference{name: name})
	sh.export(name, value)
	return sh.scopeOf(name)
}

// hideScopesAbove keeps an assignment in front of a declaration from taking the declared value.
func (sh *shell) hideScopesAbove(scope int, name string) (restore func()) {
	scopes := sh.scopes
	if sh.scopeOf(name) > scope {
		sh.scopes = scopes[: scope+1 : scope+1]
	}
	return func() { sh.scopes = scopes }
}

// declared returns the variable of a scope. A new one takes over what it should from the one that it hides.
func (sh *shell) declared(d declaration, scope int, name string) *variable {
	outer, outerScope := sh.find(name), sh.scopeOf(name)
	isNew := sh.scopes[scope].vars[name] == nil
	if isNew && scope == 0 && outer != nil && outerScope == 0 { // it is computed, and must stay in sight
		return outer
	}
	v := sh.declareIn(scope, name)
	if !isNew || outer == nil {
		return v
	}
	temporary := outerScope > 0 && !sh.scopes[outerScope].function
	if d.inherits || sh.options[localVarInherit] || temporary {
		sh.keep(outer.size - v.size)
		*v = *outer.clone(sh)
		v.attrs &^= nameRef
	}
	if outerScope == scope-1 && temporary && sh.functions[sh.scopes[outerScope].command] != nil { // it was for this very call
		sh.forget(outer)
		delete(sh.scopes[outerScope].vars, name)
	}
	v.attrs |= outer.attrs & exported
	return v
}

func (sh *shell) applyAttributes(d declaration, a assignment, v *variable) {
	kind := d.add & (indexed | associative)
	switch {
	case v.attrs&readOnly != 0 && (!a.bare || d.drop&readOnly != 0):
		sh.abort("%s: readonly variable", a.name)
	case v.attrs&d.drop&(indexed|associative) != 0:
		sh.abort("%s: cannot destroy array variables in this way", a.name)
	case v.attrs&kind != kind && (v.isArray() || kind == indexed|associative):
		sh.abort("%s: cannot convert between indexed and associative arrays", a.name)
	case d.add&nameRef == 0:
	case v.isArray() || a.isArray || a.subscripted:
		sh.abort("%s: reference variable cannot be an array", a.name)
	case a.value == a.name:
		sh.abort("%s: nameref variable self references not allowed", a.name)
	case !a.bare:
		sh.checkNameRef(a.value)
	case v.isSet:
		sh.checkNameRef(v.value)
	}
	if v.attrs&kind != kind {
		v.makeArray(kind)
	}
	if d.add&(lowerCase|upperCase) != 0 {
		v.attrs &^= lowerCase | upperCase
	}
	v.attrs = (v.attrs | d.add&^readOnly) &^ d.drop
}

// asArray reads a value such as '(1 2)' as the elements that it spells.
func (sh *shell) asArray(a assignment, isTable bool) assignment {
	if !a.subscripted && strings.HasPrefix(a.value, "(") && strings.HasSuffix(a.value, ")") {
		a.isArray, a.elements = true, sh.expandElements(parseFragment(sh, a.value, syntax.ParseArray), isTable)
	}
	return a
}

func (sh *shell) unset(args []string) int {
	flags, args := sh.flags(args, "fvn")
	ok := true
	for _, arg := range args {
		removed := sh.attempt(func() { sh.unsetOne(arg, flags) })
		ok = ok && removed
	}
	if !ok {
		sh.leave(jumpFail, 1)
	}
	return 0
}

func (sh *shell) unsetOne(arg string, flags flags) {
	r, valid := sh.parseReference(arg)
	switch f := sh.functions[arg]; {
	case flags.has('f') || !flags.has('v') && sh.find(r.name) == nil:
		if f != nil && f.attrs&readOnly != 0 {
			sh.abort("%s: cannot unset: readonly function", arg)
		}
		sh.keep(-f.cost())
		delete(sh.functions, arg)
	case !valid:
		sh.abort("`%s': not a valid identifier", arg)
	case flags.has('n'):
		sh.remove(r)
	default:
		r, _ = sh.follow(r)
		sh.remove(r)
	}
}
