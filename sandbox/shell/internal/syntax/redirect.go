package syntax

import (
	"fmt"
	"strconv"
	"strings"
)

// redirect reads a redirection, or else nothing.
func (p *Parser) redirect() *Redirect {
	p.skipBlanks()
	mark := p.cursor
	r := &Redirect{FD: -1}
	switch c := p.peek(); {
	case isDigit(c):
		fd, err := strconv.ParseInt(p.takeWhile(isDigit), 10, 32)
		if err != nil {
			p.reset(mark)
			return nil
		}
		r.FD = int(fd)
	case c == '{':
		name, closed := strings.CutSuffix(p.takeWhile(isPlain)[1:], "}")
		array, _, _ := strings.Cut(name, "[")
		if !closed || !IsName(array) {
			p.reset(mark)
			return nil
		}
		r.Variable = name
	case c == '&':
		r.Op = p.acceptAny("&>>", "&>")
	case c != '<' && c != '>':
		return nil
	}
	if r.Op == "" && !p.seesProcessSubstitution() {
		r.Op = p.acceptAny("<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">")
	}
	if r.Op == "" {
		p.reset(mark)
		return nil
	}
	if r.FD < 0 {
		r.FD = defaultFD(r.Op)
	}
	r.Target = p.requiredWord()
	if r.IsDocument() {
		r.Literal = strings.ContainsAny(strings.ReplaceAll(r.Target.Text, "\\\n", ""), `'"\`)
		p.documents = append(p.documents, r)
	}
	return r
}

func defaultFD(op string) int {
	if op[0] == '<' {
		return 0
	}
	return 1
}

// IsDocument reports whether r is a here-document.
func (r *Redirect) IsDocument() bool { return r.Op == "<<" || r.Op == "<<-" }

// delimiter is the line that ends a here-document: its word without quotes, and not expanded.
func (r *Redirect) delimiter() string {
	var out []byte
	var quote byte
	text := strings.ReplaceAll(r.Target.Text, "\\\n", "")
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && strings.HasPrefix(text[i:], "$'"):
		case c == '\\' && i+1 < len(text) && (quote == 0 || quote == '"' && strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
			out = append(out, text[i])
		default:
			out = append(out, c)
		}
	}
	return string(out)
}

func (p *Parser) readDocuments() {
	documents := p.documents
	p.documents = nil
	for _, r := range documents {
		r.Document = p.document(r)
	}
}

func (p *Parser) document(r *Redirect) string {
	var text strings.Builder
	delimiter, first := r.delimiter(), p.lineNumber()
	for p.raw() != end {
		for r.Op == "<<-" && p.raw() == '\t' {
			p.pos++
		}
		if p.substitutions > 0 && strings.HasPrefix(p.text[p.pos:], delimiter+")") {
			p.pos += len(delimiter)
			return text.String()
		}
		line := p.documentLine(!r.Literal)
		if line == delimiter {
			return text.String()
		}
		text.WriteString(line)
		text.WriteByte('\n')
	}
	p.host.Warn(p.lineNumber()-1, fmt.Sprintf("here-document at line %d delimited by end-of-file (wanted `%s')", first-1, delimiter))
	return text.String()
}

// documentLine takes a line. With joins, a backslash at its end adds the next.
func (p *Parser) documentLine(joins bool) string {
	var joined []string
	for p.raw() != end {
		line, _, ended := strings.Cut(p.text[p.pos:], "\n")
		p.pos += len(line)
		if !ended {
			joined = append(joined, line)
			continue
		}
		p.pos++
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if !joins || backslashes%2 == 0 {
			return strings.Join(joined, "") + line
		}
		joined = append(joined, line[:len(line)-1])
	}
	return strings.Join(joined, "")
}
