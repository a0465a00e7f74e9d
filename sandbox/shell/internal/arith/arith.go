// Package arith evaluates bash's arithmetic. Like bash, it works on text that has already been
// expanded, and computes as it reads.
package arith

import (
	"strconv"
	"strings"
)

// A Host is the shell that an expression is evaluated for. A variable is a name, with its subscript
// in brackets if it has one.
type Host interface {
	// Load returns the value of a variable.
	Load(variable string) int64
	// Store gives a variable a value.
	Store(variable string, value int64)
	// Settle evaluates the subscript of a variable that is to be both loaded and stored.
	Settle(variable string) string
	// Descend and Ascend surround each recursion, so that the host can bound it.
	Descend()
	Ascend()
	// Fail reports an error, and must panic.
	Fail(message string)
}

// Evaluate returns the value of an expression. An empty one is 0.
func Evaluate(host Host, text string) int64 {
	e := evaluator{host: host, text: text}
	if e.peek() == end {
		return 0
	}
	value := e.list()
	if e.peek() != end {
		e.fail("syntax error in expression")
	}
	return value
}

type evaluator struct {
	host     Host
	text     string
	pos      int
	skipping bool // in a branch that is not taken, which has no effects
}

const end = 0

func (e *evaluator) fail(problem string) {
	const longest = 200
	shown := func(text string) string { return strings.TrimSpace(text[:min(len(text), longest)]) }
	message := shown(e.text) + ": " + problem
	if e.peek() != end {
		message += ` (error token is "` + shown(e.text[e.pos:]) + `")`
	}
	e.host.Fail(message)
}

// peek skips blanks, and returns the next byte.
func (e *evaluator) peek() byte {
	for ; e.pos < len(e.text); e.pos++ {
		c := e.text[e.pos]
		if c == end {
			return 0xff // a NUL is as invalid as any other byte that is no token
		}
		if c != ' ' && c != '\t' && c != '\n' {
			return c
		}
	}
	return end
}

func (e *evaluator) accept(token string) bool {
	if e.peek() != token[0] || !strings.HasPrefix(e.text[e.pos:], token) {
		return false
	}
	e.pos += len(token)
	return true
}

func (e *evaluator) list() int64 {
	value := e.assignment()
	for e.accept(",") {
		value = e.assignment()
	}
	return value
}

func (e *evaluator) assignment() int64 {
	e.host.Descend()
	defer e.host.Ascend()
	start := e.pos
	variable := e.variable()
	if variable != "" {
		op, _ := e.operator()
		if op != "==" && op != "<=" && op != ">=" && op != "!=" && e.accept(op+"=") {
			return e.assign(variable, op)
		}
	}
	e.pos = start
	return e.conditional()
}

func (e *evaluator) assign(variable, op string) (value int64) {
	switch {
	case e.skipping:
		return e.assignment()
	case op == "":
		value = e.assignment()
	default:
		variable = e.host.Settle(variable)
		old := e.host.Load(variable)
		value = e.apply(op, old, e.assignment())
	}
	e.host.Store(variable, value)
	return value
}

func (e *evaluator) conditional() int64 {
	condition := e.binary(1)
	if !e.accept("?") {
		return condition
	}
	e.host.Descend()
	defer e.host.Ascend()
	skipping := e.skipping
	e.skipping = skipping || condition == 0
	first := e.list()
	if !e.accept(":") {
		e.fail("`:' expected for conditional expression")
	}
	e.skipping = skipping || condition != 0
	second := e.conditional()
	e.skipping = skipping
	if condition != 0 {
		return first
	}
	return second
}

// operator returns the binary operator that comes next, if any, and how tightly it binds.
func (e *evaluator) operator() (op string, precedence int) {
	if e.peek() == end {
		return "", 0
	}
	op = e.text[e.pos:min(e.pos+2, len(e.text))]
	switch op {
	case "||":
		return op, 1
	case "&&":
		return op, 2
	case "==", "!=":
		return op, 6
	case "<=", ">=":
		return op, 7
	case "<<", ">>":
		return op, 8
	case "**":
		return op, 11
	}
	precedence = int(singleOperators[op[0]])
	if precedence == 0 {
		return "", 0
	}
	return op[:1], precedence
}

var singleOperators = [256]uint8{'|': 3, '^': 4, '&': 5, '<': 7, '>': 7, '+': 9, '-': 9, '*': 10, '/': 10, '%': 10}

