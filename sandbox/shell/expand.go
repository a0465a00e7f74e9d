package shell

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/pattern"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A piece is part of an expanded word. In a quoted one, no character is special.
type piece struct {
	text   string
	quoted bool
}

type field []piece

func (f field) String() string { return f.join("") }

// join returns the field with a backslash before each special byte of its quoted pieces.
func (f field) join(special string) string {
	texts := make([]string, 0, 8) // on the stack
	for _, p := range f {
		if p.quoted && special != "" {
			p.text = quote.Backslash(p.text, special)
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
)

// An expander builds the fields of a word.
type expander struct {
	sh         *shell
	splits     bool // without it, there is one field
	assigning  bool // a tilde is special after a colon too
	done       []field
	current    field
	afterSpace bool // the last field was ended by IFS white space
	vanishes   bool // the quotes being expanded held an empty "$@"
	lists      listUse
}

// fields expands words as the arguments of a command.
func (sh *shell) fields(words ...*syntax.Word) []string {
	out := make([]string, 0, len(words))
	for _, word := range words {
		if !word.HasBraces() || !sh.options[braceExpand] {
			out = sh.appendFields(out, word)
			continue
		}
		word.ExpandBraces(host{sh}, func(text string) {
			sh.reserve(cost(text)) // even a word that comes to nothing counts
			if text != "" && !strings.ContainsAny(text, "*?[(~$`'\"\\") {
				out = append(out, text)
			} else {
				out = sh.appendFields(out, parseFragment(sh, text, syntax.ParseWord))
			}
		})
	}
	return out
}

func (sh *shell) appendFields(out []string, word *syntax.Word) []string {
	if text := word.Bare(); text == "[" || text != "" && !strings.ContainsAny(text, `*?[(~`) {
		return append(out, text)
	}
	if text, ok := sh.plainQuoted(word); ok {
		return append(out, text)
	}
	e := expander{sh: sh, splits: true}
	e.word(word.Parts, unquoted)
	e.endField()
	e.checkLists(word)
	for _, f := range e.done {
		out = sh.appendGlob(out, f)
	}
	return out
}

// plainQuoted expands the commonest words, which are quoted text and plain variables, with no fields
// to build. It reports false for any other, and has then had no effect.
func (sh *shell) plainQuoted(word *syntax.Word) (string, bool) {
	if len(word.Parts) != 1 {
		return "", false
	}
	parts, ok := word.Parts[0].(syntax.DoubleQuoted)
	if !ok {
		text, ok := word.Parts[0].(syntax.Quoted)
		return string(text), ok
	}
	texts, size := make([]string, 0, 8), int64(0) // on the stack
	for _, part := range parts {
		text, ok := sh.plainPart(part)
		if !ok {
			return "", false
		}
		texts, size = append(texts, text), size+cost(text)
	}
	sh.reserve(size)
	return strings.Join(texts, ""), true
}

// plainPart returns quoted text, or the value of a $name that is set and has nothing special about it.
func (sh *shell) plainPart(part syntax.Part) (string, bool) {
	switch part := part.(type) {
	case syntax.Quoted:
		return string(part), true
	case *syntax.Parameter:
		if part.Op == "" && part.Index == nil && !part.Length && !part.Indirect {
			return sh.plainValue(part.Name)
		}
	}
	return "", false
}

func (sh *shell) oneField(word *syntax.Word, where place) field {
	e := expander{sh: sh, lists: listUse{place: where}}
	if word != nil {
		e.word(word.Parts, unquoted)
	}
	return e.current
}

// assignedValue expands the word after an equals sign.
func (sh *shell) assignedValue(word *syntax.Word) string {
	e := expander{sh: sh, assigning: true, lists: listUse{place: inValue}}
	e.word(word.Parts, unquoted)
	return e.current.String()
}

// literal expands a word with no splitting or globbing.
func (sh *shell) literal(word *syntax.Word) string {
	if len(word.Parts) == 1 {
		if text, ok := sh.plainPart(word.Parts[0]); ok {
			sh.reserve(cost(text))
			return text
		}
	}
	return sh.oneField(word, elsewhere).String()
}

// pattern is literal for a word whose quoted characters must match only themselves.
func (sh *shell) pattern(word *syntax.Word) string {
	if text := word.Bare(); text != "" && text[0] != '~' {
		return text
	}
	return sh.oneField(word, elsewhere).join(pattern.Special)
}

// document expands the text of a here-document.
func (sh *shell) document(text string) string {
	if !strings.ContainsAny(text, "$`\\") {
		return text
	}
	parts := parseFragment(sh, text, syntax.ParseDocument).Parts
	e := expander{sh: sh, lists: listUse{place: inDocument, quotes: parts}}
	e.word(parts, inQuotes)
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
	switch {
	case text == "":
	case q == inQuotes || !e.splits:
		e.add(text, q == inQuotes)
	default:
		e.split(text, e.sh.separators())
	}
}

func (e *expander) split(text string, ifs separators) {
	for {
		at, size := ifs.index(text)
		e.add(text[:at], false)
		if size == 0 {
			return
		}
		if isSpace(text[at]) {
			e.afterSpace = e.afterSpace || e.current != nil
		} else {
			if !e.afterSpace {
				e.add("", true)
			}
			e.afterSpace = false
		}
		e.endField()
		text = text[at+size:]
	}
}

// list adds the elements of $@, or with star of $*.
func (e *expander) list(values []string, star bool, q quoting) {
	if e.splits && !star && q == inQuotes {
		e.vanishes = e.vanishes || len(values) == 0
		for i, value := range values {
			if i > 0 {
				e.endField()
			}
			e.add(value, true)
		}
		return
	}
	separator := " "
	if star || e.splits {
		separator = e.sh.firstCharacter(e.sh.separators().text)
	}
	for i, value := range values {
		if i > 0 && separator == "" && e.splits && q != inQuotes {
			e.endField()
		} else if i > 0 {
			e.value(separator, q)
		}
		e.value(value, q)
	}
}

func (e *expander) word(parts []syntax.Part, q quoting) {
	assigning := e.assigning
	for i, part := range parts {
		bare, ok := part.(syntax.Bare)
		if !ok {
			e.part(part, q)
			continue
		}
		text := string(bare)
		if i == 0 && e.splits && q == unquoted && !e.sh.options[posixMode] { // as in make prefix=~/x
			name, value, ok := strings.Cut(text, "=")
			if ok && syntax.IsName(name) {
				e.add(text[:len(name)+1], false)
				text, assigning = value, true
			}
		}
		if i == 0 {
			text = e.tilde(text, i == len(parts)-1)
		}
		for assigning && strings.Contains(text, ":~") {
			end := strings.Index(text, ":~") + 1
			e.bare(text[:end], q)
			text = e.tilde(text[end:], i == len(parts)-1)
		}
		e.bare(text, q)
	}
}

func (e *expander) bare(text string, q quoting) {
	if q == inOperand {
		e.value(text, q)
	} else {
		e.add(text, q == inQuotes)
	}
}

// tilde expands the start of text and returns the rest.
func (e *expander) tilde(text string, endsWord bool) string {
	if !strings.HasPrefix(text, "~") {
		return text
	}
	end := strings.IndexAny(text, "/:")
	if end < 0 && !endsWord {
		return text
	}
	if end < 0 {
		end = len(text)
	}
	dir, ok := e.sh.tildeDirectory(text[1:end])
	if !ok {
		return text
	}
	e.add(dir, true)
	return text[end:]
}

// tildeDirectory knows no users, so ~name stays as it is.
func (sh *shell) tildeDirectory(name string) (string, bool) {
	switch name {
	case "":
		if home, ok := sh.load(reference{name: "HOME"}); ok {
			return home, true
		}
		return "/", true
	case "+":
		return sh.load(reference{name: "PWD"})
	case "-":
		return sh.load(reference{name: "OLDPWD"})
	}
	if i, ok := sh.stackIndex(name); ok {
		return sh.directories()[i], true
	}
	return "", false
}

func (e *expander) part(part syntax.Part, q quoting) {
	sh := e.sh
	sh.descend()
	switch part := part.(type) {
	case syntax.Quoted:
		if e.lists.depth > 0 && q == inQuotes && strings.Contains(string(part), `\ `) {
			e.lists.escapedBlank = true
		}
		e.add(string(part), true)
	case syntax.DollarQuoted:
		text, _ := quote.Unescape(string(part), quote.Dollar, host{sh})
		e.add(beforeNUL(text), true)
	case syntax.DoubleQuoted:
		outer := e.vanishes
		e.vanishes = false
		if q != inQuotes {
			e.lists.quotes = part
		}
		e.word(part, inQuotes)
		if e.current == nil && !e.vanishes && q != inQuotes {
			e.add("", true)
		}
		e.vanishes = outer || e.vanishes && q == inQuotes
	case *syntax.Parameter:
		e.parameter(part, q)
	case *syntax.CommandSubstitution:
		e.value(sh.substitute(func(sub *shell) { sub.substitutionBody(part.Body) }), q)
	case syntax.Backquoted:
		e.value(sh.substitute(func(sub *shell) { sub.backquotedBody(string(part)) }), q)
	case *syntax.ArithmeticExpansion:
		e.value(strconv.FormatInt(sh.calculate(part.Expression), 10), q)
	case *syntax.ProcessSubstitution:
		e.add(sh.substituteProcess(part), true)
	}
	sh.ascend()
}
