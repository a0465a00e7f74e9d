package awk

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// An array keeps the subscripts that are whole numbers apart, which saves turning them into text.
type array struct {
	byIndex map[int]*element
	byText  map[string]*element
	added   int
	used    bool
}

type element struct {
	cell
	age int
}

const (
	elementBytes = 100 // with its place in a map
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

func (a *array) size() int { return len(a.byIndex) + len(a.byText) }

func (a *array) find(k key) *element {
	if k.index < 0 {
		return a.byText[k.text]
	}
	return a.byIndex[k.index]
}

// at returns an element, which it adds if need be.
func (m *machine) at(a *array, k key) *cell {
	if e := a.find(k); e != nil {
		return &e.cell
	}
	a.added++
	e := meter.Allocated(&m.Meter, &element{age: a.added}, elementBytes+len(k.text))
	if k.index < 0 {
		if a.byText == nil {
			a.byText = map[string]*element{}
		}
		a.byText[strings.Clone(k.text)] = e
	} else {
		if a.byIndex == nil {
			a.byIndex = map[int]*element{}
		}
		a.byIndex[k.index] = e
	}
	return &e.cell
}

func (a *array) remove(k key) {
	if k.index < 0 {
		delete(a.byText, k.text)
	} else {
		delete(a.byIndex, k.index)
	}
}

func (a *array) clear() { a.byIndex, a.byText = nil, nil }

// fill makes values the elements 1, 2 and so on of an array, and drops the others.
func (m *machine) fill(a *array, values []value) {
	if len(a.byText) > 0 || len(a.byIndex) > 2*len(values)+8 {
		a.clear()
	}
	for i, v := range values {
		*m.at(a, key{index: i + 1}) = cell{value: v}
	}
	if len(a.byIndex) > len(values) {
		for index := range a.byIndex {
			if index == 0 || index > len(values) {
				delete(a.byIndex, index)
			}
		}
	}
}

// detached copies a short text, which may be part of a whole block of input that it would keep in memory.
func (m *machine) detached(v value) value {
	if v.text != "" && len(v.text) < readSize/16 {
		v.text = m.String(strings.Clone(v.text))
	}
	return v
}

type entry struct {
	key
	*element
}

const sortedIn, unsorted = "sorted_in", "@unsorted"

// entries lists an array in one of the orders of PROCINFO["sorted_in"]. Unsorted is ascending if
// all subscripts are whole numbers, and else from the oldest.
func (m *machine) entries(a *array, order string) []entry {
	list := meter.Slice(&m.Meter, make([]entry, 0, a.size()))
	for index, e := range a.byIndex {
		list = append(list, entry{key{index: index}, e})
	}
	for s, e := range a.byText {
		list = append(list, entry{key{s, -1}, e})
	}
	switch {
	case order != unsorted && order != "":
		compare := m.ordering(order)
		slices.SortFunc(list, func(a, b entry) int {
			m.Step()
			return compare(a, b)
		})
	case len(a.byText) == 0:
		slices.SortFunc(list, func(a, b entry) int { return a.index - b.index })
	default:
		slices.SortFunc(list, func(a, b entry) int { return a.age - b.age })
	}
	return list
}

func (m *machine) ordering(name string) func(a, b entry) int {
	if f := m.program.functions[name]; f != nil {
		return func(a, b entry) int {
			frame := m.newFrame(f)
			copy(frame, []cell{{value: text(a.String())}, a.cell, {value: text(b.String())}, b.cell})
			return cmp.Compare(m.invoke(f, frame).num(), 0)
		}
	}
	base, descending := strings.CutSuffix(name, "_desc")
	ascending := strings.HasSuffix(name, "_asc")
	first := map[string]func(a, b entry) int{
		"@ind_str":  func(_, _ entry) int { return 0 },
		"@ind_num":  func(a, b entry) int { return cmp.Compare(a.asIndex(), b.asIndex()) },
		"@val_str":  func(a, b entry) int { return m.compareAs(textual, a.value, b.value) },
		"@val_num":  func(a, b entry) int { return m.compareAs(numeric, a.value, b.value) },
		"@val_type": func(a, b entry) int { return m.compareAs(input, a.value, b.value) },
	}[strings.TrimSuffix(base, "_asc")]
	if first == nil || ascending == descending {
		meter.Halt(fmt.Errorf("%q is neither an order nor a function to sort by", name))
	}
	return func(a, b entry) int {
		if descending {
			a, b = b, a
		}
		if order := first(a, b); order != 0 {
			return order
		}
		return strings.Compare(m.folded(a.String()), m.folded(b.String()))
	}
}

func (k key) asIndex() float64 {
	if k.index < 0 {
		return text(k.text).num()
	}
	return float64(k.index)
}

// compareAs orders two values as texts, as numbers, or, for input, with the numbers before the texts.
// Arrays come last.
func (m *machine) compareAs(as kind, a, b value) int {
	if a.kind == anArray || b.kind == anArray {
		return cmp.Compare(oneIf(a.kind == anArray), oneIf(b.kind == anArray))
	}
	_, aIsNumber := a.asNumber()
	_, bIsNumber := b.asNumber()
	switch {
	case as == input && aIsNumber != bIsNumber:
		return cmp.Compare(oneIf(bIsNumber), oneIf(aIsNumber))
	case as == input && aIsNumber, as == numeric && a.num() != b.num():
		return cmp.Compare(a.num(), b.num())
	}
	return strings.Compare(m.folded(m.str(a)), m.folded(m.str(b)))
}

// sortInto is asort, or asorti if it takes the subscripts.
func (m *machine) sortInto(target, source *array, order string, subscripts bool) int {
	list := m.entries(source, order)
	target.clear()
	for i, e := range list {
		sorted := m.at(target, key{index: i + 1})
		if subscripts {
			sorted.value = text(e.String())
		} else {
			*sorted = e.cell
		}
	}
	return len(list)
}
