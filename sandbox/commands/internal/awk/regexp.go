package awk

import (
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// A pattern is a regular expression, compiled on demand for each setting of IGNORECASE.
type pattern struct {
	source       string
	exact, loose *posixre.Regexp
}

// maxDynamic is how many of the patterns that come from strings are kept.
const maxDynamic = 4096

// regexp compiles an expression that is used as a pattern.
func (c *compiler) regexp(n *node) func() *pattern {
	m := c.machine
	if n.kind != tRegexp {
		source := c.text(n)
		return func() *pattern { return m.dynamic(source()) }
	}
	constant := &pattern{source: n.text}
	if err := m.compilePattern(&constant.exact, n.text, false); err != nil {
		c.fail(n, "%v", err)
	}
	return func() *pattern { return constant }
}

func (m *machine) dynamic(source string) *pattern {
	if p := m.patterns[source]; p != nil {
		return p
	}
	if len(m.patterns) == maxDynamic {
		for _, p := range m.patterns {
			p.release()
		}
		clear(m.patterns)
	}
	p := &pattern{source: strings.Clone(source)}
	m.patterns[p.source] = p
	return p
}

func (p *pattern) release() {
	for _, re := range []*posixre.Regexp{p.exact, p.loose} {
		if re != nil {
			re.Release()
		}
	}
	p.exact, p.loose = nil, nil
}

func (m *machine) compilePattern(into **posixre.Regexp, source string, ignoreCase bool) (err error) {
	*into, err = m.call.Regexp(posixre.Options{Syntax: posixre.Awk, IgnoreCase: ignoreCase}, source)
	if err != nil {
		return fmt.Errorf("regular expression /%.100s/: %w", source, err)
	}
	return nil
}

func (m *machine) compiled(p *pattern) *posixre.Regexp {
	re, ignoreCase := &p.exact, m.ignoresCase()
	if ignoreCase {
		re = &p.loose
	}
	if *re == nil {
		meter.Check(m.compilePattern(re, p.source, ignoreCase))
	}
	return *re
}

func (m *machine) matches(p *pattern, s string) bool {
	found, err := m.compiled(p).Match(m.call.Ctx, meter.Bytes(s))
	meter.Check(err)
	return found
}

func (m *machine) all(p *pattern, s string, groups bool) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		for match, err := range m.compiled(p).All(m.call.Ctx, meter.Bytes(s), groups) {
			meter.Check(err)
			if !yield(match) {
				return
			}
		}
	}
}

func compileMatch(c *compiler, args []*node) func() value {
	m, subject, pattern := c.machine, c.text(args[0]), c.regexp(args[1])
	captures := c.optionalArray(args[2])
	return func() value {
		s, p, groups := subject(), pattern(), captures()
		start, length := 0, -1
		if groups != nil {
			groups.clear()
		}
		for match := range m.all(p, s, groups != nil) {
			start, length = m.length(s[:match[0]])+1, m.length(s[match[0]:match[1]])
			if groups != nil {
				m.storeGroups(groups, s, match)
			}
			break
		}
		m.rstart.setNumber(float64(start))
		m.rlength.setNumber(float64(length))
		return m.rstart.value
	}
}

func (m *machine) storeGroups(groups *array, s string, match []int) {
	for i := range len(match) / 2 {
		start, end := match[2*i], match[2*i+1]
		if start < 0 {
			continue
		}
		prefix := strconv.Itoa(i) + m.str(m.subsep.value)
		m.at(groups, key{index: i}).value = fromInput(s[start:end])
		m.at(groups, textKey(prefix+"start")).setNumber(float64(m.length(s[:start]) + 1))
		m.at(groups, textKey(prefix+"length")).setNumber(float64(m.length(s[start:end])))
	}
}

// everyMatch stands for the number of the match to replace.
const everyMatch = 0

// compileSub compiles sub, or gsub.
func compileSub(which int) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		m, pattern, replacement := c.machine, c.regexp(args[0]), c.text(args[1])
		place := c.reference(orRecord(args[2]))
		return func() value {
			p, template, target := pattern(), replacement(), place()
			result, count := m.replace(m.str(m.load(target)), p, which, false, template)
			if count > 0 {
				m.store(target, text(result))
			}
			return number(float64(count))
		}
	}
}

func compileGensub(c *compiler, args []*node) func() value {
	m, pattern, replacement, how, subject := c.machine, c.regexp(args[0]), c.text(args[1]), c.value(args[2]), c.text(orRecord(args[3]))
	return func() value {
		p, template, choice := pattern(), replacement(), how()
		which := max(toInt(choice.num()), 1)
		if choice.text != "" && choice.text[0]|0x20 == 'g' {
			which = everyMatch
		}
		result, _ := m.replace(subject(), p, which, true, template)
		return text(result)
	}
}

