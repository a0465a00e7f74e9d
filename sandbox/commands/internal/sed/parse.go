// Package sed parses and runs scripts of GNU sed.
package sed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Script is a parsed script.
type Script struct {
	commands []command
	quiet    bool // it starts with the line "#n"
}

type command struct {
	from, to *address
	negated  bool
	name     byte
	text     string // to add, or a label, or a file's name
	number   int    // an exit status, or l's width
	jump     int    // the index of the next command, for a branch that is taken or a block that is not
	subst    *substitution
	table    *transliteration
}

type address struct {
	kind       byte // '0' for a line number, '$', '/', or the '+' or '~' of a second address
	line, step int
	re         *posixre.Regexp // nil stands for the last one used
}

type parser struct {
	rest   string
	opts   posixre.Options
	script Script
	blocks []int
	labels map[string]int
}

// Parse parses a script whose regular expressions have the syntax, locale and budget of opts.
func Parse(text string, opts posixre.Options) (*Script, error) {
	p := parser{rest: text, opts: opts, labels: map[string]int{}}
	p.script.quiet = strings.HasPrefix(text+"\n", "#n\n")
	for p.skip(" \t\r\n;"); p.rest != ""; p.skip(" \t\r\n;") {
		if err := p.command(); err != nil {
			return nil, fmt.Errorf("char %d: %w", len(text)-len(p.rest), err)
		}
	}
	if len(p.blocks) > 0 {
		return nil, errors.New("unmatched {")
	}
	p.labels[""] = len(p.script.commands)
	for i := range p.script.commands {
		if c := &p.script.commands[i]; strings.IndexByte("btT", c.name) >= 0 {
			var ok bool
			c.jump, ok = p.labels[c.text]
			if !ok {
				return nil, fmt.Errorf("can't find label for jump to %q", c.text)
			}
		}
	}
	return &p.script, nil
}

func (p *parser) skip(set string) { p.rest = strings.TrimLeft(p.rest, set) }

func (p *parser) take(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// next returns the next byte, and a newline at the end.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	b := p.rest[0]
	p.rest = p.rest[1:]
	return b
}

// until returns the text before the first byte of set, without leading blanks.
func (p *parser) until(set string) string {
	p.skip(" \t")
	text := p.rest
	if i := strings.IndexAny(text, set); i >= 0 {
		text = text[:i]
	}
	p.take(text)
	return text
}

func (p *parser) number() (n int, found bool) {
	digits := p.rest[:len(p.rest)-len(strings.TrimLeft(p.rest, "0123456789"))]
	p.take(digits)
	value, _ := strconv.ParseInt(digits, 10, strconv.IntSize-2) // too large a number saturates
	return int(value), digits != ""
}

func (p *parser) command() error {
	var c command
	if err := p.addresses(&c); err != nil {
		return err
	}
	c.negated = p.take("!")
	p.skip(" \t")
	var err error
	c.name = p.next()
	switch c.name {
	case '#', ':', '}':
		if c.from != nil || c.negated {
			return fmt.Errorf("%c doesn't want any addresses", c.name)
		}
		return p.punctuation(c.name)
	case '{':
		p.blocks = append(p.blocks, len(p.script.commands))
	case 'a', 'i', 'c':
		c.text, err = p.text()
	case 'b', 't', 'T':
		c.text = p.until(" \t\r\n;}")
	case 'r', 'w', 'W':
		c.text, err = p.fileName()
	case 'q', 'Q', 'l':
		p.skip(" \t")
		var given bool
		c.number, given = p.number()
		if !given && c.name == 'l' {
			c.number = 70
		}
		err = p.end()
		if c.to != nil && c.name != 'l' {
			err = errors.New("command only uses one address")
		}
	case 's':
		err = p.substitution(&c)
	case 'y':
		err = p.transliteration(&c)
	case '=', 'd', 'D', 'F', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z':
		err = p.end()
	case 'e', 'R', 'v':
		err = fmt.Errorf("the command %c is not supported", c.name)
	case '\n':
		err = errors.New("missing command")
	default:
		err = fmt.Errorf("unknown command: %q", c.name)
	}
	p.script.commands = append(p.script.commands, c)
	return err
}

// punctuation handles what looks like a command but does nothing when the script runs.
func (p *parser) punctuation(name byte) error {
	here := len(p.script.commands)
	switch name {
	case '#':
		p.until("\n")
	case ':':
		label := p.until(" \t\r\n;")
		if label == "" {
			return errors.New(`":" lacks a label`)
		}
		p.labels[label] = here
	default:
		last := len(p.blocks) - 1
		if last < 0 {
			return errors.New("unexpected }")
		}
		p.script.commands[p.blocks[last]].jump, p.blocks = here, p.blocks[:last]
		return p.end()
	}
	return nil
}

