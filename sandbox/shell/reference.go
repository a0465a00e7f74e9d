package shell

import (
	"strconv"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

// A reference names a variable or one of its elements.
type reference struct {
	name        string
	subscript   string // expanded, but not yet evaluated
	subscripted bool
}

func (r reference) all() bool { return r.subscripted && (r.subscript == "@" || r.subscript == "*") }

func (r reference) String() string {
	if r.subscripted {
		return r.name + "[" + r.subscript + "]"
	}
	return r.name
}

// parseReference reads name or name[subscript] from a builtin's argument or a variable's value.
func (sh *shell) parseReference(text string) (reference, bool) {
	name, rest, subscripted := strings.Cut(text, "[")
	subscript, closed := strings.CutSuffix(rest, "]")
	if strings.ContainsAny(subscript, `$"`) {
		if word, err := parseFragment(sh, strings.ReplaceAll(subscript, `"`, ""), (*syntax.Parser).Document); err == nil {
			subscript = sh.literal(word)
		}
	}
	return reference{name, subscript, subscripted}, syntax.ValidName(name) && subscripted == closed
}

func (sh *shell) mustReference(text string) reference {
	r, ok := sh.parseReference(text)
	if !ok {
		sh.discard("`%s': not a valid identifier", text)
	}
	return r
}

const maxNameRefs = 8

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
		r.name = target.name
		if target.subscripted {
			r = target
		}
	}
	sh.discard("%s: circular name reference", r.name)
	return r, nil
}

// settle evaluates the subscript of an indexed array, so that its side effects happen once.
func (sh *shell) settle(r reference) (reference, int64) {
	r, v := sh.follow(r)
	if !r.subscripted || v != nil && v.attrs&associative != 0 {
		return r, 0
	}
	index := sh.evaluate(r.subscript)
	v = sh.find(r.name)
	if index < 0 && v != nil {
		index += v.list.end()
	}
	r.subscript = strconv.FormatInt(index, 10)
	return r, index
}

func (r reference) key() string {
	if r.subscripted {
		return r.subscript
	}
	return "0"
}

// load returns the value of a variable or element, and whether it has one.
func (sh *shell) load(r reference) (string, bool) {
	r, v := sh.follow(r)
	index := int64(0)
	if r.subscripted {
		r, index = sh.settle(r)
		v = sh.find(r.name)
	}
	switch {
	case v == nil:
	case v.attrs&associative != 0:
		value, ok := v.table[r.key()]
		return value, ok
	case v.attrs&indexed != 0:
		if e := v.list.find(index); e != nil {
			return e.value, true
		}
	case index == 0:
		return v.value, v.isSet
	}
	return "", false
}

func (sh *shell) get(name string) string {
	value, _ := sh.load(reference{name: name})
	return value
}

func (sh *shell) set(name, value string) { sh.store(reference{name: name}, value) }

// changeable returns a variable whose value is about to change.
func (sh *shell) changeable(name string) *variable {
	v := sh.writable(name)
	if v.attrs&readOnly != 0 {
		sh.discard("%s: readonly variable", name)
	}
	if sh.options&allExport != 0 {
		v.attrs |= exported
	}
	return v
}

// store gives a variable or element a value.
func (sh *shell) store(r reference, value string) {
	r, index := sh.settle(r)
	sh.storeSettled(r, index, value)
}

// storeSettled is store for what settle returns. For an indexed array, it reads no subscript.
func (sh *shell) storeSettled(r reference, index int64, value string) {
	if index < 0 {
		sh.discard("%s: bad array subscript", r.name)
	}
	switch r.name {
	case "RANDOM", "_":
		return
	case "SECONDS":
		sh.started = time.Now().Add(-time.Duration(sh.evaluate(value)) * time.Second)
		return
	case "OPTIND":
		sh.optionOffset = 0
	}
	v := sh.changeable(r.name)
	switch {
	case v.attrs&integer != 0:
		value = strconv.FormatInt(sh.evaluate(value), 10)
	case v.attrs&lowerCase != 0:
		value = mapBytes(value, toLower)
	case v.attrs&upperCase != 0:
		value = mapBytes(value, toUpper)
	default:
		value = strings.Clone(value) // a short part must not keep a long string alive
	}
	if r.subscripted && !v.isArray() {
		v.makeArray(indexed)
	}
	old := int64(0)
	switch {
	case v.attrs&associative != 0:
		if previous, ok := v.table[r.key()]; ok {
			old = cost(previous) + cost(r.key())
		}
		v.table[strings.Clone(r.key())] = value
		old -= cost(r.key())
	case v.attrs&indexed != 0:
		if e := v.list.find(index); e != nil {
			old, e.value = cost(e.value), value
		} else {
			v.list.insert(element{index, value})
		}
	default:
		if v.isSet {
			old = cost(v.value)
		}
		v.value, v.grown = value, nil
	}
	v.isSet = true
	sh.resize(v, cost(value)-old)
}

// makeArray turns a plain variable into an array, whose first element is the old value.
func (v *variable) makeArray(kind attribute) {
	v.attrs |= kind
	if kind == associative {
		v.table = map[string]string{}
		if v.isSet {
			v.table["0"] = v.value
		}
	} else if v.isSet {
		v.list.insert(element{0, v.value})
	}
	v.value, v.grown = "", nil
}

// empty takes away a variable's value, and leaves its attributes.
func (sh *shell) empty(name string, v *variable) {
	sh.resize(v, 2*cost(name)-v.size)
	v.value, v.grown, v.list, v.isSet = "", nil, elements{}, false
	if v.table != nil {
		v.table = map[string]string{}
	}
}

// remove unsets a variable or element.
func (sh *shell) remove(r reference) {
	v := sh.find(r.name)
	switch scope := sh.scopeOf(r.name); {
	case v == nil:
	case v.attrs&readOnly != 0:
		sh.discard("%s: cannot unset: readonly variable", r.name)
	case r.subscripted && !r.all() && v.isArray():
		r, index := sh.settle(r)
		v = sh.writable(r.name)
		if value, ok := v.table[r.subscript]; ok {
			sh.resize(v, -cost(value)-cost(r.subscript))
			delete(v.table, r.subscript)
		} else if e := v.list.find(index); e != nil {
			sh.resize(v, -cost(e.value))
			v.list.remove(index)
		}
	case scope > 0 && scope == sh.localScope(): // it stays local
		v = sh.writable(r.name)
		sh.empty(r.name, v)
		v.attrs, v.table = 0, nil
	default:
		sh.forget(v)
		delete(sh.scopes[scope].vars, r.name)
	}
}

// localScope is that of the running function, or else the global one.
func (sh *shell) localScope() int {
	i := len(sh.scopes) - 1
	for i > 0 && !sh.scopes[i].function {
		i--
	}
	return i
}
