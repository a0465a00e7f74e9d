package syntax

import (
	"slices"
	"strings"
)

// Keywords are the reserved words, in the order in which bash lists them.
var Keywords = strings.Fields("if then else elif fi case esac for select while until do done in function time { } ! [[ ]] coproc")

// closers are the keywords that end a list.
var closers = strings.Fields("then else elif fi esac do done }")

// commandLine reads commands up to a newline that nothing continues.
func (p *Parser) commandLine() (list List) {
	for {
		p.expandAliases()
		if p.newline() {
			return list
		}
		if p.peek() == end {
			p.readDocuments()
			return list
		}
		command, separated := p.statement()
		list = append(list, command)
		if !separated && p.peek() != '\n' && p.peek() != end {
			p.unexpected()
		}
	}
}

// list reads commands, if there are any, up to what closes them.
func (p *Parser) list() (list List) {
	for {
		p.skipToCommand()
		if p.peek() == end || p.peek() == ')' || p.seesClauseEnd() || slices.Contains(closers, p.peekPlain()) {
			return list
		}
		command, separated := p.statement()
		list = append(list, command)
		if !separated && p.peek() != '\n' {
			return list
		}
	}
}

// body is a list that may not be empty.
func (p *Parser) body() List {
	list := p.list()
	if len(list) == 0 {
		p.unexpected()
	}
	return list
}

func (p *Parser) skipToCommand() {
	p.expandAliases()
	for p.newline() {
		p.expandAliases()
	}
}

func (p *Parser) seesClauseEnd() bool { return p.sees(";;") || p.sees(";&") }

// statement reads a command, and reports whether a ; or & followed it.
func (p *Parser) statement() (command Command, separated bool) {
	command = p.andOr()
	if p.accept("&") {
		return &Background{command}, true
	}
	return command, !p.seesClauseEnd() && p.accept(";")
}

func (p *Parser) andOr() Command {
	first := p.pipeline()
	op := p.acceptAny("&&", "||")
	if op == "" {
		return first
	}
	list := &AndOr{Commands: []Command{first}}
	for op != "" {
		p.skipToCommand()
		list.Commands = append(list.Commands, p.pipeline())
		list.Ands = append(list.Ands, op == "&&")
		op = p.acceptAny("&&", "||")
	}
	return list
}

func (p *Parser) pipeline() Command {
	var line Pipeline
	prefixed := false
	for p.pipelinePrefix(&line) {
		prefixed = true
		p.expandAliases()
	}
	if c := p.peek(); prefixed && (c == ';' || c == '\n' || c == end) {
		return &line
	}
	for {
		command := p.command()
		p.skipBlanks()
		more := !p.sees("||") && p.accept("|")
		if more && p.accept("&") {
			command = withStderr(command)
		}
		if !more && !prefixed && line.Commands == nil {
			return command
		}
		line.Commands = append(line.Commands, command)
		if !more {
			return &line
		}
		p.skipToCommand()
	}
}

func (p *Parser) pipelinePrefix(line *Pipeline) bool {
	switch {
	case p.keyword("!"):
		line.Negated = !line.Negated
	case p.keyword("time"):
		line.Timed = true
		line.PosixTime = p.keyword("-p")
		p.keyword("--")
	default:
		return false
	}
	return true
}

// withStderr adds the 2>&1 that |& stands for.
func withStderr(command Command) Command {
	both := &Redirect{FD: 2, Op: ">&", Target: &Word{Text: "1", Parts: []Part{Bare("1")}}}
	switch command := command.(type) {
	case *Simple:
		command.Redirects = append(command.Redirects, both)
	case *Redirected:
		command.Redirects = append(command.Redirects, both)
	default:
		return &Redirected{Command: command, Redirects: []*Redirect{both}}
	}
	return command
}

func (p *Parser) command() Command {
	p.host.Descend()
	defer p.host.Ascend()
	if command := p.redirectedCompound(); command != nil {
		return command
	}
	switch word := p.peekPlain(); {
	case p.keyword("function"):
		name := p.requiredWord()
		p.emptyParentheses()
		return p.function(name)
	case p.keyword("coproc"):
		return p.coproc()
	case word != "time" && slices.Contains(Keywords, word):
		p.unexpected()
	}
	return p.simple()
}

func (p *Parser) emptyParentheses() bool {
	p.skipBlanks()
	mark := p.cursor
	if p.accept("(") {
		p.skipBlanks()
		if p.accept(")") {
			return true
		}
	}
	p.reset(mark)
	return false
}

func (p *Parser) function(name *Word) Command {
	f := &Function{Line: p.lineNumber(), Name: name.Text}
	mark := p.cursor
	p.skipToCommand()
	f.Body = p.redirectedCompound()
	if f.Body == nil {
		p.unexpected()
	}
	f.Size = len(p.since(mark))
	return f
}

