package syntax

import (
	"strconv"
	"strings"
)

// Print returns a command in the layout of bash's `declare -f`. It parses to the same command.
func Print(host Host, command Command) string {
	p := printer{host: host}
	p.command(command)
	p.flushDocuments()
	return p.out.String()
}

type printer struct {
	host      Host
	out       strings.Builder
	depth     int
	documents []*Redirect // to follow the current line
}

func (p *printer) write(texts ...string) {
	for _, text := range texts {
		p.out.WriteString(text)
	}
}

func (p *printer) flushDocuments() {
	for _, r := range p.documents {
		p.write("\n", r.Document, r.delimiter())
	}
	if p.documents != nil {
		p.write("\n")
	}
	p.documents = nil
}

// maxIndent keeps the text in proportion to the command.
const maxIndent = 32

func (p *printer) newline(text string) {
	p.flushDocuments()
	p.write("\n", strings.Repeat("    ", min(p.depth, maxIndent)), text)
}

// semicolon ends a list, unless a & or a here-document does.
func (p *printer) semicolon(list List) {
	if _, ended := list[len(list)-1].(*Background); !ended && p.documents == nil {
		p.write(";")
	}
}

func (p *printer) indented(list List) {
	p.depth++
	p.newline("")
	p.command(list)
	p.depth--
}

// block prints the body of an if or a loop, and the keyword after it.
func (p *printer) block(list List, closer string) {
	p.indented(list)
	p.semicolon(list)
	p.newline(closer)
}

func (p *printer) condition(opener string, list List, closer string) {
	p.write(opener, " ")
	p.command(list)
	p.semicolon(list)
	p.flushDocuments()
	p.write(" ", closer)
}

func (p *printer) list(list List) {
	for i, command := range list {
		p.command(command)
		if i == len(list)-1 {
			break
		}
		if _, ok := command.(*Background); ok && p.documents == nil {
			p.write(" ")
		} else {
			p.semicolon(list[:i+1])
			p.newline("")
		}
	}
}

func (p *printer) command(command Command) {
	p.host.Descend()
	defer p.host.Ascend()
	switch c := command.(type) {
	case List:
		p.list(c)
	case *Simple:
		p.write(strings.Join(append(append(texts(c.Assigns), texts(c.Words)...), p.redirects(c.Redirects)...), " "))
	case *Pipeline:
		p.pipeline(c)
	case *AndOr:
		p.command(c.Commands[0])
		for i, and := range c.Ands {
			p.write(map[bool]string{true: " && ", false: " || "}[and])
			p.command(c.Commands[i+1])
		}
	case *Background:
		p.command(c.Command)
		p.write(" &")
	case *Redirected:
		p.command(c.Command)
		p.write(" ", strings.Join(p.redirects(c.Redirects), " "))
	case *Function:
		p.function(c)
	case *Coproc:
		p.write("coproc ")
		if c.Name != "COPROC" {
			p.write(c.Name, " ")
		}
		p.command(c.Command)
	default:
		p.compound(command)
	}
}

func (p *printer) compound(command Command) {
	switch c := command.(type) {
	case *Group:
		p.write("{ ")
		p.indented(c.Body)
		p.newline("}")
	case *Subshell:
		p.write("( ")
		p.command(c.Body)
		p.flushDocuments()
		p.write(" )")
	case *If:
		p.condition("if", c.Condition, "then")
		if c.Else == nil {
			p.block(c.Then, "fi")
		} else {
			p.block(c.Then, "else")
			p.block(c.Else, "fi")
		}
	case *While:
		p.condition(map[bool]string{true: "until", false: "while"}[c.Until], c.Condition, "do")
		p.block(c.Body, "done")
	case *For:
		p.write(c.Head(), ";")
		p.newline("do")
		p.block(c.Body, "done")
	case *ArithmeticFor:
		p.write("for ((", loopExpression(c.Init), "; ", loopExpression(c.Condition), "; ", loopExpression(c.Step), "))")
		p.newline("do")
		p.block(c.Body, "done")
	case *Case:
		p.caseCommand(c)
	case *Arithmetic:
		p.write("((", c.Expression.Text, "))")
	case *Conditional:
		p.write("[[ ")
		p.test(c.Test)
		p.write(" ]]")
	}
}

