package syntax

import (
	"fmt"
	"strings"
)

// A Host is the shell that a parser works for. Its methods may panic, to end the parse.
type Host interface {
	// Alias returns the text of an alias that is to be expanded.
	Alias(name string) (string, bool)
	// ExtGlob reports whether words may have groups such as !(a|b).
	ExtGlob() bool
	// Descend and Ascend surround each recursion, so that the host can bound it.
	Descend()
	Ascend()
	// Warn reports what is odd, but no error.
	Warn(line int, text string)
}

// An Error is a syntax error.
type Error struct {
	Line int
	Text string
}

func (e *Error) Error() string { return e.Text }

// A Parser reads one script.
type Parser struct {
	// RefuseCR makes an error of a word that ends in the CR of a CRLF.
	RefuseCR bool

	host     Host
	nextLine func(continued bool) string // nil once it has given all
	cursor
	script  string          // the lines of the current command
	buffer  strings.Builder // holds script, once that has several lines
	line    int             // of script[counted]
	counted int

	documents     []*Redirect    // whose text starts on the next line
	notArithmetic map[place]bool // each (( that has turned out to open subshells
	substitutions int            // how many $( are open
	extGlob       bool           // groups are allowed, whatever the host says
	err           *Error
}

// A cursor is a place in the script, or in the text of an alias. A copy of it is a mark to return to.
type cursor struct {
	text string
	place
	aliasNext bool // an alias has just ended in a blank, so the next word may be one too
}

type place struct {
	pos   int
	alias *aliasUse
}

// An aliasUse is an alias that is being read.
type aliasUse struct {
	name   string
	chains bool
	resume cursor
}

// NewParser returns a parser of the lines that nextLine gives, each with its newline, until it gives
// "". continued says that the line is not the first of its command.
func NewParser(host Host, firstLine int, nextLine func(continued bool) string) *Parser {
	return &Parser{host: host, line: firstLine, nextLine: nextLine}
}

// Next returns the commands of the next line, and of those that continue it. At the end of the
// script it returns false.
func (p *Parser) Next() (list List, more bool, err error) {
	defer p.catch(&err)
	if p.alias == nil && p.pos == len(p.script) {
		p.lineNumber()
		p.cursor, p.script, p.buffer, p.counted = cursor{}, "", strings.Builder{}, 0
	}
	p.extGlob, p.notArithmetic = false, nil
	if p.raw() == end {
		return nil, false, nil
	}
	return p.commandLine(), true, nil
}

// parseText parses text that is no script.
func parseText[T any](host Host, line int, text string, parse func(*Parser) T) (result T, err error) {
	p := &Parser{host: host, line: line, script: text, cursor: cursor{text: text}, extGlob: true}
	defer p.catch(&err)
	result = parse(p)
	if p.raw() != end {
		p.unexpected()
	}
	return result, nil
}

// ParseWord parses text as one word, in which blanks and operators are plain characters.
func ParseWord(host Host, line int, text string) (*Word, error) {
	return parseText(host, line, text, func(p *Parser) *Word { return p.bareUntil("") })
}

// ParseDocument parses the text of a here-document or a prompt.
func ParseDocument(host Host, line int, text string) (*Word, error) {
	return parseText(host, line, text, func(p *Parser) *Word { return p.quotedText(inDocument, "") })
}

// ParseArray parses the words of an array, with their parentheses.
func ParseArray(host Host, line int, text string) ([]*Word, error) {
	return parseText(host, line, text, (*Parser).arrayItems)
}

func (p *Parser) fail(format string, args ...any) {
	p.err = &Error{p.lineNumber(), fmt.Sprintf(format, args...)}
	panic(p.err)
}

func (p *Parser) catch(err *error) {
	if p.err != nil {
		_ = recover()
		*err = p.err
	}
}

func (p *Parser) unclosed(closer string) {
	p.fail("unexpected EOF while looking for matching `%s'", closer)
}

func (p *Parser) unexpected() {
	p.skipBlanks()
	if p.peek() == end {
		p.fail("syntax error: unexpected end of file")
	}
	p.fail("syntax error near unexpected token `%s'", p.tokenText())
}

// tokenText is roughly the next token, for a message.
func (p *Parser) tokenText() string {
	if p.peek() == '\n' {
		return "newline"
	}
	rest := p.text[p.pos:]
	size := strings.IndexAny(rest, metacharacters)
	if size == 0 {
		size = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
	}
	if size < 0 {
		return rest
	}
	return rest[:size]
}

func (p *Parser) lineNumber() int {
	at := p.place
	for at.alias != nil {
		at = at.alias.resume.place
	}
	if at.pos >= p.counted {
		p.line += strings.Count(p.script[p.counted:at.pos], "\n")
	} else {
		p.line -= strings.Count(p.script[at.pos:p.counted], "\n")
	}
	p.counted = at.pos
	return p.line
}

// end is what the parser sees after the last byte. No script has a NUL.
const end = 0

// raw returns the next byte, without taking it.
func (p *Parser) raw() byte {
	for p.pos == len(p.text) {
		switch use := p.alias; {
		case use != nil:
			p.reset(use.resume)
			p.aliasNext = use.chains
		case !p.fetch():
			return end
		}
	}
	return p.text[p.pos]
}

