package shell

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A piece is part of an expanded word. In a quoted one, no character is special.
type piece struct {
	text   string
	quoted bool
}

type field []piece

func (f field) String() string { return f.join(func(text string) string { return text }) }

// join returns the field with quote applied to its quoted pieces.
func (f field) join(quote func(string) string) string {
	texts := make([]string, 0, 8) // on the stack
	for _, p := range f {
		if p.quoted {
			p.text = quote(p.text)
		}
		texts = append(texts, p.text)
	}
	return strings.Join(texts, "")
}

// quoting is where a part of a word stands.
type quoting uint8

const (
	unquoted  quoting = iota
	inOperand         // of an unquoted ${name:-...}, where even plain text is split
	inQuotes
	inQuotedOperand
	inDocument
)

// escapable is what a backslash protects where it does not protect everything.
var escapable = map[quoting]string{inQuotes: "$`\\\"", inQuotedOperand: "$`\\\"}", inDocument: "$`\\"}

func (q quoting) quoted() bool { return q >= inQuotes }

// An expander builds the fields of a word.
type expander struct {
	sh         *shell
	splits     bool // without it, there is one field
	assigning  bool // a tilde is special after a colon too
	done       []field
	current    field
	afterSpace bool // the last field was ended by IFS white space
	vanishes   bool // the quotes being expanded held an empty "$@"
}

// fields expands words as the arguments of a command.
func (sh *shell) fields(words ...*syntax.Word) []string {
	out := make([]string, 0, len(words))
	for _, word := range words {
		if text := word.Lit(); text == "[" || text != "" && !strings.ContainsAny(text, `\*?[{~`) {
			out = append(out, text)
			continue
		}
		sh.braces(word, func(parts []syntax.WordPart) {
			e := expander{sh: sh, splits: true}
			e.word(parts, unquoted)
			e.endField()
			for _, f := range e.done {
				out = sh.appendGlob(out, f)
			}
		})
	}
	return out
}

func (sh *shell) oneField(word *syntax.Word) field {
	e := expander{sh: sh}
	if word != nil {
		e.word(word.Parts, unquoted)
	}
	return e.current
}

// literal expands a word with no splitting or globbing.
func (sh *shell) literal(word *syntax.Word) string { return sh.oneField(word).String() }

// pattern is literal for a word whose quoted characters must match only themselves.
func (sh *shell) pattern(word *syntax.Word) string { return sh.oneField(word).join(quotePattern) }

func (sh *shell) assignedValue(word *syntax.Word) string {
	e := expander{sh: sh, assigning: true}
	if word != nil {
		e.word(word.Parts, unquoted)
	}
	return e.current.String()
}

func (e *expander) add(text string, quoted bool) {
	if text != "" || quoted {
		e.sh.reserve(cost(text))
		e.current, e.afterSpace = append(e.current, piece{text, quoted}), false
	}
}

func (e *expander) endField() {
	if e.current != nil {
		e.sh.step()
		e.done, e.current = append(e.done, e.current), nil
	}
}

// value adds the result of an expansion, which outside quotes is split at IFS.
func (e *expander) value(text string, q quoting) {
	if q.quoted() || !e.splits {
		e.add(text, q.quoted())
		return
	}
	ifs := e.sh.separators()
	for {
		i := indexAnyByte(text, ifs)
		if i < 0 {
			e.add(text, false)
			return
		}
		e.add(text[:i], false)
		if isSpace(text[i]) {
			e.afterSpace = e.afterSpace || e.current != nil
		} else {
			if !e.afterSpace {
				e.add("", true)
			}
			e.afterSpace = false
		}
		e.endField()
		text = text[i+1:]
	}
}

