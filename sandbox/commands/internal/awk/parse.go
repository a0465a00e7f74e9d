package awk

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A node is an expression or a statement. Its kind is that of its main token, or one of those below.
type node struct {
	kind, text string
	line       int
	args       []*node // a part that was left out is nil
}

const (
	nBlock   = "block"
	nForIn   = "for in"
	nGroup   = "group" // expressions in parentheses
	nConcat  = "concatenation"
	nIndex   = "index" // an array and its subscripts
	nUnary   = "unary"
	nPostfix = "postfix"
)

type program struct {
	special   map[string][]*node // the actions of BEGIN, END, BEGINFILE and ENDFILE
	rules     []rule
	functions map[string]*function
}

// A rule lacks from if it takes every record, to unless it is a range, and action if it prints.
type rule struct{ from, to, action *node }

type parser struct {
	lexer
	meter   *meter.Meter
	nesting int
	inPrint bool // so > is a redirection
}

func parse(m *meter.Meter, source string) *program {
	p := &parser{meter: m, lexer: lexer{source: strings.ReplaceAll(source, "\r\n", "\n"), line: 1}}
	prog := &program{special: map[string][]*node{}, functions: map[string]*function{}}
	p.advance()
	for p.skip(tNewline, ";"); p.kind != tEnd; p.skip(tNewline, ";") {
		switch kind := p.kind; kind {
		case "BEGIN", "END", "BEGINFILE", "ENDFILE":
			p.advance()
			prog.special[kind] = append(prog.special[kind], p.block())
		case "function":
			p.function(prog)
		default:
			prog.rules = append(prog.rules, p.rule())
		}
	}
	return prog
}

func (p *parser) at(kinds ...string) bool { return slices.Contains(kinds, p.kind) }

func (p *parser) accept(kind string) bool {
	found := p.kind == kind
	if found {
		p.advance()
	}
	return found
}

func (p *parser) skip(kinds ...string) {
	for p.at(kinds...) {
		p.advance()
	}
}

func (p *parser) expect(kind string) *node {
	if p.kind != kind {
		p.unexpected(", expected " + kind)
	}
	return p.node()
}

func (p *parser) unexpected(hint string) {
	found := p.kind
	if !p.at(tEnd, tNewline) {
		found = "'" + p.source[p.start:min(p.end, p.start+40)] + "'"
	}
	p.fail("unexpected %s%s", found, hint)
}

// node makes a node of the current token, and moves past that.
func (p *parser) node(args ...*node) *node {
	n := &node{kind: p.kind, text: p.text, line: p.line, args: args}
	p.advance()
	return n
}

func (n *node) add(args ...*node) *node {
	n.args = append(n.args, args...)
	return n
}

// nested calls a part of the parser that may lead back to its caller.
func (p *parser) nested(part func() *node) *node {
	p.nesting++
	if p.nesting > meter.MaxNesting {
		p.fail(tooDeep, meter.MaxNesting)
	}
	p.meter.Enter(8)
	n := part()
	p.meter.Leave(8)
	p.nesting--
	return n
}

const tooDeep = "the program is nested more than %d deep"

func (p *parser) function(prog *program) {
	p.advance()
	if !p.at(tName, tCall) {
		p.unexpected(", expected the name of a function")
	}
	if prog.functions[p.text] != nil {
		p.fail("function %s is defined twice", p.text)
	}
	f := &function{params: map[string]int{}}
	name := p.node().text
	prog.functions[name] = f
	p.expect("(")
	for p.kind != ")" {
		if len(f.params) > 0 {
			p.expect(",")
			p.skip(tNewline)
		}
		param := p.expect(tName).text
		if _, taken := f.params[param]; taken {
			p.fail("duplicate argument %s in the definition of %s", param, name)
		}
		if param == name {
			p.fail("function %s cannot have an argument of its own name", name)
		}
		f.params[param] = len(f.params)
		p.skip(tNewline)
	}
	p.advance()
	p.skip(tNewline)
	f.source = p.block()
}

func (p *parser) rule() (r rule) {
	if p.kind != "{" {
		r.from = p.expr()
		if p.accept(",") {
			p.skip(tNewline)
			r.to = p.expr()
		}
	}
	if p.kind == "{" {
		r.action = p.block()
	} else if !p.at(tNewline, ";", tEnd) {
		p.unexpected("")
	}
	return r
}

