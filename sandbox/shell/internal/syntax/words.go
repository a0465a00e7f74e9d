package syntax

import "strings"

// A builder collects the parts of a word, and joins text of the same kind.
type builder struct {
	parts    []Part
	text     []byte
	isQuoted bool
	hasText  bool // which may be empty, if it is quoted
}

func (b *builder) bare(text string) {
	if text != "" {
		b.write(text, false)
	}
}

func (b *builder) quoted(text string) { b.write(text, true) }

func (b *builder) write(text string, quoted bool) {
	if quoted != b.isQuoted {
		b.finish()
	}
	b.text = append(b.text, text...)
	b.isQuoted, b.hasText = quoted, true
}

func (b *builder) add(parts ...Part) {
	for _, part := range parts {
		if text, ok := part.(Bare); ok {
			b.bare(string(text))
		} else {
			b.parts = append(b.finish(), part)
		}
	}
}

func (b *builder) finish() []Part {
	switch {
	case !b.hasText:
	case b.isQuoted:
		b.parts = append(b.parts, Quoted(b.text))
	default:
		b.parts = append(b.parts, Bare(b.text))
	}
	b.text, b.hasText = b.text[:0], false
	return b.parts
}

// take returns the byte that peek or raw has just seen, and moves past it.
func (p *Parser) take() string {
	p.pos++
	return p.text[p.pos-1 : p.pos]
}

// skipToWord skips blanks, and expands the next word if an alias has asked for that.
func (p *Parser) skipToWord() {
	p.skipBlanks()
	if p.aliasNext {
		p.expandAliases()
	}
}

func (p *Parser) nextWord() *Word {
	p.skipToWord()
	return p.word()
}

func (p *Parser) requiredWord() *Word {
	word := p.nextWord()
	if word == nil {
		p.unexpected()
	}
	return word
}

func (p *Parser) wordOrEmpty() *Word {
	if word := p.word(); word != nil {
		return word
	}
	return &Word{}
}

func (p *Parser) seesProcessSubstitution() bool { return p.sees("<(") || p.sees(">(") }

// word reads a word of a command, or else nothing.
func (p *Parser) word() *Word {
	if endsWord(p.peek()) && !p.seesProcessSubstitution() {
		return nil
	}
	var b builder
	var braces []int
	mark, groups := p.cursor, 0
	for previous := byte(0); ; {
		c := p.peek()
		switch {
		case c == end && groups > 0:
			p.unclosed(")")
		case c == '(' && (groups > 0 || strings.IndexByte("?*+@!", previous) >= 0 && p.allowsGroups()):
			groups++
		case c == ')' && groups > 0:
			groups--
		case c == '{' || braces != nil && (c == ',' || c == '}'):
			braces = append(braces, p.pos-mark.pos)
		case groups == 0 && endsWord(c) && !p.seesProcessSubstitution():
			word := &Word{Text: p.since(mark), Parts: b.finish()}
			if p.alias == mark.alias {
				word.braces = braces
			}
			p.checkLineEnd(word.Text)
			return word
		}
		p.barePart(&b)
		previous = c
	}
}

// regexpWord reads the right side of =~, where parentheses and | belong to the word.
func (p *Parser) regexpWord() *Word {
	var b builder
	mark, groups := p.cursor, 0
	for {
		switch c := p.peek(); {
		case c == end && groups > 0:
			p.unclosed(")")
		case c == '(':
			groups++
		case c == ')' && groups > 0:
			groups--
		case groups == 0 && c != '|' && endsWord(c):
			if p.place == mark.place {
				return nil
			}
			return &Word{Text: p.since(mark), Parts: b.finish()}
		}
		p.barePart(&b)
	}
}

// index reads through the ] of a subscript. It returns nil if there is none in the word or, with
// spaced, in the script.
func (p *Parser) index(spaced bool) *Word {
	var b builder
	mark, depth := p.cursor, 0
	for {
		switch c := p.peek(); {
		case c == end && spaced:
			p.unclosed("]")
		case endsWord(c) && !spaced:
			return nil
		case c == '[':
			depth++
		case c == ']' && depth > 0:
			depth--
		case c == ']':
			word := &Word{Text: p.since(mark), Parts: b.finish()}
			p.pos++
			return word
		}
		p.barePart(&b)
	}
}

// bareUntil reads, outside quotes, up to one of the bytes in stops or to the end.
func (p *Parser) bareUntil(stops string) *Word {
	var b builder
	mark := p.cursor
	for p.peek() != end && strings.IndexByte(stops, p.peek()) < 0 {
		p.barePart(&b)
	}
	return &Word{Text: p.since(mark), Parts: b.finish()}
}

