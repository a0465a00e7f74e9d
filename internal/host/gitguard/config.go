package gitguard

import (
	"fmt"
	"strings"
)

// maxFile is the size up to which a configuration file or a hook is read.
const maxFile = 4 << 20

// A setting is one variable of a configuration file. Section and name are in lower case.
type setting struct {
	section, subsection, name string
	hasSubsection             bool
	value                     string
	hasValue                  bool
}

// key is "section.name", or "section.*.name" in any subsection.
func (s setting) key() string {
	if s.hasSubsection {
		return s.section + ".*." + s.name
	}
	return s.section + "." + s.name
}

// parseConfig returns the settings before the first line that is wrong, and whether there is no
// such line. It accepts nothing that git reads in another way.
func parseConfig(text string) (settings []setting, ok bool) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	p := parser{rest: text + "\n"}
	var current setting
	for {
		p.rest = strings.TrimLeft(p.rest, " \t\n")
		switch {
		case p.rest == "":
			return settings, true
		case p.accept("#"), p.accept(";"):
			p.skipLine()
		case p.accept("["):
			current, ok = p.header()
			if !ok {
				return settings, false
			}
		default:
			s, ok := p.variable(current)
			if !ok {
				return settings, false
			}
			settings = append(settings, s)
		}
	}
}

type parser struct{ rest string }

func (p *parser) accept(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// next is 0 at the end, which like a real NUL is an error wherever it is met.
func (p *parser) next() byte {
	if p.rest == "" {
		return 0
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

func (p *parser) span(chars string) string {
	before := p.rest
	p.rest = strings.TrimLeft(before, chars)
	return before[:len(before)-len(p.rest)]
}

const (
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameChars = letters + "0123456789-"
	blanks    = " \t"
)

// header reads `section]`, `section.subsection]` or `section "subsection"]`.
func (p *parser) header() (s setting, ok bool) {
	s.section, s.subsection, s.hasSubsection = strings.Cut(strings.ToLower(p.span(nameChars+".")), ".")
	if p.accept("]") {
		return s, s.section != ""
	}
	if s.section == "" || s.hasSubsection || p.span(blanks) == "" || !p.accept(`"`) {
		return s, false
	}
	var subsection strings.Builder
	for !p.accept(`"`) {
		p.accept(`\`)
		c := p.next()
		if c == 0 || c == '\n' {
			return s, false
		}
		subsection.WriteByte(c)
	}
	s.subsection, s.hasSubsection = subsection.String(), true
	return s, p.accept("]")
}

// variable reads `name` or `name = value` in the section of s.
func (p *parser) variable(s setting) (_ setting, ok bool) {
	s.name = strings.ToLower(p.span(nameChars))
	if s.section == "" || s.name == "" || !strings.Contains(letters, s.name[:1]) {
		return s, false
	}
	p.span(blanks)
	if p.accept("\n") {
		return s, true
	}
	if !p.accept("=") {
		return s, false
	}
	s.hasValue = true
	s.value, ok = p.value()
	return s, ok
}

var escapes = map[byte]string{'\n': "", 'n': "\n", 't': "\t", 'b': "\b", '\\': `\`, '"': `"`}

func (p *parser) value() (string, bool) {
	var value, gap []byte // gap is the blanks that count only if more follows
	quoted := false
	for {
		c := p.next()
		switch {
		case c == 0, c == '\r' && !quoted:
			return "", false
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && (c == ' ' || c == '\t'):
			if len(value) > 0 {
				gap = append(gap, c)
			}
			continue
		}
		value = append(value, gap...)
		gap = gap[:0]
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			meant, known := escapes[p.next()]
			if !known {
				return "", false
			}
			value = append(value, meant...)
		default:
			value = append(value, c)
		}
	}
}

var quoting = replacements{{`\`, `\\`}, {`"`, `\"`}, {"\n", `\n`}}

// formatConfig is the reverse of parseConfig.
func formatConfig(settings []setting) string {
	var text strings.Builder
	last := ""
	for _, s := range settings {
		header := "[" + s.section + "]\n"
		if s.hasSubsection {
			header = fmt.Sprintf("[%s \"%s\"]\n", s.section, quoting.apply(s.subsection))
		}
		if header != last {
			text.WriteString(header)
			last = header
		}
		if s.hasValue {
			fmt.Fprintf(&text, "\t%s = \"%s\"\n", s.name, quoting.apply(s.value))
		} else {
			fmt.Fprintf(&text, "\t%s\n", s.name)
		}
	}
	return text.String()
}