func (p *Parser) fetch() bool {
	if p.nextLine == nil {
		return false
	}
	line := p.nextLine(p.script != "")
	switch {
	case line == "":
		p.nextLine = nil
		return false
	case p.script == "":
		p.script = line
	default:
		p.buffer.WriteString(p.script[p.buffer.Len():])
		p.buffer.WriteString(line)
		p.script = p.buffer.String()
	}
	p.text = p.script
	return true
}

// peek is raw, but first takes any backslash and newline that join two lines.
func (p *Parser) peek() byte {
	for p.raw() == '\\' && strings.HasPrefix(p.text[p.pos:], "\\\n") {
		p.pos += 2
	}
	return p.raw()
}

func (p *Parser) reset(mark cursor) {
	p.cursor = mark
	if p.alias == nil {
		p.text = p.script // which may have grown
	}
}

// since returns the text from a mark to the cursor.
func (p *Parser) since(mark cursor) string {
	if mark.alias == p.alias {
		return p.text[mark.pos:p.pos]
	}
	text := mark.text[mark.pos:]
	if use := mark.alias; use != nil && use.resume.alias == p.alias {
		text += p.text[use.resume.pos:p.pos]
	}
	return text
}

// accept takes token, if it comes next.
func (p *Parser) accept(token string) bool {
	if p.peek() != token[0] {
		return false
	}
	mark := p.cursor
	for i := range len(token) {
		if p.peek() != token[i] {
			p.reset(mark)
			return false
		}
		p.pos++
	}
	return true
}

// acceptAny takes and returns the first of tokens that comes next, or returns "".
func (p *Parser) acceptAny(tokens ...string) string {
	for _, token := range tokens {
		if p.accept(token) {
			return token
		}
	}
	return ""
}

func (p *Parser) sees(token string) bool {
	if p.peek() != token[0] {
		return false
	}
	defer p.reset(p.cursor)
	return p.accept(token)
}

// takeWhile takes the bytes that pass a test.
func (p *Parser) takeWhile(test func(byte) bool) string {
	p.peek()
	mark := p.cursor
	for test(p.peek()) {
		p.pos++
	}
	return strings.ReplaceAll(p.since(mark), "\\\n", "")
}

// skipBlanks also skips a comment, but not the newline that ends it.
func (p *Parser) skipBlanks() {
	for p.peek() == ' ' || p.peek() == '\t' {
		p.pos++
	}
	if p.peek() == '#' {
		for p.raw() != '\n' && p.raw() != end {
			p.pos++
		}
	}
}

// newline takes one, and the here-documents that follow it.
func (p *Parser) newline() bool {
	p.skipBlanks()
	if p.peek() != '\n' {
		return false
	}
	p.pos++
	p.readDocuments()
	return true
}

func (p *Parser) skipLines() {
	for p.newline() {
	}
}

const metacharacters = " \t\n|&;()<>"

func endsWord(c byte) bool { return c == end || strings.IndexByte(metacharacters, c) >= 0 }

func isPlain(c byte) bool { return !endsWord(c) && strings.IndexByte("'\"\\$`", c) < 0 }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isNameByte(c byte) bool { return isDigit(c) || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }

// IsName reports whether a variable can have this name.
func IsName(text string) bool {
	for i := range len(text) {
		if !isNameByte(text[i]) {
			return false
		}
	}
	return text != "" && !isDigit(text[0])
}

// peekPlain returns the next word if it has no quotes or expansions, as keywords and aliases do not.
func (p *Parser) peekPlain() string {
	p.skipBlanks()
	defer p.reset(p.cursor)
	word := p.takeWhile(isPlain)
	if !endsWord(p.peek()) || word == "!" && p.peek() == '(' && p.allowsGroups() {
		return ""
	}
	p.checkLineEnd(word)
	return word
}

func (p *Parser) checkLineEnd(word string) {
	if p.RefuseCR && strings.HasSuffix(word, "\r") && p.peek() == '\n' {
		p.fail("%s", MixedLineEnds)
	}
}

// MixedLineEnds is the message for a script in which only some lines end in CRLF.
const MixedLineEnds = `script mixes LF and CRLF line ends; convert it with: sed -i 's/\r$//' FILE`

func (p *Parser) allowsGroups() bool { return p.extGlob || p.host.ExtGlob() }

// keyword takes word, if it comes next.
func (p *Parser) keyword(word string) bool { return p.peekPlain() == word && p.accept(word) }

func (p *Parser) expect(keyword string) {
	if !p.keyword(keyword) {
		p.unexpected()
	}
}

// expandAliases goes on in the text of the alias that the next word is, and so on.
func (p *Parser) expandAliases() {
	for {
		name := p.peekPlain()
		text, ok := p.host.Alias(name)
		for use := p.alias; ok && use != nil; use = use.resume.alias {
			ok = use.name != name
		}
		if !ok {
			p.aliasNext = false
			return
		}
		p.accept(name)
		chains := strings.HasSuffix(text, " ") || strings.HasSuffix(text, "\t")
		if text != "" && isPlain(text[len(text)-1]) {
			text += " " // the last word ends with the alias
		}
		p.cursor = cursor{text: text, place: place{alias: &aliasUse{name, chains, p.cursor}}}
	}
}
