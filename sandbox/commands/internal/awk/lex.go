package awk

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// The kinds of token and of node that are not spelled in the program. Every other kind, such as
// "+=" or "while", is its own text.
const (
	tEnd     = "end of program"
	tNewline = "newline"
	tNumber  = "number"
	tString  = "string"
	tRegexp  = "regular expression"
	tName    = "name"
	tCall    = "call" // a name with a parenthesis right behind it
	tBuiltin = "built-in function"
)

var keywords = setOf("BEGIN END BEGINFILE ENDFILE break case continue default delete do else exit for function " +
	"getline if in next nextfile print printf return switch while")

var operators = setOf("{ } ( ) [ ] ; , + - * / % ^ ! > < | ? : ~ $ = " +
	"+= -= *= /= %= ^= == <= >= != !~ ++ -- && || >> ** **= |&")

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

// lexer holds the current token of a program.
type lexer struct {
	source     string
	start, end int // of the token
	line       int
	kind, text string
}

func (l *lexer) fail(format string, args ...any) {
	meter.Halt(&syntaxError{l.line, fmt.Sprintf(format, args...)})
}

// advance moves to the next token.
func (l *lexer) advance() {
	if l.kind == tNewline {
		l.line++
	}
	l.skipBlanks()
	l.start = l.end
	rest := l.source[l.start:]
	switch {
	case rest == "":
		l.take(tEnd, 0)
	case rest[0] == '\n':
		l.take(tNewline, 1)
	case rest[0] == '"':
		l.scanString()
	case tool.IsDigit(rest[0]) || rest[0] == '.' && len(rest) > 1 && tool.IsDigit(rest[1]):
		l.take(tNumber, literalLength(rest))
	case nameLength(rest) > 0:
		l.scanWord(rest)
	default:
		l.scanOperator(rest)
	}
}

func (l *lexer) take(kind string, length int) {
	l.end = l.start + length
	l.kind, l.text = kind, l.source[l.start:l.end]
}

func (l *lexer) skipBlanks() {
	for l.end < len(l.source) {
		rest := l.source[l.end:]
		switch {
		case rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\r':
			l.end++
		case strings.HasPrefix(rest, "\\\n"):
			l.end += 2
			l.line++
		case rest[0] == '#':
			comment, _, _ := strings.Cut(rest, "\n")
			l.end += len(comment)
		default:
			return
		}
	}
}

func nameLength(text string) int {
	for i := range len(text) {
		b := text[i]
		if b != '_' && b|0x20-'a' >= 26 && (i == 0 || !tool.IsDigit(b)) {
			return i
		}
	}
	return len(text)
}

func (l *lexer) scanWord(rest string) {
	length := nameLength(rest)
	word := rest[:length]
	_, isBuiltin := builtins[word]
	switch {
	case word == "func":
		l.take("function", length)
	case keywords[word]:
		l.take(word, length)
	case isBuiltin:
		l.take(tBuiltin, length)
	case strings.HasPrefix(rest[length:], "("):
		l.take(tCall, length)
	default:
		l.take(tName, length)
	}
}

func (l *lexer) scanOperator(rest string) {
	for length := min(3, len(rest)); length > 0; length-- {
		switch operator := rest[:length]; {
		case operator == "|&":
			l.fail("coprocesses (|&) are not supported")
		case operators[operator]:
			l.take(strings.Replace(operator, "**", "^", 1), length)
			return
		}
	}
	if rest[0] == '@' {
		l.fail("@include, @load, @namespace, @/.../ and indirect calls are not supported")
	}
	r, _ := utf8.DecodeRuneInString(rest)
	l.fail("unexpected character %q", r)
}

func (l *lexer) scanString() {
	for i := l.start + 1; i < len(l.source) && l.source[i] != '\n'; i++ {
		switch l.source[i] {
		case '\\':
			i++
		case '"':
			raw := l.source[l.start+1 : i]
			l.kind, l.text, l.end = tString, unescape(raw), i+1
			l.line += strings.Count(raw, "\n")
			return
		}
	}
	l.fail("non-terminated string")
}

// scanRegexp reads again a token that starts with a slash, where only the parser can know that it
// is no division.
func (l *lexer) scanRegexp() {
	for i := l.start + 1; i < len(l.source) && l.source[i] != '\n'; i++ {
		switch l.source[i] {
		case '\\':
			i++
		case '[':
			length := bracketLength(l.source[i:])
			if length == 0 {
				l.fail("unmatched [ in a regular expression")
			}
			i += length - 1
		case '/':
			raw := l.source[l.start+1 : i]
			l.kind, l.text, l.end = tRegexp, strings.ReplaceAll(raw, "\\\n", ""), i+1
			l.line += strings.Count(raw, "\n")
			return
		}
	}
	l.fail("non-terminated regular expression")
}

// bracketLength measures the bracket expression that starts text. It returns 0 if that is not closed.
func bracketLength(text string) int {
	first := 1
	if strings.HasPrefix(text, "[^") {
		first = 2
	}
	for i := first; i < len(text); i++ {
		switch {
		case text[i] == '\n':
			return 0
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], "[:"):
			name := nameLength(text[i+2:])
			if strings.HasPrefix(text[i+2+name:], ":]") {
				i += name + 3
			}
		case text[i] == ']' && i > first:
			return i + 1
		}
	}
	return 0
}

// unescape replaces the escapes of a string constant or of an assignment on the command line.
func unescape(text string) string {
	var out []byte
	for {
		before, after, found := strings.Cut(text, `\`)
		out = append(out, before...)
		if !found {
			return string(out)
		}
		if after == "" {
			return string(out) + `\`
		}
		out, text = appendEscape(out, after)
	}
}

// appendEscape decodes what follows a backslash, and returns the text behind that.
func appendEscape(out []byte, text string) ([]byte, string) {
	if i := strings.IndexByte("abfnrtv", text[0]); i >= 0 {
		return append(out, "\a\b\f\n\r\t\v"[i]), text[1:]
	}
	skip, digits, base := 0, 3, 8
	switch text[0] {
	case '\n':
		return out, text[1:]
	case 'x':
		skip, digits, base = 1, 2, 16
	case 'u':
		skip, digits, base = 1, 8, 16
	}
	for end := min(skip+digits, len(text)); end > skip; end-- {
		code, err := strconv.ParseUint(text[skip:end], base, 32)
		if err == nil && text[0] == 'u' {
			return utf8.AppendRune(out, rune(code)), text[end:]
		} else if err == nil {
			return append(out, byte(code)), text[end:]
		}
	}
	return append(out, text[0]), text[1:]
}