// binary reads operands joined by operators that bind at least as tightly as lowest.
func (e *evaluator) binary(lowest int) int64 {
	left := e.unary()
	for {
		op, precedence := e.operator()
		if op == "" {
			e.checkEnd()
		}
		if precedence < lowest {
			return left
		}
		e.pos += len(op)
		if op != "**" { // which alone groups to the right
			precedence++
		}
		skipping := e.skipping
		e.skipping = skipping || op == "&&" && left == 0 || op == "||" && left != 0
		e.host.Descend()
		right := e.binary(precedence)
		e.host.Ascend()
		e.skipping = skipping
		left = e.apply(op, left, right)
	}
}

// checkEnd refuses what cannot follow an operand, before an assignment takes effect.
func (e *evaluator) checkEnd() {
	switch c := e.peek(); {
	case c == end || isWordByte(c) || strings.IndexByte("()?:,", c) >= 0:
	case c == '=':
		e.fail("attempted assignment to non-variable")
	case c == '.':
		e.fail("syntax error: bash has no floating point")
	default:
		e.fail("syntax error: invalid arithmetic operator")
	}
}

func (e *evaluator) unary() int64 {
	sign := e.peek()
	if sign != '!' && sign != '~' && sign != '-' && sign != '+' {
		return e.operand()
	}
	start := e.pos
	if step := e.increment(); step != 0 {
		if variable := e.variable(); variable != "" {
			return e.add(variable, step) + step
		}
	}
	e.pos = start + 1
	e.host.Descend()
	defer e.host.Ascend()
	value := e.unary()
	switch sign {
	case '!':
		return truth(value == 0)
	case '~':
		return ^value
	case '-':
		return -value
	}
	return value
}

// increment takes ++ or --, and returns what that adds.
func (e *evaluator) increment() int64 {
	switch {
	case e.accept("++"):
		return 1
	case e.accept("--"):
		return -1
	}
	return 0
}

// add changes a variable, and returns its old value.
func (e *evaluator) add(variable string, step int64) int64 {
	if e.skipping {
		return 0
	}
	variable = e.host.Settle(variable)
	old := e.host.Load(variable)
	e.host.Store(variable, old+step)
	return old
}

func (e *evaluator) operand() int64 {
	if isDigit(e.peek()) {
		return e.number()
	}
	if e.accept("(") {
		value := e.list()
		if !e.accept(")") {
			e.fail("missing `)'")
		}
		return value
	}
	variable := e.variable()
	if variable == "" {
		e.fail("syntax error: operand expected")
	}
	if step := e.increment(); step != 0 {
		return e.add(variable, step)
	}
	if e.skipping {
		return 0
	}
	return e.host.Load(variable)
}

// variable takes a name and its subscript, or else nothing.
func (e *evaluator) variable() string {
	if c := e.peek(); !isWordByte(c) || isDigit(c) {
		return ""
	}
	start := e.pos
	for e.pos < len(e.text) && isWordByte(e.text[e.pos]) {
		e.pos++
	}
	if strings.HasPrefix(e.text[e.pos:], "[") {
		size := SubscriptSize(e.text[e.pos:])
		if size < 0 {
			e.fail("bad array subscript")
		}
		e.pos += size
	}
	return e.text[start:e.pos]
}

// SubscriptSize returns the length of the [...] that text starts with, or -1 if nothing closes it.
func SubscriptSize(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '\'', '"':
			i += 1 + strings.IndexByte(text[i+1:], text[i])
		case '[':
			depth++
		case ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

func isDigit(c byte) bool    { return '0' <= c && c <= '9' }
func isWordByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

const digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"

// number reads a constant: decimal, 0octal, 0xhex or base#digits. It wraps round as bash's do.
func (e *evaluator) number() (n int64) {
	stop := e.pos
	for stop < len(e.text) && (isWordByte(e.text[stop]) || e.text[stop] == '#' || e.text[stop] == '@') {
		stop++
	}
	base, text := e.base(e.text[e.pos:stop])
	if base > 10 && base <= 36 {
		text = strings.ToLower(text)
	}
	for i := range len(text) {
		digit := strings.IndexByte(digits[:base], text[i])
		if digit < 0 {
			e.fail("value too great for base")
		}
		n = n*int64(base) + int64(digit)
	}
	e.pos = stop
	return n
}

func (e *evaluator) base(constant string) (base int, rest string) {
	if len(constant) > 1 && constant[0] == '0' {
		if constant[1]|0x20 == 'x' {
			return 16, constant[2:]
		}
		return 8, constant
	}
	prefix, rest, ok := strings.Cut(constant, "#")
	if !ok {
		return 10, constant
	}
	base, _ = strconv.Atoi(prefix)
	if base < 2 || base > len(digits) {
		e.fail("invalid arithmetic base")
	}
	if rest == "" {
		e.fail("invalid integer constant")
	}
	return base, rest
}
