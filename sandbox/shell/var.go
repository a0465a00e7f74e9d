package shell

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// attribute is a set of the options of declare, in the order of attributeLetters.
type attribute uint16

const attributeLetters = "aAinrtxlu"

const (
	indexed attribute = 1 << iota
	associative
	integer
	nameRef
	readOnly
	traceable
	exported
	lowerCase
	upperCase
)

func (a attribute) String() (letters string) {
	for bit := range len(attributeLetters) {
		if a&(1<<bit) != 0 {
			letters += attributeLetters[bit : bit+1]
		}
	}
	return letters
}

type variable struct {
	owner *shell // the one that may change it in place
	attrs attribute
	isSet bool
	local bool // it was declared so, though its scope is that of an eval
	value string
	grown *strings.Builder // holds value, with room to append, or is nil
	list  elements
	table map[string]string
	size  int64 // as charged
}

// A scope holds the globals, the locals of one call, or the assignments in front of one command.
type scope struct {
	vars     map[string]*variable
	function bool
	command  string   // that the assignments are in front of
	options  *options // to go back to, after `local -`
}

func (v *variable) isArray() bool { return v.attrs&(indexed|associative) != 0 }

func (v *variable) letters() string {
	if v == nil {
		return ""
	}
	return v.attrs.String()
}

func (v *variable) clone(owner *shell) *variable {
	c := *v
	c.owner, c.grown, c.list, c.table = owner, nil, v.list.clone(), maps.Clone(v.table)
	return &c
}

// keys lists the subscripts in bash's order, which for a table is that of its hash buckets.
func (v *variable) keys() []string {
	switch {
	case v == nil || !v.isSet:
		return nil
	case v.attrs&indexed != 0:
		return v.list.texts(func(e element) string { return strconv.FormatInt(e.index, 10) })
	case v.attrs&associative == 0:
		return []string{"0"}
	}
	buckets, hash := map[uint32][]string{}, fnv.New32()
	for key := range v.table {
		hash.Reset()
		hash.Write([]byte(key))
		buckets[hash.Sum32()%1024] = append(buckets[hash.Sum32()%1024], key)
	}
	keys := make([]string, 0, len(v.table))
	for _, bucket := range slices.Sorted(maps.Keys(buckets)) {
		slices.Sort(buckets[bucket])
		keys = append(keys, buckets[bucket]...)
	}
	return keys
}

func (v *variable) values() []string {
	switch {
	case v == nil || !v.isSet:
		return nil
	case v.attrs&indexed != 0:
		return v.list.texts(func(e element) string { return e.value })
	case v.attrs&associative != 0:
		return mapped(v.keys(), func(key string) string { return v.table[key] })
	}
	return []string{v.value}
}

func (v *variable) count() int {
	if v == nil || !v.isArray() {
		return len(v.values())
	}
	return v.list.count + len(v.table)
}

// end is the index after the last element.
func (v *variable) end() int64 {
	if v == nil || v.attrs&indexed == 0 {
		return 0
	}
	return v.list.end()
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

func (sh *shell) pushScope(s scope) { sh.scopes = append(sh.scopes, s) }

func (sh *shell) popScope() {
	top := sh.scopes[len(sh.scopes)-1]
	sh.scopes = sh.scopes[:len(sh.scopes)-1]
	for name, v := range top.vars {
		sh.forget(v)
		if name == "GLOBIGNORE" {
			sh.options[dotGlob] = sh.get(name) != ""
		}
	}
	if top.options != nil {
		copy(sh.options[:firstShopt], top.options[:])
	}
}

func (sh *shell) forget(v *variable) {
	if v.owner == sh {
		sh.keep(-v.size)
	}
}

// scopeOf returns the innermost scope that has name, or else the global one.
func (sh *shell) scopeOf(name string) int {
	i := len(sh.scopes) - 1
	for i > 0 && sh.scopes[i].vars[name] == nil {
		i--
	}
	return i
}

// localScope is that of the running function, or else the global one.
func (sh *shell) localScope() int {
	i := len(sh.scopes) - 1
	for i > 0 && !sh.scopes[i].function {
		i--
	}
	return i
}

// find returns a variable to read, or nil. It does not follow references.
func (sh *shell) find(name string) *variable {
	for i := len(sh.scopes) - 1; i >= 0; i-- {
		v := sh.scopes[i].vars[name]
		if v != nil && name != "SHELLOPTS" && name != "BASHOPTS" {
			return v
		}
	}
	return sh.computed(name)
}

// declareIn returns the variable name of a scope, made if need be, and ready to be changed.
func (sh *shell) declareIn(scope int, name string) *variable {
	v := sh.scopes[scope].vars[name]
	switch {
	case name == nowhere:
		sh.leave(jumpFail, 1)
	case v == nil:
		if outer := sh.find(name); outer != nil && outer.attrs&readOnly != 0 {
			sh.abort("%s: readonly variable", name)
		}
		v = &variable{owner: sh}
		sh.resize(v, 2*cost(name))
	case v.owner != sh:
		sh.keep(v.size)
		v = v.clone(sh)
	default:
		return v
	}
	if sh.scopes[scope].vars == nil {
		sh.scopes[scope].vars = map[string]*variable{}
	}
	sh.scopes[scope].vars[strings.Clone(name)] = v
	return v
}

// writable is declareIn for the variable that name means here.
func (sh *shell) writable(name string) *variable { return sh.declareIn(sh.scopeOf(name), name) }

func (sh *shell) resize(v *variable, delta int64) {
	if delta != 0 {
		v.size += delta
		sh.keep(delta)
	}
}

// names lists, sorted, the variables that can be seen and that have some attributes.
func (sh *shell) names(with attribute) []string {
	var names []string
	for i, s := range sh.scopes {
		for name, v := range s.vars {
			if v.attrs&with == with && sh.scopeOf(name) == i {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// setNames lists the variables that have a value.
func (sh *shell) setNames() []string {
	return slices.DeleteFunc(sh.names(0), func(name string) bool { return !sh.find(name).isSet })
}
