package sed

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// substitution is the argument of an s command.
type substitution struct {
	re            *posixre.Regexp
	parts         []part
	nth           int
	global, print bool
	groups        bool // the replacement uses some
	bytes         bool // only ASCII has case
}

// part is a piece of a replacement.
type part struct {
	kind  byte // 0 for text, '&' for a group, or the letter of \L, \U, \l, \u or \E
	text  []byte
	group int
}

func (p *parser) substitution(c *command) (err error) {
	delimiter := p.next()
	pattern, closed := p.delimited(delimiter, true)
	replacement, alsoClosed := p.delimited(delimiter, false)
	if !closed || !alsoClosed {
		return errors.New("unterminated s command")
	}
	s := &substitution{parts: parseReplacement(replacement), nth: 1, bytes: p.opts.Bytes}
	s.groups = slices.ContainsFunc(s.parts, func(p part) bool { return p.group > 0 })
	opts := p.opts
	for p.end() != nil && err == nil {
		if n, ok := p.number(); ok {
			s.nth = n
			if n == 0 {
				return errors.New("number option to s command may not be zero")
			}
			continue
		}
		switch flag := p.next(); flag {
		case 'g':
			s.global = true
		case 'p':
			s.print = true
		case 'i', 'I':
			opts.IgnoreCase = true
		case 'm', 'M':
			opts.Multiline = true
		case 'w':
			c.text, err = p.fileName()
		case 'e':
			err = errors.New("the flag e of s is not supported")
		default:
			err = fmt.Errorf("unknown option to s: %q", flag)
		}
	}
	c.subst = s
	if err != nil {
		return err
	}
	s.re, err = p.compile(pattern, opts)
	if s.re == nil || err != nil {
		return err
	}
	return s.check(s.re)
}

func (s *substitution) check(re *posixre.Regexp) error {
	for _, part := range s.parts {
		if part.group > re.Groups() {
			return fmt.Errorf(`invalid reference \%d on s command's RHS`, part.group)
		}
	}
	return nil
}

func parseReplacement(text string) (parts []part) {
	for p := (parser{rest: text}); p.rest != ""; {
		b := p.next()
		switch escape := b == '\\' && p.rest != ""; {
		case b == '&':
			parts = append(parts, part{kind: '&'})
		case escape && '0' <= p.rest[0] && p.rest[0] <= '9':
			parts = append(parts, part{kind: '&', group: int(p.next() - '0')})
		case escape && strings.IndexByte("LUluE", p.rest[0]) >= 0:
			parts = append(parts, part{kind: p.next()})
		default:
			if escape {
				b = p.escaped()
			}
			if len(parts) == 0 || parts[len(parts)-1].kind != 0 {
				parts = append(parts, part{})
			}
			last := &parts[len(parts)-1]
			last.text = append(last.text, b)
		}
	}
	return parts
}

// substitute runs an s command on the pattern space.
func (m *Machine) substitute(c *command) error {
	s := c.subst
	re, err := m.regexp(s.re)
	if err == nil && s.re == nil {
		err = s.check(re)
	}
	if err != nil {
		return err
	}
	out, copied, count := m.scratch[:0], 0, 0
	for match, err := range re.All(m.ctx, m.space.text, s.groups) {
		if err != nil {
			return err
		}
		count++
		if count < s.nth {
			continue
		}
		out = s.expand(append(out, m.space.text[copied:match[0]]...), m.space.text, match, m.MaxSpace)
		copied = match[1]
		if !s.global || len(out) > m.MaxSpace {
			break
		}
	}
	if count < s.nth {
		return nil
	}
	m.space.text, m.scratch, m.replaced = append(out, m.space.text[copied:]...), m.space.text, true
	if err := m.checkSize(); err != nil {
		return err
	}
	if s.print {
		m.print(m.out, m.space)
	}
	if c.text != "" {
		m.print(m.files[c.text], m.space)
	}
	return nil
}

// expand appends the replacement for one match. It may stop once out is longer than limit.
func (s *substitution) expand(out, subject []byte, match []int, limit int) []byte {
	var mode, once byte
	for _, part := range s.parts {
		start := len(out)
		switch part.kind {
		case 0:
			out = append(out, part.text...)
		case '&':
			if from := match[2*part.group]; from >= 0 && len(out) <= limit {
				out = append(out, subject[from:match[2*part.group+1]]...)
			}
		case 'l', 'u':
			once = part.kind
		default:
			mode = part.kind
		}
		if len(out) > start && (mode == 'L' || mode == 'U' || once != 0) {
			out = s.convertCase(out[:start], slices.Clone(out[start:]), mode, once)
			once = 0
		}
	}
	return out
}

// convertCase appends text in the case that mode asks for, or for its first character once.
func (s *substitution) convertCase(out, text []byte, mode, once byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch wanted := cmp.Or(once, mode); {
		case r >= utf8.RuneSelf && (s.bytes || size == 1):
			out = append(out, text[:size]...)
		case wanted == 'U' || wanted == 'u':
			out = utf8.AppendRune(out, unicode.ToUpper(r))
		case wanted == 'L' || wanted == 'l':
			out = utf8.AppendRune(out, unicode.ToLower(r))
		default:
			out = append(out, text[:size]...)
		}
		text, once = text[size:], 0
	}
	return out
}
