package syntax

import (
	"slices"
	"strings"
)

// redirectedCompound reads a compound command with its redirections, or else nothing.
func (p *Parser) redirectedCompound() Command {
	p.skipBlanks()
	line := p.lineNumber()
	command := p.compound(line)
	if command == nil {
		return nil
	}
	var redirects []*Redirect
	for r := p.redirect(); r != nil; r = p.redirect() {
		redirects = append(redirects, r)
	}
	if redirects == nil {
		return command
	}
	return &Redirected{line, command, redirects}
}

func (p *Parser) compound(line int) Command {
	if expression := p.doubleParentheses(); expression != nil {
		return &Arithmetic{line, expression}
	}
	if p.accept("(") {
		body := p.body()
		if !p.accept(")") {
			p.unexpected()
		}
		return &Subshell{body}
	}
	word := p.peekPlain()
	if !slices.Contains(openers, word) {
		return nil
	}
	p.accept(word)
	switch word {
	case "{":
		return &Group{p.bodyUntil("}")}
	case "if":
		return p.ifCommand()
	case "while", "until":
		condition := p.bodyUntil("do")
		return &While{word == "until", condition, p.bodyUntil("done")}
	case "for", "select":
		return p.forCommand(line, word == "select")
	case "case":
		return p.caseCommand(line)
	}
	test := p.testList("||")
	if !p.keyword("]]") {
		p.badTest()
	}
	return &Conditional{line, test}
}

var openers = strings.Fields("{ if while until for select case [[")

func (p *Parser) bodyUntil(keyword string) List {
	body := p.body()
	p.expect(keyword)
	return body
}

// doubleParentheses reads ((...)). It reads nothing unless the two close together.
func (p *Parser) doubleParentheses() *Word {
	if p.peek() != '(' || p.notArithmetic[p.place] {
		return nil
	}
	mark := p.cursor
	if !p.accept("((") {
		return nil
	}
	expression := p.quotedText(inArithmetic, ")")
	if p.accept("))") {
		return expression
	}
	if p.notArithmetic == nil {
		p.notArithmetic = map[place]bool{}
	}
	p.notArithmetic[mark.place] = true // or each level of nesting would double the work
	p.reset(mark)
	return nil
}

func (p *Parser) ifCommand() Command {
	p.host.Descend()
	defer p.host.Ascend()
	command := &If{Condition: p.bodyUntil("then")}
	command.Then = p.body()
	switch {
	case p.keyword("elif"):
		command.Else = List{p.ifCommand()}
	case p.keyword("else"):
		command.Else = p.bodyUntil("fi")
	default:
		p.expect("fi")
	}
	return command
}

var allParameters = &Word{Text: `"$@"`, Parts: []Part{DoubleQuoted{&Parameter{Text: "$@", Name: "@"}}}}

func (p *Parser) forCommand(line int, selects bool) Command {
	p.skipBlanks()
	if !selects && p.accept("((") {
		return p.arithmeticFor(line)
	}
	command := &For{Line: line, Select: selects, Name: p.requiredWord().Text}
	p.skipLines()
	p.skipToWord()
	if !p.keyword("in") {
		command.Words = []*Word{allParameters}
	} else {
		for word := p.nextWord(); word != nil; word = p.nextWord() {
			command.Words = append(command.Words, word)
		}
	}
	command.Body = p.loopBody()
	return command
}

func (p *Parser) arithmeticFor(line int) Command {
	var expressions [3]*Word
	for i, closer := range []string{";", ";", "))"} {
		expressions[i] = p.quotedText(inArithmetic, ";)")
		if !p.accept(closer) {
			p.fail("syntax error: for (( )) takes three arithmetic expressions")
		}
	}
	return &ArithmeticFor{line, expressions[0], expressions[1], expressions[2], p.loopBody()}
}

func (p *Parser) loopBody() List {
	p.skipBlanks()
	p.accept(";")
	p.skipToCommand()
	if p.keyword("{") {
		return p.bodyUntil("}")
	}
	p.expect("do")
	return p.bodyUntil("done")
}

func (p *Parser) caseCommand(line int) Command {
	command := &Case{Line: line, Word: p.requiredWord()}
	p.skipLines()
	p.expect("in")
	for {
		p.skipLines()
		if p.keyword("esac") {
			return command
		}
		clause := Clause{Patterns: p.patterns()}
		clause.Body = p.list()
		clause.End = p.acceptAny(";;&", ";;", ";&")
		if clause.End == "" {
			p.expect("esac")
			clause.End = ";;"
			command.Clauses = append(command.Clauses, clause)
			return command
		}
		command.Clauses = append(command.Clauses, clause)
	}
}

func (p *Parser) patterns() (patterns []*Word) {
	p.accept("(")
	for {
		patterns = append(patterns, p.requiredWord())
		p.skipBlanks()
		if p.accept(")") {
			return patterns
		}
		if !p.accept("|") {
			p.unexpected()
		}
	}
}

// IsUnaryTest reports whether op is an operator of test and [[ ]] with one operand.
func IsUnaryTest(op string) bool {
	return len(op) == 2 && op[0] == '-' && strings.Contains("abcdefghknoprstuvwxzGLNORS", op[1:])
}

// IsBinaryTest is IsUnaryTest for two operands.
func IsBinaryTest(op string) bool {
	switch op {
	case "=", "==", "!=", "<", ">", "-nt", "-ot", "-ef", "-eq", "-ne", "-lt", "-le", "-gt", "-ge":
		return true
	}
	return false
}

func (p *Parser) badTest() {
	if p.peek() == end {
		p.unclosed("]]")
	}
	p.fail("syntax error in conditional expression near `%s'", p.tokenText())
}

// testList reads terms joined by op, which is || or, binding more tightly, &&.
func (p *Parser) testList(op string) *Test {
	list := &Test{Op: op}
	for more := true; more; more = p.accept(op) {
		if op == "||" {
			list.Terms = append(list.Terms, p.testList("&&"))
		} else {
			list.Terms = append(list.Terms, p.testTerm())
		}
		p.skipLines()
	}
	if len(list.Terms) == 1 {
		return list.Terms[0]
	}
	return list
}

func (p *Parser) testTerm() *Test {
	p.host.Descend()
	defer p.host.Ascend()
	p.skipLines()
	if p.keyword("!") {
		return &Test{Op: "!", Terms: []*Test{p.testTerm()}}
	}
	if p.accept("(") {
		inner := p.testList("||")
		if !p.accept(")") {
			p.badTest()
		}
		return &Test{Op: "(", Terms: []*Test{inner}}
	}
	left := p.testOperand("")
	if IsUnaryTest(left.Bare()) {
		return &Test{Op: left.Bare(), Words: []*Word{p.testOperand("")}}
	}
	op := p.peekPlain()
	if p.peek() == '<' || p.peek() == '>' {
		op = string(p.peek())
	}
	if op != "=~" && !IsBinaryTest(op) {
		return &Test{Op: "-n", Words: []*Word{left}}
	}
	p.accept(op)
	return &Test{Op: op, Words: []*Word{left, p.testOperand(op)}}
}

// testOperand reads the word after op, which is empty if it does not matter.
func (p *Parser) testOperand(op string) *Word {
	if p.peekPlain() == "]]" {
		p.badTest()
	}
	var word *Word
	switch op {
	case "=~":
		word = p.regexpWord()
	case "=", "==", "!=":
		allowed := p.extGlob
		p.extGlob = true
		word = p.word()
		p.extGlob = allowed
	default:
		word = p.word()
	}
	if word == nil {
		p.badTest()
	}
	return word
}