func orRecord(n *node) *node {
	if n == nil {
		return wholeRecord
	}
	return n
}

// replace returns s with one match or all replaced, and how many that were.
func (m *machine) replace(s string, p *pattern, which int, groups bool, template string) (string, int) {
	out, done, seen, count := m.scratch[:0], 0, 0, 0
	for match := range m.all(p, s, groups) {
		seen++
		if seen < which {
			continue
		}
		out = append(out, s[done:match[0]]...)
		out = expand(out, template, s, match, groups)
		done = match[1]
		count++
		if seen == which {
			break
		}
	}
	if count == 0 {
		return s, 0
	}
	out = append(out, s[done:]...)
	meter.Fit(len(out))
	m.keepScratch(out)
	return m.String(string(out)), count
}

// expand appends the replacement for a match. In gensub's, a backslash gives a group or quotes any
// character. In the others it is special only in \&, \\& and \\\&, and in a run of four.
func expand(out []byte, template, s string, match []int, groups bool) []byte {
	for template != "" {
		piece, size := template[:1], 1
		switch {
		case piece == "&":
			piece = s[match[0]:match[1]]
		case piece != `\` || len(template) == 1:
		case groups && tool.IsDigit(template[1]):
			piece, size = "", 2
			if i := 2 * int(template[1]-'0'); i < len(match) && match[i] >= 0 {
				piece = s[match[i]:match[i+1]]
			}
		case groups || template[1] == '&':
			piece, size = template[1:2], 2
		case strings.HasPrefix(template, `\\\&`), strings.HasPrefix(template, `\\\\`):
			piece, size = template[2:4], 4
		case strings.HasPrefix(template, `\\&`):
			size = 2
		}
		meter.Fit(len(out) + len(piece))
		out, template = append(out, piece...), template[size:]
	}
	return out
}

func (c *compiler) optionalArray(n *node) func() *array {
	if n == nil {
		return func() *array { return nil }
	}
	return c.array(n)
}

func compileSplit(c *compiler, args []*node) func() value {
	m, subject, target, gaps := c.machine, c.text(args[0]), c.array(args[1]), c.optionalArray(args[3])
	var split func(s string, between *[]value) []value
	switch how := args[2]; {
	case how == nil && m.csv:
		split = func(s string, _ *[]value) []value { return m.splitCSV(m.pieces[:0], s) }
	case how == nil:
		split = func(s string, between *[]value) []value { return m.splitText(s, m.str(m.fs.value), between) }
	case how.kind == tRegexp && how.text != "":
		separator := c.regexp(how)
		split = func(s string, between *[]value) []value { return m.splitRegexp(m.pieces[:0], s, separator(), between) }
	default:
		separator := c.text(how)
		if how.kind == tRegexp {
			separator = func() string { return "" }
		}
		split = func(s string, between *[]value) []value { return m.splitText(s, separator(), between) }
	}
	return func() value { return m.splitInto(target(), gaps(), 1, subject(), split) }
}

// splitText is splitAll that can list the separators.
func (m *machine) splitText(s, separator string, between *[]value) []value {
	switch {
	case between == nil || separator == "":
		return m.splitAll(m.pieces[:0], s, separator)
	case separator == " ":
		return m.splitRegexp(m.pieces[:0], strings.Trim(s, " \t\n"), m.dynamic("[ \t\n]+"), between)
	case len(separator) == 1 && strings.Contains(`\^$.[]|()*+?{}`, separator):
		separator = `\` + separator
	}
	return m.splitRegexp(m.pieces[:0], s, m.dynamic(separator), between)
}

func compilePatsplit(c *compiler, args []*node) func() value {
	m, subject, target, gaps := c.machine, c.text(args[0]), c.array(args[1]), c.optionalArray(args[3])
	content := func() *pattern { return m.dynamic(m.str(m.fpat.value)) }
	if args[2] != nil {
		content = c.regexp(args[2])
	}
	split := func(s string, between *[]value) []value { return m.splitContent(m.pieces[:0], s, content(), between) }
	return func() value { return m.splitInto(target(), gaps(), 0, subject(), split) }
}

// splitInto stores the pieces of s in target and, unless gaps is nil, what lies between them there, from firstGap on.
func (m *machine) splitInto(target, gaps *array, firstGap int, s string, split func(string, *[]value) []value) value {
	if gaps == target {
		meter.Halt(errors.New("the pieces and their separators cannot go in one array"))
	}
	var between *[]value
	if gaps != nil {
		between = new([]value)
	}
	m.pieces = split(s, between)
	m.fill(target, m.pieces)
	if gaps != nil {
		gaps.clear()
		for i, gap := range *between {
			m.at(gaps, key{index: firstGap + i}).value = gap
		}
	}
	return number(float64(len(m.pieces)))
}
