package awk

import (
	"fmt"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// unsupported are the variables with which gawk does something that this awk does not.
var unsupported = setOf("FUNCTAB LINT PREC ROUNDMODE SYMTAB")

// variable returns a global variable, which it makes if need be.
func (m *machine) variable(name string) *cell {
	switch {
	case unsupported[name]:
		meter.Halt(fmt.Errorf("the variable %s is not supported", name))
	case m.program.functions[name] != nil:
		meter.Halt(fmt.Errorf("%s is a function, and cannot be a variable too", name))
	case m.globals[name] == nil:
		m.globals[name] = new(cell)
	}
	return m.globals[name]
}

func (c *compiler) local(n *node) (index int, ok bool) {
	if c.function != nil {
		index, ok = c.function.params[n.text]
	}
	return index, ok
}

// hasCell reports whether n is a variable or an element, and not a part of the record.
func hasCell(n *node) bool { return n.kind == nIndex || n.kind == tName && !isFieldCount(n) }

// global returns the global variable that n names, or nil.
func (c *compiler) global(n *node) *cell {
	if _, isLocal := c.local(n); isLocal || n.kind != tName || isFieldCount(n) {
		return nil
	}
	if c.program.functions[n.text] != nil {
		c.fail(n, "%s is a function, not an array or a variable", n.text)
	}
	return c.variable(n.text)
}

func (c *compiler) cell(n *node) func() *cell {
	defer c.descend(n)()
	m := c.machine
	if n.kind == nIndex {
		c.checkProcessInfo(n)
		container, subscript := c.array(n.args[0]), c.key(n.args[1:])
		return func() *cell { return m.at(container(), subscript()) }
	}
	if global := c.global(n); global != nil {
		return func() *cell { return global }
	}
	index, _ := c.local(n)
	return func() *cell { return &m.frame[index] }
}

// checkProcessInfo refuses the entries of PROCINFO that gawk has and this awk would leave empty.
func (c *compiler) checkProcessInfo(n *node) {
	if first := n.args[1]; n.text == "PROCINFO" && first.kind == tString && first.text != sortedIn {
		c.fail(n, "PROCINFO[%q] is not supported", first.text)
	}
}

func (c *compiler) array(n *node) func() *array {
	if !hasCell(n) {
		c.fail(n, "expected the name of an array")
	}
	m := c.machine
	if global := c.global(n); global != nil {
		return func() *array { return m.arrayIn(global) }
	}
	place := c.cell(n)
	return func() *array { return m.arrayIn(place()) }
}

func (c *compiler) key(subscripts []*node) func() key {
	m := c.machine
	if len(subscripts) == 1 {
		subscript := c.value(subscripts[0])
		return func() key { return m.keyOf(subscript()) }
	}
	first, rest := c.text(subscripts[0]), each(subscripts[1:], c.value)
	return func() key { return textKey(m.concat(first(), rest, m.subsep)) }
}

func (c *compiler) fieldIndex(n *node) func() int {
	if operand := n.args[0]; operand.kind == tNumber {
		constant := toInt(parseLiteral(operand.text))
		return func() int { return constant }
	}
	source := c.number(n.args[0])
	return func() int {
		index := toInt(source())
		if index < 0 {
			meter.Halt(fmt.Errorf("attempt to access field %d", index))
		}
		return index
	}
}

// assigner compiles the target of an assignment.
func (c *compiler) assigner(n *node) func(value) {
	m := c.machine
	switch {
	case n.kind == "$":
		index := c.fieldIndex(n)
		return func(v value) { m.setField(index(), v) }
	case n.kind == nIndex:
		place := c.cell(n)
		return func(v value) { place().set(m.detached(v)) }
	case isFieldCount(n):
		return func(v value) { m.setFieldCount(toInt(v.num())) }
	}
	place := c.cell(n)
	if name := n.text; c.global(n) != nil && isSplitVariable(name) {
		return func(v value) {
			place().set(v)
			m.splitBy = place()
		}
	}
	return func(v value) { place().set(v) }
}

// A reference is something to read and then change, whose subscripts are evaluated only once.
type reference struct {
	cell  *cell
	field int // if there is no cell; negative for NF
}

func (c *compiler) reference(n *node) func() reference {
	switch {
	case n.kind == "$":
		index := c.fieldIndex(n)
		return func() reference { return reference{field: index()} }
	case isFieldCount(n):
		return func() reference { return reference{field: -1} }
	case hasCell(n):
		place := c.cell(n)
		return func() reference { return reference{cell: place()} }
	}
	temporary := c.value(n)
	return func() reference { return reference{cell: &cell{value: temporary()}} }
}

func (m *machine) load(r reference) value {
	switch {
	case r.cell != nil:
		return r.cell.value
	case r.field < 0:
		return number(float64(m.fieldCount()))
	}
	return m.field(r.field)
}

func (m *machine) store(r reference, v value) {
	switch {
	case r.cell != nil:
		r.cell.set(v)
	case r.field < 0:
		m.setFieldCount(toInt(v.num()))
	default:
		m.setField(r.field, v)
	}
}

func (c *compiler) increment(n *node) func() float64 {
	step, shown := 1.0, 1.0
	if n.text == "--" {
		step, shown = -1, -1
	}
	if n.kind == nPostfix {
		shown = 0
	}
	if hasCell(n.args[0]) {
		place := c.cell(n.args[0])
		return func() float64 {
			target := place()
			old := target.num()
			target.setNumber(old + step)
			return old + shown
		}
	}
	m, place := c.machine, c.reference(n.args[0])
	return func() float64 {
		target := place()
		old := m.load(target).num()
		m.store(target, number(old+step))
		return old + shown
	}
}

// update compiles an assignment such as +=.
func (c *compiler) update(n *node) func() float64 {
	m, place, source, operate := c.machine, c.reference(n.args[0]), c.number(n.args[1]), operation(n.kind)
	return func() float64 {
		operand := source()
		target := place()
		result := operate(m.load(target).num(), operand)
		m.store(target, number(result))
		return result
	}
}

type function struct {
	params map[string]int
	source *node
	body   statement
	levels int      // how deep its body nests
	frames [][]cell // that are not in use
}

func (c *compiler) userCall(n *node) func() value {
	m, f := c.machine, c.program.functions[n.text]
	if extension, ok := extensions[n.text]; ok && f == nil {
		return c.builtinCall(n, extension)
	}
	if f == nil {
		return func() value { // an error only if it comes to that
			meter.Halt(fmt.Errorf("calling undefined function %s", n.text))
			return value{}
		}
	}
	if len(n.args) > len(f.params) {
		c.fail(n, "this call of %s has too many arguments: it takes %d", n.text, len(f.params))
	}
	args := each(n.args, c.argument)
	return func() value {
		frame := m.newFrame(f)
		for i, arg := range args {
			arg(&frame[i])
		}
		return m.invoke(f, frame)
	}
}

// argument compiles what passes an array by reference, and anything else by value.
func (c *compiler) argument(n *node) func(param *cell) {
	if !hasCell(n) {
		source := c.value(n)
		return func(param *cell) { param.value = source() }
	}
	m, place := c.machine, c.cell(n)
	return func(param *cell) {
		source := place()
		m.share(source)
		*param = *source
	}
}

func (m *machine) newFrame(f *function) []cell {
	last := len(f.frames) - 1
	if last < 0 {
		return meter.Slice(&m.Meter, make([]cell, len(f.params)))
	}
	frame := f.frames[last]
	f.frames = f.frames[:last]
	return frame
}

func (m *machine) invoke(f *function, frame []cell) (result value) {
	caller, line := m.frame, m.sourceLine
	m.frame = frame
	m.Enter(f.levels)
	if f.body() == jumpReturn {
		result = m.result
	}
	m.Leave(f.levels)
	m.frame, m.sourceLine = caller, line
	clear(frame)
	f.frames = append(f.frames, frame)
	return result
}