// Head returns the loop's first line.
func (c *For) Head() string {
	keyword := "for "
	if c.Select {
		keyword = "select "
	}
	return keyword + c.Name + " in " + strings.Join(texts(c.Words), " ")
}

func loopExpression(expression *Word) string {
	if text := strings.TrimLeft(expression.Text, " \t\n"); text != "" {
		return text
	}
	return "1"
}

func (p *printer) pipeline(c *Pipeline) {
	if c.Timed {
		p.write("time ")
	}
	if c.PosixTime {
		p.write("-p ")
	}
	if c.Negated {
		p.write("! ")
	} else if len(c.Commands) < 2 && !c.Timed {
		p.write("! ! ")
	}
	for i, command := range c.Commands {
		if i > 0 {
			p.write(" | ")
		}
		p.command(command)
	}
}

func (p *printer) function(c *Function) {
	if p.depth > 0 {
		p.write("function ")
	}
	p.write(c.Name, " () ")
	p.newline("")
	inner := c.Body
	if redirected, ok := inner.(*Redirected); ok {
		inner = redirected.Command
	}
	if _, ok := inner.(*Group); ok {
		p.command(c.Body)
	} else {
		p.command(&Group{List{c.Body}})
	}
}

func (p *printer) caseCommand(c *Case) {
	p.write("case ", c.Word.Text, " in ")
	p.depth++
	for _, clause := range c.Clauses {
		p.newline("")
		if clause.Patterns[0].Text == "esac" {
			p.write("(")
		}
		p.write(strings.Join(texts(clause.Patterns), " | "), ")")
		if clause.Body == nil {
			p.write("\n")
		} else {
			p.indented(clause.Body)
		}
		p.newline(clause.End)
	}
	p.depth--
	p.newline("esac")
}

func (p *printer) test(t *Test) {
	p.host.Descend()
	defer p.host.Ascend()
	switch {
	case len(t.Words) == 1:
		p.write(t.Op, " ", t.Words[0].Text)
	case len(t.Words) == 2:
		p.write(t.Words[0].Text, " ", t.Op, " ", t.Words[1].Text)
	case len(t.Terms) == 1:
		p.write(t.Op, " ")
	}
	for i, term := range t.Terms {
		if i > 0 {
			p.write(" ", t.Op, " ")
		}
		p.test(term)
	}
	if t.Op == "(" {
		p.write(" )")
	}
}

func texts(words []*Word) []string {
	out := make([]string, len(words))
	for i, word := range words {
		out[i] = word.Text
		if a := word.Assign; a != nil && a.Value == nil && a.Index == nil {
			target, _, _ := strings.Cut(word.Text, "(")
			out[i] = target + "(" + strings.Join(texts(a.Items), " ") + ")"
		}
	}
	return out
}

func (p *printer) redirects(redirects []*Redirect) (out []string) {
	for _, r := range redirects {
		text, duplicates := "", strings.HasSuffix(r.Op, "&")
		switch {
		case r.Variable != "":
			text = "{" + r.Variable + "}"
		case r.FD != defaultFD(r.Op), duplicates && strings.Trim(r.Target.Text, "0123456789-") == "":
			text = strconv.Itoa(r.FD)
		}
		text += r.Op
		if r.IsDocument() {
			p.documents = append(p.documents, r)
		}
		if !r.IsDocument() && !duplicates || r.Op == "<<" && r.Target.Text[0] == '-' || strings.ContainsAny(r.Target.Text[:1], "<>") {
			text += " "
		}
		out = append(out, text+r.Target.Text)
	}
	return out
}
