package awk

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// An array keeps the subscripts that are whole numbers apart, which saves turning them into text.
type array struct {
	dense       []*element       // by index, with nil for the gaps
	sparse      map[int]*element // for an index that lay far past those when it was added
	byText      map[string]*element
	size, added int
	used        bool
}

type element struct {
	cell
	age int
}

const (
	elementBytes = 48
	slotBytes    = 52 // a place in a map
	arrayBytes   = 300
)

// A key is a subscript: an index, or a text if the index is negative.
type key struct {
	text  string
	index int
}

const maxIndex = 999_999_999

func textKey(s string) key {
	if s == "" || len(s) > 9 || s[0] == '0' && len(s) > 1 {
		return key{s, -1}
	}
	index := 0
	for i := range len(s) {
		if !tool.IsDigit(s[i]) {
			return key{s, -1}
		}
		index = index*10 + int(s[i]-'0')
	}
	return key{index: index}
}

func (m *machine) keyOf(v value) key {
	if n := v.number; v.kind == numeric && n >= 0 && n <= maxIndex && n == float64(int(n)) {
		return key{index: int(n)}
	}
	return textKey(m.str(v))
}

func (k key) String() string {
	if k.index < 0 {
		return k.text
	}
	return strconv.Itoa(k.index)
}

// arrayIn returns the array in a cell, which becomes one if it is unset.
func (m *machine) arrayIn(c *cell) *array {
	if c.kind != anArray {
		m.makeArray(c)
	}
	return c.array
}

func (m *machine) makeArray(c *cell) {
	if c.kind != unset {
		meter.Halt(errNotArray)
	}
	m.share(c)
	c.kind, c.array.used = anArray, true
}

// share lets a copy of an unset cell have the same array, should either become one.
func (m *machine) share(c *cell) {
	if c.kind == unset && c.array == nil {
		c.array = meter.Allocated(&m.Meter, new(array), arrayBytes)
	}
}

func (a *array) find(k key) *element {
	switch {
	case k.index < 0:
		return a.byText[k.text]
	case k.index < len(a.dense) && a.dense[k.index] != nil:
		return a.dense[k.index]
	}
	return a.sparse[k.index]
}

// at returns an element, which it adds if need be.
func (m *machine) at(a *array, k key) *cell {
	if e := a.find(k); e != nil {
		return &e.cell
	}
	a.size++
	a.added++
	e, bytes := &element{age: a.added}, elementBytes+slotBytes+len(k.text)
	switch {
	case k.index < 0:
		a.byText = with(a.byText, strings.Clone(k.text), e)
	case k.index >= max(len(a.dense), 2*a.size+8):
		a.sparse = with(a.sparse, k.index, e)
	default:
		if k.index >= len(a.dense) {
			grown := meter.Slice(&m.Meter, make([]*element, k.index+k.index/2+8))
			copy(grown, a.dense)
			a.dense = grown
		}
		a.dense[k.index], bytes = e, elementBytes
	}
	return &meter.Allocated(&m.Meter, e, bytes).cell
}

func with[K comparable](elements map[K]*element, k K, e *element) map[K]*element {
	if elements == nil {
		elements = map[K]*element{}
	}
	elements[k] = e
	return elements
}

func (a *array) remove(k key) {
	switch {
	case a.find(k) == nil:
		return
	case k.index < 0:
		delete(a.byText, k.text)
	case a.sparse[k.index] != nil:
		delete(a.sparse, k.index)
	default:
		a.dense[k.index] = nil
	}
	a.size--
	if a.size == 0 {
		a.clear()
	}
}

func (a *array) clear() { a.dense, a.sparse, a.byText, a.size = nil, nil, nil, 0 }

// fill makes values the elements 1, 2 and so on of an array, and drops the others.
func (m *machine) fill(a *array, values []value) {
	if len(a.byText)+len(a.sparse) > 0 || len(a.dense) > 4*len(values)+64 {
		a.clear()
	}
	for i, v := range values {
		*m.at(a, key{index: i + 1}) = cell{value: v}
	}
	a.remove(key{index: 0})
	for index := len(values) + 1; a.size > len(values); index++ {
		a.remove(key{index: index})
	}
}

// detached copies a short text, which may be part of a whole block of input that it would keep in memory.
func (m *machine) detached(v value) value {
	if v.text != "" && len(v.text) < readSize/16 {
		v.text = m.String(strings.Clone(v.text))
	}
	return v
}