// barePart reads one byte, quotation or expansion outside quotes.
func (p *Parser) barePart(b *builder) {
	switch c := p.peek(); {
	case c == '\\':
		p.pos++
		if p.raw() == end {
			b.quoted(`\`)
		} else {
			b.quoted(p.take())
		}
	case c == '\'':
		b.quoted(p.singleQuoted(false))
	case c == '"':
		b.add(p.doubleQuoted())
	case c == '`':
		b.add(p.backquoted(false))
	case c == '$':
		p.dollar(b, unquoted)
	case (c == '<' || c == '>') && p.seesProcessSubstitution():
		p.pos++
		b.add(&ProcessSubstitution{p.substitution(), c == '>'})
	default:
		b.bare(p.take())
	}
}

// singleQuoted reads '...'. With escapes, a backslash keeps a quote from ending it.
func (p *Parser) singleQuoted(escapes bool) string {
	p.pos++
	var text []byte
	for p.raw() != '\'' {
		if escapes && p.raw() == '\\' {
			text = append(text, p.take()...)
		}
		if p.raw() == end {
			p.unclosed("'")
		}
		text = append(text, p.take()...)
	}
	p.pos++
	return string(text)
}

func (p *Parser) doubleQuoted() Part {
	p.pos++
	word := p.quotedText(inQuotes, `"`)
	p.pos++
	return DoubleQuoted(word.Parts)
}

func (p *Parser) backquoted(inQuotes bool) Part {
	p.pos++
	var script []byte
	for p.peek() != '`' {
		if p.accept(`\`) {
			c := p.raw()
			if c != '$' && c != '`' && c != '\\' && (c != '"' || !inQuotes) {
				script = append(script, '\\')
			}
		}
		if p.raw() == end {
			p.unclosed("`")
		}
		script = append(script, p.take()...)
	}
	p.pos++
	return Backquoted(script)
}

// substitution reads commands in parentheses.
func (p *Parser) substitution() List {
	p.accept("(")
	outer, aliasNext := p.documents, p.aliasNext
	p.documents = nil
	p.substitutions++
	body := p.list()
	p.substitutions--
	if p.peek() == end {
		p.unclosed(")")
	}
	if !p.accept(")") {
		p.unexpected()
	}
	p.documents, p.aliasNext = append(outer, p.documents...), aliasNext
	return body
}

// quoting is where text stands.
type quoting uint8

const (
	unquoted quoting = iota
	inQuotes
	inDocument
	inOperand // of "${name:-...}"
	inArithmetic
)

// escapable is what a backslash protects where it does not protect everything.
var escapable = [...]string{inQuotes: "$`\\\"", inDocument: "$`\\", inOperand: "$`\\\"}", inArithmetic: "$`\\\""}

// quotedText reads text in which only expansions and some backslashes are special, up to one of the
// bytes in stops. With none, it reads to the end.
func (p *Parser) quotedText(q quoting, stops string) *Word {
	var b builder
	mark := p.cursor
	var open nesting
	for {
		c := p.peek()
		switch {
		case c == end && stops != "":
			p.unclosed(stops[len(stops)-1:])
		case c == end, strings.IndexByte(stops, c) >= 0 && !open.hides(c):
			return &Word{Text: p.since(mark), Parts: b.finish()}
		case c == '\\':
			p.pos++
			inInnerQuotes := q == inOperand && stops == `"` // where, oddly, it protects everything
			if !inInnerQuotes && strings.IndexByte(escapable[q], p.raw()) < 0 {
				b.quoted(`\`)
			}
			if p.raw() != end {
				b.quoted(p.take())
			}
		case c == '$' && (!open.apostrophe || !p.sees("$'")):
			p.dollar(&b, q)
		case c == '`':
			b.add(p.backquoted(q == inQuotes))
		case c == '"' && open.apostrophe:
			p.pos++
		case c == '"' && q == inOperand:
			p.pos++
			b.add(DoubleQuoted(p.quotedText(inOperand, `"`).Parts))
			p.pos++
		case c == '"' && q == inArithmetic:
			b.add(p.doubleQuoted())
		default:
			if q == inArithmetic {
				open.track(c)
			} else if c == '\'' && stops == "}" {
				open.apostrophe = !open.apostrophe
			}
			b.quoted(p.take())
		}
	}
}

// nesting is what is open in quoted text, and keeps a byte from ending it.
type nesting struct {
	parentheses, brackets, conditions int
	apostrophe                        bool // in "${name:-'...'}" these are text, and yet hide a }
}

func (n *nesting) hides(c byte) bool {
	return n.apostrophe || n.parentheses > 0 && c != '}' || n.brackets > 0 && (c == ']' || c == ':') || n.conditions > 0 && c == ':'
}

func (n *nesting) track(c byte) {
	switch c {
	case '(':
		n.parentheses++
	case ')':
		n.parentheses--
	case '[':
		n.brackets++
	case ']':
		n.brackets--
	case '?':
		n.conditions++
	case ':':
		n.conditions--
	}
}
