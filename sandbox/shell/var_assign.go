package shell

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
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

// target is the assignment up to its value.
func (a assignment) target() string {
	if a.appends {
		return a.String() + "+="
	}
	return a.String() + "="
}

// word is the assignment as an argument of a command.
func (a assignment) word() string {
	if a.isArray {
		return a.name
	}
	return a.target() + a.value
}

// items spells the elements of an array.
func (a assignment) items(quoted func(string) string) string {
	return strings.Join(mapped(a.elements, func(e assignment) string {
		if e.subscripted {
			return "[" + quoted(e.subscript) + "]=" + quoted(e.value)
		}
		return quoted(e.value)
	}), " ")
}

// expandAssignment is told if the variable is about to become an associative array.
func (sh *shell) expandAssignment(node *syntax.Assign, isTable bool) assignment {
	a := assignment{appends: node.Appends, isArray: node.Value == nil}
	if a.isArray {
		_, v := sh.follow(reference{name: node.Name})
		a.elements = sh.expandElements(node.Items, isTable || v != nil && v.attrs&associative != 0)
	} else {
		a.value = sh.assignedValue(node.Value)
	}
	a.reference = sh.subscripted(node.Name, node.Index)
	if node.Index != nil && node.Index.Text == "" {
		sh.abort("%s: bad array subscript", a.reference)
	}
	return a
}

func (sh *shell) expandElements(items []*syntax.Word, isTable bool) (elements []assignment) {
	for _, item := range items {
		switch {
		case item.Assign != nil:
			elements = append(elements, sh.expandAssignment(item.Assign, false))
		case isTable:
			elements = append(elements, assignment{value: sh.literal(item)})
		default:
			elements = appendElements(elements, sh.fields(item))
		}
	}
	return elements
}

func appendElements(elements []assignment, values []string) []assignment {
	elements = slices.Grow(elements, len(values))
	for _, value := range values {
		elements = append(elements, assignment{value: value})
	}
	return elements
}

func (sh *shell) setArray(name string, values []string) {
	sh.assignArray(assignment{reference: reference{name: name}, elements: appendElements(nil, values)})
}

func (sh *shell) assign(a assignment) {
	switch {
	case a.isArray:
		sh.assignArray(a)
	case a.appends:
		sh.appendTo(a.reference, a.value)
	default:
		sh.store(a.reference, a.value)
	}
}

func (sh *shell) assignArray(a assignment) {
	r, _ := sh.follow(a.reference)
	if r.subscripted {
		sh.abort("%s: cannot assign list to array member", r)
	}
	v := sh.changeable(r.name)
	v.attrs &^= nameRef
	if !v.isArray() {
		v.makeArray(indexed)
	}
	if !a.appends {
		sh.empty(r.name, v)
	}
	v.isSet = true
	if v.attrs&associative != 0 {
		sh.assignTable(r.name, a.elements)
		return
	}
	next := v.list.end()
	for _, e := range a.elements {
		sh.step()
		if e.subscripted {
			e.name = r.name
			e.reference = sh.settle(e.reference)
		} else {
			e.reference = elementOf(r.name, next)
		}
		sh.assign(e)
		next = e.index + 1
	}
}

func (sh *shell) assignTable(name string, elements []assignment) {
	for i := 0; i < len(elements); i++ {
		sh.step()
		e := elements[i]
		if !e.subscripted && elements[0].subscripted {
			sh.errorf("%s: %s: must use subscript when assigning associative array", name, e.value)
			continue
		}
		if !e.subscripted { // keys and values take turns
			e.subscript, e.value, e.subscripted = e.value, "", true
			i++
			if i < len(elements) {
				e.value = elements[i].value
			}
		}
		e.name = name
		sh.assign(e)
	}
}
