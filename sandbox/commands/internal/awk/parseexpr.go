package awk

// The binary operators, from the loosest. Assignment, ?: and ^ are parsed apart.
const (
	precOr = iota + 1
	precAnd
	precIn
	precMatch
	precCompare
	precPipe
	precConcat
	precAdd
	precMultiply
)

var precedence = map[string]int{
	"||": precOr, "&&": precAnd, "in": precIn, "~": precMatch, "!~": precMatch,
	"<": precCompare, "<=": precCompare, "==": precCompare, "!=": precCompare, ">=": precCompare, ">": precCompare,
	"|": precPipe, "+": precAdd, "-": precAdd, "*": precMultiply, "/": precMultiply, "%": precMultiply,
	// What can start an operand joins it to the one before.
	tNumber: precConcat, tString: precConcat, tName: precConcat, tCall: precConcat, tBuiltin: precConcat,
	"$": precConcat, "!": precConcat, "(": precConcat, "++": precConcat, "--": precConcat,
}

func (p *parser) list() []*node {
	items := []*node{p.expr()}
	for p.accept(",") {
		p.skip(tNewline)
		items = append(items, p.expr())
	}
	return items
}

// enclosed reads the expressions between two brackets.
func (p *parser) enclosed(opening, closing string) (items []*node) {
	inPrint := p.inPrint
	p.inPrint = false
	p.expect(opening)
	if p.kind != closing {
		items = p.list()
	}
	p.expect(closing)
	p.inPrint = inPrint
	return items
}

func (p *parser) expr() *node { return p.nested(p.conditional) }

func (p *parser) conditional() *node {
	n := p.binary(precOr)
	if p.kind != "?" {
		return n
	}
	n = p.node(n)
	p.skip(tNewline)
	n.add(p.expr())
	p.skip(tNewline)
	p.expect(":")
	p.skip(tNewline)
	return n.add(p.expr())
}

// binary reads operands that are joined by operators of at least this precedence.
func (p *parser) binary(least int) *node {
	left := p.unary()
	for {
		prec := precedence[p.kind]
		switch {
		case prec < least || p.inPrint && p.at(">", "|"):
			return left
		case prec == precConcat && left.kind == nConcat:
			left.add(p.binary(precAdd))
		case prec == precConcat:
			left = &node{kind: nConcat, line: p.line, args: []*node{left, p.binary(precAdd)}}
		case prec == precPipe:
			p.advance()
			left = p.getline(left)
		case prec == precIn:
			keys := []*node{left}
			if left.kind == nGroup {
				keys = left.args
			}
			left = p.node().add(p.variable()).add(keys...)
		default:
			left = p.node(left)
			if prec <= precAnd {
				p.skip(tNewline)
			}
			left.add(p.binary(prec + 1))
		}
	}
}

func (p *parser) unary() *node {
	if p.at("!", "-", "+") {
		return p.prefix(p.unary)
	}
	n := p.primary()
	switch {
	case isAssignable(n) && p.at("=", "+=", "-=", "*=", "/=", "%=", "^="):
		n = p.node(n)
		p.skip(tNewline)
		return n.add(p.expr())
	case isAssignable(n) && p.at("++", "--"):
		n = p.node(n)
		n.kind = nPostfix
	}
	if p.kind == "^" {
		return p.node(n).add(p.nested(p.unary))
	}
	return n
}

func (p *parser) prefix(operand func() *node) *node {
	n := p.node().add(p.nested(operand))
	n.kind = nUnary
	return n
}

func isAssignable(n *node) bool { return n.kind == tName || n.kind == nIndex || n.kind == "$" }

func (p *parser) primary() *node {
	switch p.kind {
	case tNumber, tString:
		return p.node()
	case "/", "/=":
		p.scanRegexp()
		return p.node()
	case tName:
		return p.variable()
	case "$":
		return p.node().add(p.nested(p.fieldNumber))
	case "++", "--":
		n := p.node().add(p.nested(p.primary))
		if !isAssignable(n.args[0]) {
			p.fail("%s needs a variable", n.kind)
		}
		return n
	case "(":
		n := &node{kind: nGroup, line: p.line, args: p.enclosed("(", ")")}
		if len(n.args) == 0 {
			p.fail("empty parentheses")
		}
		return n
	case tCall:
		return p.node().add(p.enclosed("(", ")")...)
	case tBuiltin:
		n := p.node()
		if n.text == "length" && p.kind != "(" {
			return n
		}
		return n.add(p.enclosed("(", ")")...)
	case "getline":
		return p.getline(nil)
	}
	p.unexpected("")
	return nil
}

func (p *parser) fieldNumber() *node {
	if p.at("!", "-", "+") {
		return p.prefix(p.fieldNumber)
	}
	return p.primary()
}

// variable reads a name with its subscripts, if it has any.
func (p *parser) variable() *node {
	n := p.expect(tName)
	for p.kind == "[" {
		n = &node{kind: nIndex, text: n.text, line: p.line, args: []*node{n}}
		n.add(p.enclosed("[", "]")...)
		if len(n.args) == 1 {
			p.fail("empty subscript")
		}
	}
	return n
}

// getline returns a node whose text is the redirection, and whose arguments are the source and the variable.
func (p *parser) getline(command *node) *node {
	n := p.expect("getline").add(command, nil)
	n.text = ""
	if p.at(tName, "$") {
		n.args[1] = p.primary()
	}
	if command != nil {
		n.text = "|"
	} else if p.accept("<") {
		n.text, n.args[0] = "<", p.nested(p.primary)
	}
	return n
}
