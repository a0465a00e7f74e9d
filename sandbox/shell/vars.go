package shell

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// attribute is a set of the options of declare, in the order of attributeLetters.
type attribute uint16

const attributeLetters = "aAinrxlu"

const (
	indexed attribute = 1 << iota
	associative
	integer
	nameRef
	readOnly
	exported
	lowerCase
	upperCase
)

type variable struct {
	owner *shell // the one that may change it in place
	attrs attribute
	isSet bool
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
}

func (v *variable) isArray() bool { return v.attrs&(indexed|associative) != 0 }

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

func (sh *shell) pushScope(function bool) {
	sh.scopes = append(sh.scopes, scope{vars: map[string]*variable{}, function: function})
}

func (sh *shell) popScope() {
	for _, v := range sh.scopes[len(sh.scopes)-1].vars {
		sh.forget(v)
	}
	sh.scopes = sh.scopes[:len(sh.scopes)-1]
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

// find returns a variable to read, or nil. It does not follow references.
func (sh *shell) find(name string) *variable {
	for _, s := range slices.Backward(sh.scopes) {
		if v := s.vars[name]; v != nil {
			return v
		}
	}
	return sh.computed(name)
}

// computed returns one of the variables that the shell works out when asked.
func (sh *shell) computed(name string) *variable {
	number := func(n int) *variable { return &variable{isSet: true, value: strconv.Itoa(n)} }
	array := func(values []string) *variable {
		v := &variable{attrs: indexed, isSet: len(values) > 0}
		for i, value := range values {
			v.list.insert(element{int64(i), value})
		}
		return v
	}
	innermostFirst := func(names []string) *variable {
		names = slices.Clone(names)
		slices.Reverse(names)
		return array(names)
	}
	switch name {
	case "RANDOM":
		return number(rand.IntN(1 << 15))
	case "LINENO":
		return number(int(sh.line))
	case "SECONDS":
		return number(int(time.Since(sh.started).Seconds()))
	case "EPOCHSECONDS":
		return number(int(time.Now().Unix()))
	case "EPOCHREALTIME":
		now := time.Now()
		return &variable{isSet: true, value: fmt.Sprintf("%d.%06d", now.Unix(), now.Nanosecond()/1000)}
	case "BASHPID":
		return number(sh.ownPID)
	case "BASH_COMMAND":
		if sh.current != nil {
			return &variable{isSet: true, value: sh.sourceText(sh.current)}
		}
	case "BASH_SUBSHELL":
		return number(sh.subshells)
	case "UID", "EUID":
		return number(0)
	case "_":
		return &variable{isSet: true, value: sh.lastWord}
	case "PIPESTATUS":
		return array(mapped(sh.pipeStatus, strconv.Itoa))
	case "BASH_VERSINFO":
		return array([]string{"5", "2", "0"})
	case "FUNCNAME":
		return innermostFirst(sh.calls)
	case "BASH_SOURCE":
		return innermostFirst(sh.sources)
	}
	return nil
}

// declareIn returns the variable name of a scope, made if need be, and ready to be changed.
func (sh *shell) declareIn(scope int, name string) *variable {
	v := sh.scopes[scope].vars[name]
	switch {
	case v == nil:
		if outer := sh.find(name); outer != nil && outer.attrs&readOnly != 0 {
			sh.discard("%s: readonly variable", name)
		}
		v = &variable{owner: sh}
		sh.resize(v, 2*cost(name))
	case v.owner != sh:
		sh.keep(v.size)
		v = v.clone(sh)
	}
	sh.scopes[scope].vars[name] = v
	return v
}

// writable is declareIn for the variable that name means here.
func (sh *shell) writable(name string) *variable { return sh.declareIn(sh.scopeOf(name), name) }

func (sh *shell) resize(v *variable, delta int64) {
	v.size += delta
	sh.keep(delta)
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
