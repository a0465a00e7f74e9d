package awk

import (
	"errors"
	"fmt"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A statement runs, and says how it ended.
type statement func() jump

type jump uint8

const (
	jumpNone jump = iota
	jumpBreak
	jumpContinue
	jumpReturn
	jumpNext
	jumpNextFile
)

// errExit is the halt of the statement exit.
var errExit = errors.New("exit")

// compiler turns nodes into closures over a machine.
type compiler struct {
	*machine
	section          string // BEGIN, END, BEGINFILE, ENDFILE, or "" for rules and functions
	function         *function
	loops, switches  int
	nesting, deepest int
}

func (c *compiler) fail(n *node, format string, args ...any) {
	meter.Halt(&syntaxError{n.line, fmt.Sprintf(format, args...)})
}

// descend is called by all that compiles the parts of a node. It returns what undoes it.
func (c *compiler) descend(n *node) func() {
	c.nesting++
	c.deepest = max(c.deepest, c.nesting)
	if c.nesting > meter.MaxNesting {
		c.fail(n, tooDeep, meter.MaxNesting)
	}
	c.Enter(4)
	return func() {
		c.nesting--
		c.Leave(4)
	}
}

func nothing() jump { return jumpNone }

func (c *compiler) statement(n *node) statement {
	if n == nil {
		return nothing
	}
	defer c.descend(n)()
	m, line := c.machine, n.line
	switch n.kind {
	case nBlock:
		return sequence(each(n.args, c.statement))
	case "if":
		test, then, otherwise := c.test(n.args[0]), c.statement(n.args[1]), c.statement(n.args[2])
		return func() jump {
			m.sourceLine = line
			if test() {
				return then()
			}
			return otherwise()
		}
	case "while", "do", "for":
		return c.loop(n)
	case nForIn:
		return c.onLine(line, c.forIn(n))
	case "switch":
		return c.onLine(line, c.switchCases(n))
	case "break", "continue", "next", "nextfile":
		return c.jump(n)
	case "exit":
		return c.onLine(line, c.exit(n.args[0]))
	case "return":
		return c.leave(n)
	case "delete":
		return c.onLine(line, c.delete(n.args[0]))
	case "print", "printf":
		return c.print(n)
	}
	if isNumeric(n) {
		effect := c.number(n)
		return func() jump {
			m.sourceLine = line
			effect()
			return jumpNone
		}
	}
	effect := c.value(n)
	return func() jump {
		m.sourceLine = line
		effect()
		return jumpNone
	}
}

// onLine makes a statement note its line for messages. The most frequent ones do so themselves, to save a call.
func (m *machine) onLine(line int, s statement) statement {
	return func() jump {
		m.sourceLine = line
		return s()
	}
}

func each[T any](nodes []*node, compile func(*node) T) []T {
	compiled := make([]T, len(nodes))
	for i, n := range nodes {
		compiled[i] = compile(n)
	}
	return compiled
}

func sequence(statements []statement) statement {
	if len(statements) == 1 {
		return statements[0]
	}
	return func() jump {
		for _, s := range statements {
			if j := s(); j != jumpNone {
				return j
			}
		}
		return jumpNone
	}
}

func (c *compiler) loopBody(n *node) statement {
	c.loops++
	defer func() { c.loops-- }()
	return c.statement(n)
}

// leavesLoop reports whether a loop whose body ended so is over.
func (j jump) leavesLoop() bool { return j != jumpNone && j != jumpContinue }

// outside is how a loop or a switch ends that j has left.
func (j jump) outside() jump {
	if j == jumpBreak {
		return jumpNone
	}
	return j
}

func (c *compiler) loop(n *node) statement {
	m, bodyFirst := c.machine, n.kind == "do"
	start, test, step, body := c.statement(n.args[0]), c.test(n.args[1]), c.statement(n.args[2]), c.loopBody(n.args[3])
	return func() jump {
		m.sourceLine = n.line
		start()
		for more := bodyFirst || test(); more; more = test() {
			if j := body(); j.leavesLoop() {
				return j.outside()
			}
			m.sourceLine = n.line
			m.Step()
			step()
		}
		return jumpNone
	}
}

func (c *compiler) forIn(n *node) statement {
	m, assign, subject, body := c.machine, c.assigner(n.args[0]), c.array(n.args[1]), c.loopBody(n.args[2])
	return func() jump {
		order := unsorted
		if e := m.procinfo.array.find(textKey(sortedIn)); e != nil {
			order = m.str(e.value)
		}
		a := subject()
		numbered := len(a.byText) == 0 // as in gawk, where such subscripts compare as numbers
		for _, e := range m.entries(a, order) {
			if numbered {
				assign(number(float64(e.index)))
			} else {
				assign(text(e.String()))
			}
			if j := body(); j.leavesLoop() {
				return j.outside()
			}
			m.Step()
		}
		return jumpNone
	}
}

func (c *compiler) switchCases(n *node) statement {
	m, subject := c.machine, c.value(n.args[0])
	var labels []func(value) bool
	var bodies []statement
	fallback := len(n.args) / 2
	c.switches++
	for i := 1; i < len(n.args); i += 2 {
		label := func(value) bool { return false }
		switch source := n.args[i]; {
		case source == nil:
			fallback = len(labels)
		case source.kind == tRegexp:
			pattern := c.regexp(source)
			label = func(v value) bool { return m.matches(pattern(), m.str(v)) }
		default:
			constant := c.value(source)
			label = func(v value) bool {
				x, y := m.operands(v, constant())
				return x == y
			}
		}
		labels, bodies = append(labels, label), append(bodies, c.statement(n.args[i+1]))
	}
	c.switches--
	return func() jump {
		v := subject()
		for i, label := range labels {
			if label(v) {
				return sequence(bodies[i:])().outside()
			}
		}
		return sequence(bodies[fallback:])().outside()
	}
}

func (c *compiler) jump(n *node) statement {
	j := map[string]jump{"break": jumpBreak, "continue": jumpContinue, "next": jumpNext, "nextfile": jumpNextFile}[n.kind]
	switch {
	case j == jumpBreak && c.loops+c.switches == 0, j == jumpContinue && c.loops == 0:
		c.fail(n, "%s illegal outside a loop", n.kind)
	case j < jumpNext, j == jumpNextFile && c.section == "BEGINFILE":
	case c.section != "":
		c.fail(n, "illegal use of %s from %s, which has no record to skip", n.kind, c.section)
	case c.function != nil:
		m := c.machine
		m.farJumps = true
		return func() jump {
			if !m.inRules {
				m.sourceLine = n.line
				meter.Halt(fmt.Errorf("%s is illegal inside a function that BEGIN or END has called", n.kind))
			}
			panic(j)
		}
	}
	return func() jump { return j }
}

// catchJumps lets the functions that rules call say next or nextfile.
func (m *machine) catchJumps(rules statement) statement {
	return func() (j jump) {
		m.inRules = true
		defer func() {
			m.inRules = false
			switch reason := recover().(type) {
			case nil:
			case jump:
				j, m.stack = reason, m.stack[:0]
				m.Unwind()
			default:
				panic(reason)
			}
		}()
		return rules()
	}
}

func (c *compiler) exit(status *node) statement {
	m, code := c.machine, func() float64 { return float64(c.status) }
	if status != nil {
		code = c.number(status)
	}
	return func() jump {
		m.status = toInt(code()) & 0xff
		meter.Halt(errExit)
		return jumpNone
	}
}

func (c *compiler) leave(n *node) statement {
	if c.function == nil {
		c.fail(n, "return not in function body")
	}
	m, result := c.machine, func() value { return value{} }
	if n.args[0] != nil {
		result = c.value(n.args[0])
	}
	return func() jump {
		m.sourceLine = n.line
		m.result = result()
		return jumpReturn
	}
}

func (c *compiler) delete(n *node) statement {
	if n.kind == tName {
		whole := c.array(n)
		return func() jump {
			whole().clear()
			return jumpNone
		}
	}
	container, subscript := c.array(n.args[0]), c.key(n.args[1:])
	return func() jump {
		container().remove(subscript())
		return jumpNone
	}
}

func (c *compiler) print(n *node) statement {
	m, mode, items := c.machine, n.text, n.args[1:]
	if len(items) == 0 {
		items = []*node{wholeRecord}
	}
	values, write := each(items, c.value), m.printValues
	if n.kind == "printf" {
		write = m.printFormatted
	}
	target := func() *stream { return m.stdout }
	if mode != "" {
		name := c.text(n.args[0])
		target = func() *stream { return m.output(mode, name()) }
	}
	return func() jump {
		m.sourceLine = n.line
		base := m.push(values)
		write(target(), m.stack[base:])
		m.pop(base)
		return jumpNone
	}
}

// push evaluates expressions onto the stack, and returns where they start.
func (m *machine) push(values []func() value) (base int) {
	base = len(m.stack)
	if base+len(values) > cap(m.stack) {
		m.stack = meter.Slice(&m.Meter, append(make([]value, 0, 2*(base+len(values))), m.stack...))
	}
	for _, evaluate := range values {
		v := evaluate()
		m.stack = append(m.stack, v)
	}
	return base
}

func (m *machine) pop(base int) { m.stack = m.stack[:base] }

var wholeRecord = &node{kind: "$", args: []*node{{kind: tNumber, text: "0"}}}

func (c *compiler) rule(r rule) statement {
	if r.action == nil {
		r.action = &node{kind: "print", args: []*node{nil}}
	}
	if r.from == nil {
		return c.statement(r.action)
	}
	m, line, test := c.machine, r.from.line, c.test(r.from)
	if r.to != nil {
		test = between(test, c.test(r.to))
	}
	action := c.statement(r.action)
	return func() jump {
		m.sourceLine = line
		if test() {
			return action()
		}
		return jumpNone
	}
}

func between(from, to func() bool) func() bool {
	inside := false
	return func() bool {
		if !inside && !from() {
			return false
		}
		inside = !to()
		return true
	}
}
