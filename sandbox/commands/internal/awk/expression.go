package awk

import (
	"fmt"
	"math"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// An expression is compiled for the type that its user needs: test, number, text or value. Each
// kind of node belongs to one of them, and the others convert its result.

func isTest(n *node) bool {
	switch n.kind {
	case "||", "&&", "in", "~", "!~", "<", "<=", "==", "!=", ">=", ">", tRegexp:
		return true
	}
	return n.kind == nUnary && n.text == "!"
}

func isNumeric(n *node) bool {
	switch n.kind {
	case tNumber, "+", "-", "*", "/", "%", "^", "+=", "-=", "*=", "/=", "%=", "^=", "++", "--", nPostfix, nUnary, "getline":
		return true
	}
	return isTest(n) || isFieldCount(n)
}

func isFieldCount(n *node) bool { return n.kind == tName && n.text == "NF" }

// ungrouped takes away the parentheses around an expression.
func (c *compiler) ungrouped(n *node) *node {
	for n.kind == nGroup {
		if len(n.args) > 1 {
			c.fail(n, "a list in parentheses needs \"in\" behind it")
		}
		n = n.args[0]
	}
	return n
}

func (c *compiler) value(n *node) func() value {
	n = c.ungrouped(n)
	if isNumeric(n) {
		result := c.number(n)
		return func() value { return number(result()) }
	}
	defer c.descend(n)()
	m := c.machine
	switch n.kind {
	case tString:
		constant := text(n.text)
		return func() value { return constant }
	case "$":
		index := c.fieldIndex(n)
		return func() value { return m.field(index()) }
	case "=":
		assign, source := c.assigner(n.args[0]), c.value(n.args[1])
		return func() value {
			v := source()
			assign(v)
			return v
		}
	case "?":
		test, then, otherwise := c.test(n.args[0]), c.value(n.args[1]), c.value(n.args[2])
		return func() value {
			if test() {
				return then()
			}
			return otherwise()
		}
	case nConcat:
		first, rest := c.text(n.args[0]), each(n.args[1:], c.value)
		return func() value { return text(m.concat(first(), rest, nil)) }
	case tCall:
		return c.userCall(n)
	case tBuiltin:
		return c.builtinCall(n, builtins[n.text])
	}
	if global := c.global(n); global != nil {
		return func() value { return global.value }
	}
	place := c.cell(n)
	return func() value { return place().value }
}

// concat adds to first the values of rest, each behind the separator if there is one.
func (m *machine) concat(first string, rest []func() value, separator *cell) string {
	base := m.push(rest)
	tail := m.scratch[:0]
	for _, v := range m.stack[base:] {
		if separator != nil {
			tail = m.appendValue(tail, separator.value, m.convfmt)
		}
		tail = m.appendValue(tail, v, m.convfmt)
		meter.Fit(len(tail))
	}
	m.pop(base)
	m.keepScratch(tail)
	return m.Concat(first, string(tail))
}

// keepScratch keeps a buffer for the next use, unless it is large.
func (m *machine) keepScratch(buf []byte) {
	if cap(buf) <= readSize {
		m.scratch = buf
	}
}

func (c *compiler) text(n *node) func() string {
	if n.kind == tString {
		return func() string { return n.text }
	}
	m, source := c.machine, c.value(n)
	return func() string { return m.str(source()) }
}

func (c *compiler) number(n *node) func() float64 {
	n = c.ungrouped(n)
	if isTest(n) {
		test := c.test(n)
		return func() float64 { return oneIf(test()) }
	}
	if global := c.global(n); global != nil {
		return func() float64 { return global.num() }
	}
	if !isNumeric(n) {
		source := c.value(n)
		return func() float64 { return source().num() }
	}
	defer c.descend(n)()
	switch m := c.machine; n.kind {
	case tNumber:
		constant := parseLiteral(n.text)
		return func() float64 { return constant }
	case tName:
		return func() float64 { return float64(m.fieldCount()) }
	case nUnary:
		operand := c.number(n.args[0])
		if n.text == "+" {
			return operand
		}
		return func() float64 { return -operand() }
	case "getline":
		return c.getline(n)
	case "++", "--", nPostfix:
		return c.increment(n)
	case "+", "-", "*", "/", "%", "^":
		return arithmetic(n.kind, c.number(n.args[0]), c.number(n.args[1]))
	}
	return c.update(n)
}

func arithmetic(operator string, left, right func() float64) func() float64 {
	switch operator {
	case "+":
		return func() float64 { return left() + right() }
	case "-":
		return func() float64 { return left() - right() }
	case "*":
		return func() float64 { return left() * right() }
	}
	operate := operation(operator)
	return func() float64 { return operate(left(), right()) }
}

// operation returns the arithmetic of an operator such as + or +=.
func operation(operator string) func(x, y float64) float64 {
	switch operator[0] {
	case '+':
		return func(x, y float64) float64 { return x + y }
	case '-':
		return func(x, y float64) float64 { return x - y }
	case '*':
		return func(x, y float64) float64 { return x * y }
	case '/':
		return func(x, y float64) float64 { return x / divisor(y, operator) }
	case '%':
		return func(x, y float64) float64 { return remainder(x, divisor(y, operator)) }
	}
	return math.Pow
}

func remainder(x, y float64) float64 {
	if x >= 0 && x < 1<<53 && y >= 1 && y < 1<<53 && x == float64(int64(x)) && y == float64(int64(y)) {
		return float64(int64(x) % int64(y)) // many times faster
	}
	return math.Mod(x, y)
}

func divisor(y float64, operator string) float64 {
	if y == 0 {
		meter.Halt(fmt.Errorf("division by zero in %s", operator))
	}
	return y
}

// test compiles a condition. One that was left out is true.
func (c *compiler) test(n *node) func() bool {
	if n == nil {
		return func() bool { return true }
	}
	n = c.ungrouped(n)
	if !isTest(n) {
		source := c.value(n)
		return func() bool { return source().isTrue() }
	}
	defer c.descend(n)()
	switch m := c.machine; n.kind {
	case nUnary:
		operand := c.test(n.args[0])
		return func() bool { return !operand() }
	case "&&":
		left, right := c.test(n.args[0]), c.test(n.args[1])
		return func() bool { return left() && right() }
	case "||":
		left, right := c.test(n.args[0]), c.test(n.args[1])
		return func() bool { return left() || right() }
	case "in":
		container, subscript := c.array(n.args[0]), c.key(n.args[1:])
		return func() bool { return container().find(subscript()) != nil }
	case tRegexp:
		pattern := c.regexp(n)
		return func() bool { return m.matches(pattern(), m.line()) }
	case "~", "!~":
		subject, pattern, wanted := c.text(n.args[0]), c.regexp(n.args[1]), n.kind == "~"
		return func() bool {
			s := subject()
			return m.matches(pattern(), s) == wanted
		}
	}
	return c.comparison(n)
}

func (c *compiler) comparison(n *node) func() bool {
	m, left := c.machine, c.value(n.args[0])
	right := c.value(n.args[1])
	less := slices.Contains([]string{"<", "<=", "!="}, n.kind)
	equal := slices.Contains([]string{"<=", "==", ">="}, n.kind)
	greater := slices.Contains([]string{">", ">=", "!="}, n.kind)
	return func() bool {
		a, b := left(), right()
		x, y := a.number, b.number
		if a.kind != numeric || b.kind != numeric {
			x, y = m.operands(a, b)
		}
		switch {
		case x < y:
			return less
		case x == y:
			return equal
		case x > y:
			return greater
		}
		return less && greater // only != holds for NaN
	}
}
