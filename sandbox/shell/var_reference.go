package shell

import (
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/arith"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A reference names a variable or one of its elements.
type reference struct {
	name        string
	subscript   string // expanded, but not yet evaluated
	index       int64  // what that comes to, once settled
	subscripted bool
	all         bool // the subscript is @ or *
	settled     bool
}

func elementOf(name string, index int64) reference {
	return reference{name: name, index: index, subscripted: true, settled: true}
}

func (r reference) String() string {
	if r.subscripted {
		return r.name + "[" + r.subscript + "]"
	}
	return r.name
}

// key is the subscript for an associative array.
func (r reference) key() string {
	if r.subscripted {
		return r.subscript
	}
	return "0"
}

// subscriptSpecial are the bytes that make a subscript need expanding.
const subscriptSpecial = "$`\\\"'"

// parseReference reads name or name[subscript] from a builtin's argument or a variable's value.
func (sh *shell) parseReference(text string) (reference, bool) {
	name, rest, subscripted := strings.Cut(text, "[")
	if !subscripted {
		return reference{name: name}, syntax.IsName(name)
	}
	subscript, closed := strings.CutSuffix(rest, "]")
	r := reference{name: name, subscript: subscript, subscripted: true, all: subscript == "@" || subscript == "*"}
	if !closed || subscript == "" || !syntax.IsName(name) {
		return r, false
	}
	if v := sh.find(name); sh.options[assocExpandOnce] && sh.builtin != "" && v != nil && v.attrs&associative != 0 {
		return r, true
	}
	if arith.SubscriptSize(text[len(name):]) != len(rest)+1 {
		return r, false
	}
	if strings.ContainsAny(subscript, subscriptSpecial) {
		r.subscript = sh.subscript(parseFragment(sh, subscript, syntax.ParseWord))
	}
	return r, true
}

func (sh *shell) mustReference(text string) reference {
	r, ok := sh.parseReference(text)
	if !ok {
		sh.abort("`%s': not a valid identifier", text)
	}
	return r
}

const maxNameRefs = 8

// nowhere is the name that a broken reference leads to. It is never set, and cannot be.
const nowhere = ""

// follow returns what a reference comes to through declare -n, and the variable there.
func (sh *shell) follow(r reference) (reference, *variable) {
	for range maxNameRefs {
		v := sh.find(r.name)
		if v == nil || v.attrs&nameRef == 0 || v.value == "" {
			return r, v
		}
		sh.descend()
		target := sh.mustReference(v.value)
		sh.ascend()
		if target.subscripted && r.subscripted {
			sh.errorf("`%s': not a valid identifier", v.value)
			return reference{name: nowhere, subscript: r.subscript, subscripted: true, all: r.all}, nil
		}
		r.name = target.name
		if target.subscripted {
			r = target
		}
	}
	sh.errorf("warning: %s: circular name reference", r.name)
	r.name = nowhere
	return r, nil
}

// settle follows a reference and evaluates its subscript, so that the side effects happen once.
func (sh *shell) settle(r reference) reference {
	if r.settled {
		return r
	}
	r, v := sh.follow(r)
	if r.subscripted && !r.all && (v == nil || v.attrs&associative == 0) {
		r.index = sh.evaluate(r.subscript)
		if r.index < 0 {
			r.index += sh.find(r.name).end()
		}
	}
	r.settled = true
	return r
}

// plainValue returns that of a stored variable that is set, and is neither an array nor a reference.
func (sh *shell) plainValue(name string) (string, bool) {
	for i := len(sh.scopes) - 1; i >= 0; i-- {
		if v := sh.scopes[i].vars[name]; v != nil {
			if !v.isSet || v.attrs&(indexed|associative|nameRef) != 0 {
				break
			}
			return v.value, true
		}
	}
	return "", false
}

// load returns the value of a variable or element, and whether it has one.
func (sh *shell) load(r reference) (string, bool) {
	if r.name == "RANDOM" {
		sh.nextRandom()
	}
	v := sh.find(r.name)
	if !r.settled && (r.subscripted || v != nil && v.attrs&nameRef != 0) {
		r = sh.settle(r)
		v = sh.find(r.name)
	}
	switch {
	case r.index < 0:
		sh.errorf("%s: bad array subscript", r.name)
	case v == nil:
	case v.attrs&associative != 0:
		value, ok := v.table[r.key()]
		return value, ok
	case v.attrs&indexed != 0:
		if e := v.list.find(r.index); e != nil {
			return e.value, true
		}
	case r.index == 0:
		return v.value, v.isSet
	}
	return "", false
}

func (sh *shell) get(name string) string {
	value, _ := sh.load(reference{name: name})
	return value
}