func (p *parser) block() *node {
	p.expect("{")
	n := p.statements()
	p.expect("}")
	return n
}

func (p *parser) statements() *node {
	n := &node{kind: nBlock, line: p.line}
	for p.skip(tNewline, ";"); !p.at("}", "case", "default", tEnd); p.skip(tNewline, ";") {
		n.add(p.nested(p.statement))
	}
	return n
}

// body reads the statement that a loop or a condition governs.
func (p *parser) body() *node {
	p.skip(tNewline)
	return p.nested(p.statement)
}

func (p *parser) condition() *node {
	p.expect("(")
	n := p.expr()
	p.expect(")")
	return n
}

func (p *parser) statement() (n *node) {
	switch p.kind {
	case "{":
		return p.block()
	case ";":
		p.advance()
		return &node{kind: nBlock}
	case "function":
		p.fail("illegal nested function; a } may be missing before it")
	case "if":
		n = p.node().add(p.condition(), p.body(), nil)
		p.skip(tNewline, ";")
		if p.accept("else") {
			n.args[2] = p.body()
		}
		return n
	case "while":
		return p.node().add(nil, p.condition(), nil, p.body())
	case "for":
		return p.forLoop()
	case "switch":
		return p.switchCases()
	case "do":
		n = p.node()
		body := p.body()
		p.skip(tNewline, ";")
		p.expect("while")
		n.add(nil, p.condition(), nil, body)
	case "break", "continue", "next", "nextfile":
		n = p.node()
	case "exit", "return":
		n = p.node(nil)
		if !p.atStatementEnd() {
			n.args[0] = p.expr()
		}
	default:
		n = p.simpleStatement()
	}
	if p.at(")", "]") {
		p.fail("extra %s that closes nothing", p.kind)
	}
	if !p.atStatementEnd() {
		p.unexpected("")
	}
	p.accept(";")
	return n
}

func (p *parser) atStatementEnd() bool { return p.at(";", tNewline, "}", tEnd) }

func (p *parser) simpleStatement() *node {
	switch p.kind {
	case "print", "printf":
		return p.print()
	case "delete":
		return p.node().add(p.variable())
	}
	return p.expr()
}

// print returns a node whose text is the redirection, and whose arguments are its target and the items.
func (p *parser) print() *node {
	n := p.node(nil)
	n.text = ""
	p.inPrint = true
	if !p.atStatementEnd() && !p.at(">", ">>", "|", ")") {
		items := p.list()
		if len(items) == 1 && items[0].kind == nGroup {
			items = items[0].args
		}
		n.add(items...)
	}
	if n.kind == "printf" && len(n.args) == 1 {
		p.fail("printf needs a format")
	}
	if p.at(">", ">>", "|") {
		n.text = p.node().kind
		n.args[0] = p.binary(precConcat)
	}
	p.inPrint = false
	return n
}

// forLoop returns the start, the condition, the step and the body; or the variable, the array and the body.
func (p *parser) forLoop() *node {
	n := p.node(nil, nil, nil)
	p.expect("(")
	if p.kind != ";" {
		n.args[0] = p.simpleStatement()
	}
	if first := n.args[0]; p.kind == ")" && first.kind == "in" && len(first.args) == 2 && first.args[1].kind == tName {
		p.advance()
		n.kind, n.args = nForIn, []*node{first.args[1], first.args[0], p.body()}
		return n
	}
	p.expect(";")
	p.skip(tNewline)
	if p.kind != ";" {
		n.args[1] = p.expr()
	}
	p.expect(";")
	p.skip(tNewline)
	if p.kind != ")" {
		n.args[2] = p.simpleStatement()
	}
	p.expect(")")
	return n.add(p.body())
}

// switchCases returns the subject, and then each label, nil for the default, with its statements.
func (p *parser) switchCases() *node {
	n := p.node().add(p.condition())
	p.skip(tNewline)
	p.expect("{")
	p.skip(tNewline)
	for !p.accept("}") {
		var label *node
		if !p.accept("default") {
			p.expect("case")
			label = p.unary()
		}
		p.expect(":")
		n.add(label, p.statements())
	}
	return n
}