func (p *Parser) coproc() Command {
	if name := p.peekPlain(); IsName(name) && !slices.Contains(Keywords, name) {
		mark := p.cursor
		p.accept(name)
		if command := p.redirectedCompound(); command != nil {
			return &Coproc{name, command}
		}
		p.reset(mark)
	}
	return &Coproc{"COPROC", p.command()}
}

// declarations are the commands whose arguments may be assignments.
var declarations = strings.Fields("declare typeset local export readonly alias eval let")

func (p *Parser) simple() Command {
	command := &Simple{}
	declares := false
	for tokens := 0; ; tokens++ {
		p.skipBlanks()
		if tokens > 0 && (len(command.Words) == 0 || p.aliasNext) {
			p.expandAliases()
		}
		if tokens <= 1 {
			command.Line = p.lineNumber()
		}
		if r := p.redirect(); r != nil {
			command.Redirects = append(command.Redirects, r)
			continue
		}
		var word *Word
		if len(command.Words) == 0 || declares {
			word = p.assignment(len(command.Words) == 0)
		}
		if word == nil {
			word = p.word()
		}
		switch {
		case word == nil && tokens == 0:
			p.unexpected()
		case word == nil:
			p.noteExtGlob(command.Words)
			return command
		case len(command.Words) > 0:
			command.Words = append(command.Words, word)
		case word.Assign != nil:
			command.Assigns = append(command.Assigns, word)
		case tokens == 0 && p.emptyParentheses():
			return p.function(word)
		default:
			command.Words = append(command.Words, word)
			declares = slices.Contains(declarations, word.Bare())
		}
	}
}

// noteExtGlob allows groups in the rest of a line that turns extglob on. Bash allows them only from
// the next line, which a script of one line does not have.
func (p *Parser) noteExtGlob(words []*Word) {
	if len(words) > 2 && words[0].Text == "shopt" && words[1].Text == "-s" {
		p.extGlob = p.extGlob || slices.ContainsFunc(words, func(w *Word) bool { return w.Text == "extglob" })
	}
}

// assignment reads a word of that form, or else nothing. With spaced, its index may have blanks.
func (p *Parser) assignment(spaced bool) *Word {
	mark := p.cursor
	name := p.takeWhile(isNameByte)
	var word *Word
	if IsName(name) {
		word = p.assignmentTo(name, spaced, true)
	}
	if word == nil {
		p.reset(mark)
		return nil
	}
	word.Text = p.since(mark)
	return word
}

// assignmentTo reads what follows the name. It also gives the word its plain meaning, in Parts.
func (p *Parser) assignmentTo(name string, spaced, arrays bool) *Word {
	a := &Assign{Name: name}
	var b builder
	b.bare(name)
	if p.accept("[") {
		a.Index = p.index(spaced)
		if a.Index == nil {
			return nil
		}
		b.bare("[")
		b.add(a.Index.Parts...)
		b.bare("]")
	}
	op := p.acceptAny("=", "+=")
	if op == "" {
		return nil
	}
	a.Appends = op == "+="
	b.bare(op)
	if arrays && p.peek() == '(' {
		p.arrayValue(a, &b)
	} else {
		a.Value = p.wordOrEmpty()
		b.add(a.Value.Parts...)
	}
	return &Word{Parts: b.finish(), Assign: a}
}

func (p *Parser) arrayValue(a *Assign, b *builder) {
	a.Items = p.arrayItems()
	b.quoted("(")
	for i, item := range a.Items {
		if i > 0 {
			b.quoted(" ")
		}
		b.add(item.Parts...)
	}
	b.quoted(")")
	if rest := p.word(); rest != nil { // as in let x=(1+2)*3: it is no array after all
		b.add(rest.Parts...)
		parts := b.finish()
		a.Items, a.Value = nil, &Word{Parts: parts[slices.IndexFunc(parts, opensArray):]}
	}
}

func opensArray(part Part) bool {
	text, ok := part.(Quoted)
	return ok && strings.HasPrefix(string(text), "(")
}

func (p *Parser) arrayItems() (items []*Word) {
	if !p.accept("(") {
		p.unexpected()
	}
	for {
		p.skipLines()
		if p.accept(")") {
			return items
		}
		if p.peek() == end {
			p.unclosed(")")
		}
		mark := p.cursor
		var item *Word
		if p.peek() == '[' {
			item = p.assignmentTo("", true, false)
		}
		if item == nil {
			p.reset(mark)
			item = p.requiredWord()
		}
		item.Text = p.since(mark)
		items = append(items, item)
	}
}