// list adds the elements of $@, or with star of $*.
func (e *expander) list(values []string, star bool, q quoting) {
	if !e.splits || star && q.quoted() {
		separator := " "
		if ifs := e.sh.separators(); star {
			separator = ifs[:min(1, len(ifs))]
		}
		e.add("", q.quoted())
		for i, value := range values {
			if i > 0 {
				e.add(separator, q.quoted())
			}
			e.add(value, q.quoted())
		}
		return
	}
	e.vanishes = e.vanishes || len(values) == 0
	for i, value := range values {
		if i > 0 {
			e.endField()
		}
		e.value(value, q)
	}
}

func (sh *shell) separators() string {
	if ifs, ok := sh.load(reference{name: "IFS"}); ok {
		return ifs
	}
	return " \t\n"
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }

func indexAnyByte(text, set string) int {
	for i := range len(text) {
		if strings.IndexByte(set, text[i]) >= 0 {
			return i
		}
	}
	return -1
}

func (e *expander) word(parts []syntax.WordPart, q quoting) {
	for i, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok || q.quoted() || !strings.Contains(lit.Value, "~") {
			e.part(part, q)
			continue
		}
		segments := []string{lit.Value}
		if e.assigning {
			segments = strings.SplitAfter(lit.Value, ":")
		} else if name, value, ok := strings.Cut(lit.Value, "="); ok && i == 0 && e.splits && syntax.ValidName(name) {
			segments = []string{name + "=", value}
		}
		for n, text := range segments {
			if i == 0 || n > 0 {
				text = e.tilde(text, i == len(parts)-1)
			}
			e.text(text, q)
		}
	}
}

var tildeVariables = map[string]string{"~": "HOME", "~+": "PWD", "~-": "OLDPWD"}

// tilde expands the start of text and returns the rest. There are no users, so ~name stays.
func (e *expander) tilde(text string, endsWord bool) string {
	end := strings.IndexAny(text, "/:")
	if end < 0 && endsWord {
		end = len(text)
	}
	if name := tildeVariables[text[:max(end, 0)]]; name != "" {
		if dir, ok := e.sh.load(reference{name: name}); ok {
			e.add(dir, true)
			return text[end:]
		}
	}
	return text
}

// text adds text as it was typed, with backslashes.
func (e *expander) text(text string, q quoting) {
	for text != "" {
		plain, rest, _ := strings.Cut(text, `\`)
		if rest == "" {
			plain = text
		}
		if q == inOperand {
			e.value(plain, q)
		} else {
			e.add(plain, q.quoted())
		}
		if rest == "" {
			return
		}
		if q.quoted() && !strings.Contains(escapable[q], rest[:1]) {
			e.add(`\`, true)
		}
		e.add(rest[:1], true)
		text = rest[1:]
	}
}

func (e *expander) part(part syntax.WordPart, q quoting) {
	sh := e.sh
	sh.descend()
	switch part := part.(type) {
	case *syntax.Lit:
		e.text(part.Value, q)
	case *syntax.SglQuoted:
		switch {
		case part.Dollar:
			text, _ := unescape(part.Value, inDollarQuotes)
			text, _, _ = strings.Cut(text, "\x00")
			e.add(text, true)
		case q.quoted(): // as in "${name:-'text'}"
			e.add("'"+part.Value+"'", true)
		default:
			e.add(part.Value, true)
		}
	case *syntax.DblQuoted:
		e.vanishes = false
		e.word(part.Parts, inQuotes)
		if e.current == nil && !e.vanishes {
			e.add("", true)
		}
	case *syntax.ParamExp:
		e.parameter(part, q)
	case *syntax.CmdSubst:
		if part.TempFile || part.ReplyVar {
			sh.discard("%s: bad substitution", sh.sourceText(part))
		}
		e.value(sh.substitute(part), q)
	case *syntax.ArithmExp:
		e.value(strconv.FormatInt(sh.calculate(part.X), 10), q)
	case *syntax.ProcSubst:
		e.add(sh.substituteProcess(part), true)
	case *syntax.ExtGlob:
		e.add(part.Op.String()+part.Pattern.Value+")", q.quoted())
	}
	sh.ascend()
}