func (p *parser) end() error {
	p.skip(" \t\r")
	if p.rest != "" && strings.IndexByte("\n;}#", p.rest[0]) < 0 {
		return errors.New("extra characters after command")
	}
	return nil
}

func (p *parser) fileName() (string, error) {
	if name := p.until("\n"); name != "" {
		return name, nil
	}
	return "", errors.New("missing filename in r/w/W commands")
}

func (p *parser) addresses(c *command) (err error) {
	c.from, err = p.address()
	if c.from == nil || err != nil {
		return err
	}
	p.skip(" \t")
	if p.take(",") {
		p.skip(" \t")
		if strings.HasPrefix(p.rest, "+") || strings.HasPrefix(p.rest, "~") {
			c.to = &address{kind: p.next()}
			c.to.line, _ = p.number()
		} else {
			c.to, err = p.address()
		}
		if err != nil {
			return err
		}
		if c.to == nil {
			return errors.New("unexpected ,")
		}
	}
	if c.startsAtZero() && (c.to == nil || c.to.kind != '/') {
		return errors.New("invalid usage of line address 0")
	}
	p.skip(" \t")
	return nil
}

func (c *command) startsAtZero() bool { return c.from != nil && *c.from == address{kind: '0'} }

func (p *parser) address() (*address, error) {
	if line, ok := p.number(); ok {
		a := &address{kind: '0', line: line}
		if p.take("~") {
			a.step, _ = p.number()
		}
		return a, nil
	}
	if p.take("$") {
		return &address{kind: '$'}, nil
	}
	if !strings.HasPrefix(p.rest, "/") && !p.take(`\`) {
		return nil, nil
	}
	pattern, ok := p.delimited(p.next(), true)
	if !ok {
		return nil, errors.New("unterminated address regex")
	}
	opts := p.opts
	for {
		if p.take("I") {
			opts.IgnoreCase = true
		} else if p.take("M") {
			opts.Multiline = true
		} else {
			re, err := p.compile(pattern, opts)
			return &address{kind: '/', re: re}, err
		}
	}
}

func (p *parser) compile(pattern string, opts posixre.Options) (*posixre.Regexp, error) {
	if pattern == "" {
		return nil, nil
	}
	opts.Sed = true
	return posixre.Compile([]string{pattern}, opts)
}

// A delimiter does not count inside brackets.
var bracketExpression = lazy.Regexp(`^\[\^?\]?(?:\[:\w*:\]|[^\]\n])*\]`)

// delimited reads up to a delimiter, and drops the backslash from those that have one.
func (p *parser) delimited(delimiter byte, isPattern bool) (string, bool) {
	var text []byte
	for {
		if isPattern && delimiter != '[' && strings.HasPrefix(p.rest, "[") {
			bracket := bracketExpression().FindString(p.rest)
			if bracket == "" {
				return "", false
			}
			text, p.rest = append(text, bracket...), p.rest[len(bracket):]
			continue
		}
		switch b := p.next(); {
		case b == '\n':
			return "", false
		case b == delimiter:
			return string(text), true
		case b != '\\':
			text = append(text, b)
		case p.rest == "":
			return "", false
		default:
			b = p.next()
			if b != '\n' && (b != delimiter || b == '&' && !isPattern) {
				text = append(text, '\\')
			}
			text = append(text, b)
		}
	}
}

// text reads the argument of a, i or c, on the same line or on those that follow.
func (p *parser) text() (string, error) {
	p.skip(" \t")
	if p.rest == "" {
		return "", errors.New(`expected \ after a, c or i`)
	}
	if p.take(`\`) {
		p.take("\n")
		if p.rest == "" {
			return "", nil
		}
	}
	var text []byte
	for b := p.next(); b != '\n'; b = p.next() {
		if b == '\\' && p.rest == "" {
			break
		}
		if b == '\\' {
			b = p.escaped()
		}
		text = append(text, b)
	}
	return string(text) + "\n", nil
}

// escaped reads what follows a backslash, as one byte.
func (p *parser) escaped() byte {
	letter := p.next()
	value, rest, ok := posixre.ByteEscape(letter, p.rest)
	if !ok {
		return letter
	}
	p.rest = rest
	return value
}
