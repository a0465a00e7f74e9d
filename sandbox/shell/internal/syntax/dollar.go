package syntax

import "strings"

// IsSpecialParameter reports whether name is one of those that are a punctuation mark.
func IsSpecialParameter(name string) bool { return len(name) == 1 && strings.Contains("@*#?-$!", name) }

// dollar reads what a $ starts.
func (p *Parser) dollar(b *builder, q quoting) {
	p.host.Descend()
	defer p.host.Ascend()
	mark := p.cursor
	p.pos++
	takesQuotes := q == unquoted || q == inOperand
	switch c := p.peek(); {
	case c == '(':
		if expression := p.doubleParentheses(); expression != nil {
			b.add(&ArithmeticExpansion{expression})
		} else {
			b.add(&CommandSubstitution{p.substitution()})
		}
	case c == '[':
		p.pos++
		b.add(&ArithmeticExpansion{p.quotedText(inArithmetic, "]")})
		p.pos++
	case c == '{':
		p.pos++
		parameter := p.braced(q)
		parameter.Text = p.since(mark)
		b.add(parameter)
	case c == '\'' && takesQuotes:
		b.add(DollarQuoted(p.singleQuoted(true)))
	case c == '"' && takesQuotes: // there are no translations
	case isDigit(c) || IsSpecialParameter(string(c)):
		name := p.take()
		b.add(&Parameter{Text: p.since(mark), Name: name})
	case isNameByte(c):
		name := p.takeWhile(isNameByte)
		b.add(&Parameter{Text: p.since(mark), Name: name})
	default:
		b.write("$", q != unquoted)
	}
}

// braced reads what follows ${. Like bash, it leaves a bad substitution to fail when it is expanded.
func (p *Parser) braced(q quoting) *Parameter {
	parameter := p.length()
	if parameter == nil {
		parameter = &Parameter{}
		if p.sees("!") {
			p.indirection(parameter)
		}
		p.parameterName(parameter)
		p.operator(parameter, q)
	}
	if p.accept("}") {
		return parameter
	}
	p.bareUntil("}")
	if !p.accept("}") {
		p.unclosed("}")
	}
	return &Parameter{}
}

// length reads #name, or else nothing if the # is itself the name.
func (p *Parser) length() *Parameter {
	mark := p.cursor
	if !p.accept("#") {
		return nil
	}
	parameter := &Parameter{Length: true}
	p.parameterName(parameter)
	if parameter.Name == "" || IsSpecialParameter(parameter.Name) && p.peek() != '}' {
		p.reset(mark)
		return nil
	}
	return parameter
}

// indirection takes a !, unless that is itself the name.
func (p *Parser) indirection(parameter *Parameter) {
	mark := p.cursor
	p.pos++
	parameter.Indirect = isNameByte(p.peek()) || strings.IndexByte("#?@*", p.peek()) >= 0
	if !parameter.Indirect {
		p.reset(mark)
	}
}

func (p *Parser) parameterName(parameter *Parameter) {
	switch c := p.peek(); {
	case isDigit(c):
		parameter.Name = p.takeWhile(isDigit)
	case isNameByte(c):
		parameter.Name = p.takeWhile(isNameByte)
		if p.accept("[") {
			parameter.Index = p.index(true)
		}
	case IsSpecialParameter(string(c)) && !p.sees("$(") && !p.sees("${"):
		parameter.Name = p.take()
	}
	if parameter.Index != nil && parameter.Index.Text == "" {
		parameter.Name = ""
	}
}

func (p *Parser) operator(parameter *Parameter, q quoting) {
	if p.peek() == '}' {
		return
	}
	if parameter.Indirect && parameter.Index == nil && (p.sees("*}") || p.sees("@}")) {
		parameter.Op = p.take()
		return
	}
	parameter.Op = p.acceptAny(":-", ":=", ":?", ":+", "-", "=", "?", "+")
	if parameter.Op != "" {
		if q == unquoted {
			parameter.First = p.bareUntil("}")
		} else {
			parameter.First = p.quotedText(inOperand, "}")
		}
		return
	}
	parameter.Op = p.acceptAny(":", "//", "/", "@", "##", "#", "%%", "%", "^^", "^", ",,", ",", "~~", "~")
	switch parameter.Op {
	case "":
	case ":":
		parameter.First = p.quotedText(inArithmetic, ":}")
		if p.accept(":") {
			parameter.Second = p.quotedText(inArithmetic, "}")
		} else if parameter.First.Text == "" {
			parameter.Name = ""
		}
	case "/", "//":
		p.replacement(parameter)
	case "@":
		parameter.Op += p.takeWhile(isNameByte)
	default:
		parameter.First = p.bareUntil("}")
	}
}

func (p *Parser) replacement(parameter *Parameter) {
	var pattern builder
	if parameter.Op == "//" && p.accept("/") { // a pattern is never empty, so this slash starts it
		pattern.bare("/")
	}
	pattern.add(p.bareUntil("/}").Parts...)
	parameter.First = &Word{Parts: pattern.finish()}
	if p.accept("/") {
		parameter.Second = p.bareUntil("}")
	}
}
