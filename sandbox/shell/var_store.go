package shell

import (
	"strconv"
	"strings"
	"unicode"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

func (sh *shell) set(name, value string) { sh.store(reference{name: name}, value) }

// changeable returns a variable whose value is about to change.
func (sh *shell) changeable(name string) *variable {
	v := sh.writable(name)
	if v.attrs&readOnly != 0 {
		sh.abort("%s: readonly variable", name)
	}
	if sh.options[allExport] {
		v.attrs |= exported
	}
	return v
}

// store gives a variable or element a value.
func (sh *shell) store(r reference, value string) { sh.storeSettled(sh.settle(r), value) }

// storeSettled is store without following a reference or evaluating a subscript.
func (sh *shell) storeSettled(r reference, value string) {
	if sh.storeSpecial(r, value) {
		return
	}
	v := sh.changeable(r.name)
	isTable := v.attrs&associative != 0
	if r.index < 0 || r.all && !isTable || isTable && r.key() == "" {
		sh.abort("%s: bad array subscript", r)
	}
	value = sh.converted(v, value)
	if r.subscripted && !v.isArray() {
		v.makeArray(indexed)
	}
	growth := cost(value)
	switch {
	case isTable:
		previous, ok := v.table[r.key()]
		if ok {
			growth -= cost(previous)
		} else {
			growth += cost(r.key())
		}
		v.table[strings.Clone(r.key())] = value
	case v.attrs&indexed != 0:
		if e := v.list.find(r.index); e != nil {
			growth -= cost(e.value)
			e.value = value
		} else {
			v.list.insert(element{r.index, value})
		}
	default:
		if v.isSet {
			growth -= cost(v.value)
		}
		v.value, v.grown = value, nil
	}
	v.isSet = true
	sh.resize(v, growth)
}

// converted returns a value as the attributes of v would have it.
func (sh *shell) converted(v *variable, value string) string {
	switch {
	case v.attrs&nameRef != 0:
		sh.checkNameRef(value)
	case v.attrs&integer != 0:
		return strconv.FormatInt(sh.evaluate(value), 10)
	case v.attrs&lowerCase != 0:
		return sh.recase(value, unicode.ToLower, nil)
	case v.attrs&upperCase != 0:
		return sh.recase(value, unicode.ToUpper, nil)
	}
	return strings.Clone(value) // a short part must not keep a long string alive
}

func (sh *shell) checkNameRef(target string) {
	name, _, _ := strings.Cut(target, "[")
	if !syntax.IsName(name) {
		sh.abort("`%s': invalid variable name for name reference", target)
	}
}

// longValue is the length from which appending no longer copies a value.
const longValue = 256

// appendTo is name+=more.
func (sh *shell) appendTo(r reference, more string) {
	r = sh.settle(r)
	old, _ := sh.load(r)
	switch v := sh.scopes[sh.scopeOf(r.name)].vars[r.name]; {
	case v != nil && v.attrs&integer != 0:
		sh.storeNumber(r, sh.evaluate(old)+sh.evaluate(more))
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
	scope := sh.scopeOf(r.name)
	switch v := sh.find(r.name); {
	case v == nil:
	case v.attrs&readOnly != 0:
		sh.abort("%s: cannot unset: readonly variable", r.name)
	case sh.scopes[scope].vars[r.name] == nil: // it is computed
	case r.all && v.attrs&indexed != 0:
		v = sh.writable(r.name)
		sh.empty(r.name, v)
		v.isSet = true
	case r.subscripted && v.isArray():
		sh.removeElement(sh.settle(r))
	case r.subscripted && (r.all || sh.settle(r).index != 0):
		sh.abort("%s: not an array variable", r.name)
	case scope > 0 && (sh.scopes[scope].function || v.local) && (scope >= sh.localScope() || sh.options[localVarUnset]): // it stays local
		v = sh.writable(r.name)
		sh.empty(r.name, v)
		v.attrs, v.table = 0, nil
	default:
		sh.forget(v)
		delete(sh.scopes[scope].vars, r.name)
	}
	switch r.name {
	case "GLOBIGNORE":
		sh.options[dotGlob] = false
	case "POSIXLY_CORRECT":
		sh.options[posixMode] = false
	case "OPTIND":
		sh.optionOffset = 0
	}
}

func (sh *shell) removeElement(r reference) {
	if r.index < 0 {
		sh.abort("[%s]: bad array subscript", r.subscript)
	}
	v := sh.writable(r.name)
	if value, ok := v.table[r.subscript]; ok {
		sh.resize(v, -cost(value)-cost(r.subscript))
		delete(v.table, r.subscript)
	} else if e := v.list.find(r.index); e != nil {
		sh.resize(v, -cost(e.value))
		v.list.remove(r.index)
	}
}
