package jq

import (
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

type patternKey struct {
	source, flags string
	finalNewline  bool // the subject ends in one
}

type pattern struct {
	*posixre.Regexp
	names            []string
	global, nonEmpty bool
}

// maxPatterns is how many compiled patterns are kept.
const maxPatterns = 1024

var regexpBuiltins = map[string]native{
	"test/2": func(m *machine, v any, args []any) (any, error) {
		s, p, err := m.subjectAndPattern(v, args)
		if err != nil {
			return nil, err
		}
		if p.nonEmpty {
			return len(m.findAll(p, s, false)) > 0, nil
		}
		found, err := p.Match(m.call.Ctx, meter.Bytes(s))
		meter.Check(err)
		return found, nil
	},
	"_matches/2": matching(func(m *machine, p *pattern, s string) any {
		at := cursor{text: s}
		return arrayFrom(m, m.findAll(p, s, true), func(match []int) any { return m.describeMatch(p, &at, match) })
	}),
	"_captures/2": matching(func(m *machine, p *pattern, s string) any {
		return arrayFrom(m, m.findAll(p, s, true), func(match []int) any { return m.captures(p, s, match) })
	}),
	"_scan/2": matching(func(m *machine, p *pattern, s string) any {
		return arrayFrom(m, m.findAll(p, s, true), func(match []int) any {
			if len(p.names) == 0 {
				return group(s, match, 0)
			}
			groups := make([]any, len(p.names))
			for i := range groups {
				groups[i] = group(s, match, i+1)
			}
			return m.arrayOf(groups...)
		})
	}),
	"_split/2": matching(func(m *machine, p *pattern, s string) any {
		var parts []any
		start := 0
		for _, match := range m.findAll(p, s, false) {
			parts, start = grow(m, parts, any(s[start:match[0]])), match[1]
		}
		return m.newArray(grow(m, parts, any(s[start:])))
	}),
}

// matching makes a native whose arguments are a pattern and its flags.
func matching(f func(m *machine, p *pattern, s string) any) native {
	return func(m *machine, v any, args []any) (any, error) {
		s, p, err := m.subjectAndPattern(v, args)
		if err != nil {
			return nil, err
		}
		return f(m, p, s), nil
	}
}

func (m *machine) subjectAndPattern(v any, args []any) (string, *pattern, error) {
	s, ok := v.(string)
	if !ok {
		return "", nil, m.typeError(v, "cannot be matched, as it is not a string")
	}
	source, ok := args[0].(string)
	if !ok {
		return "", nil, m.typeError(args[0], "is not a string")
	}
	flags, ok := args[1].(string)
	if !ok && args[1] != nil {
		return "", nil, m.typeError(args[1], "is not a string")
	}
	key := patternKey{source, flags, strings.HasSuffix(s, "\n")}
	if p := m.patterns[key]; p != nil {
		return s, p, nil
	}
	p, err := m.compilePattern(key)
	return s, p, err
}

// syntaxPart matches an escape or a bracket expression, which stay as they are, or else a #, a blank or a $.
var syntaxPart = lazy.Regexp(`\\(?s:.)|\[\^?\]?(?:\\(?s:.)|\[:\w+:\]|[^\]])*\]|[#\s$]`)

// inPerl adds what the layer's dialect lacks: flags, and a $ that matches before a final newline.
// That one needs the slow matcher, so it is only for the subjects that have such a newline.
func (k patternKey) inPerl() string {
	var out strings.Builder
	if strings.ContainsAny(k.flags, "mp") {
		out.WriteString("(?s)")
	}
	rest, extended := strings.CutPrefix(k.source, "(?x)")
	extended = extended || strings.Contains(k.flags, "x")
	for {
		at := syntaxPart().FindStringIndex(rest)
		if at == nil {
			return out.String() + rest
		}
		part := rest[at[0]:at[1]]
		out.WriteString(rest[:at[0]])
		rest = rest[at[1]:]
		switch {
		case part == "$" && k.finalNewline:
			out.WriteString(`(?:$|\Z)`)
		case part == "#" && extended:
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.TrimSpace(part) != "" || !extended:
			out.WriteString(part)
		}
	}
}

func (m *machine) compilePattern(key patternKey) (*pattern, error) {
	flags := key.flags
	if strings.Contains(flags, "l") {
		return nil, throw("the flag l, for the longest match, is not supported")
	} else if strings.Trim(flags, "gimnpsx") != "" {
		return nil, throw("%s is not a valid modifier string", flags)
	}
	if len(m.patterns) == maxPatterns {
		for _, p := range m.patterns {
			p.Release()
		}
		clear(m.patterns)
	}
	// JSON is UTF-8 in every locale.
	options := posixre.Options{Syntax: posixre.Perl, IgnoreCase: strings.Contains(flags, "i"), Budget: m.call.Patterns}
	re, err := posixre.Compile([]string{key.inPerl()}, options)
	if err != nil {
		return nil, throw("Regex failure: %v", err)
	}
	p := &pattern{re, re.Names(), strings.Contains(flags, "g"), strings.Contains(flags, "n")}
	m.patterns[key] = p
	return p, nil
}

// findAll returns the first match, or all under the flag g. Unlike in sed, an empty match may follow another at once.
func (m *machine) findAll(p *pattern, s string, groups bool) (matches [][]int) {
	for from := 0; from <= len(s); {
		m.Step()
		match, err := p.Find(m.call.Ctx, meter.Bytes(s), from, groups)
		meter.Check(err)
		if match == nil {
			break
		}
		from = match[1]
		if match[0] == match[1] {
			from += max(byteOffset(s[from:], 1), 1)
			if p.nonEmpty {
				continue
			}
		}
		matches = grow(m, matches, meter.Slice(&m.Meter, append([]int(nil), match...)))
		if !p.global {
			break
		}
	}
	return matches
}

// group is the text of a group, or null if that took no part.
func group(s string, match []int, i int) any {
	if match[2*i] < 0 {
		return nil
	}
	return s[match[2*i]:match[2*i+1]]
}

func (m *machine) captures(p *pattern, s string, match []int) *object {
	var members []member
	for i, name := range p.names {
		if name != "" {
			members = append(members, member{name, group(s, match, i+1)})
		}
	}
	return m.objectOf(members...)
}

// A cursor turns offsets in bytes into offsets in characters, quickly if each is near the last.
type cursor struct {
	text              string
	bytes, characters int
}

func (c *cursor) moveTo(offset int) float64 {
	if offset < c.bytes {
		c.characters -= utf8.RuneCountInString(c.text[offset:c.bytes])
	} else {
		c.characters += utf8.RuneCountInString(c.text[c.bytes:offset])
	}
	c.bytes = offset
	return float64(c.characters)
}

func (m *machine) describeMatch(p *pattern, at *cursor, match []int) *object {
	describe := func(i int, last member) *object {
		if match[2*i] < 0 {
			return m.objectOf(member{"offset", -1.0}, member{"string", nil}, member{"length", 0.0}, last)
		}
		start := at.moveTo(match[2*i])
		size := at.moveTo(match[2*i+1]) - start
		return m.objectOf(member{"offset", start}, member{"length", size}, member{"string", group(at.text, match, i)}, last)
	}
	groups := make([]any, len(p.names))
	for i, name := range p.names {
		named := member{"name", nil}
		if name != "" {
			named.value = name
		}
		groups[i] = describe(i+1, named)
	}
	return describe(0, member{"captures", m.arrayOf(groups...)})
}

// substitute is sub. If the replacement has several results, the nth of each match goes into the nth result.
func (m *machine) substitute(args []filter) filter {
	replacement, sourceAndFlags := args[1], []filter{args[0], args[2]}
	return filter{many: func(e *env, v any, at *path, yield emit) error {
		return m.combinations(sourceAndFlags, e, v, func(values []any) error {
			s, p, err := m.subjectAndPattern(v, values)
			if err != nil {
				return err
			}
			results, done, err := m.replaceMatches(p, s, replacement, e)
			if err == nil && results == nil {
				return yield(s, at)
			}
			for i := 0; i < len(results) && err == nil; i++ {
				meter.Fit(len(results[i]) + len(s[done:]))
				err = yield(m.String(string(results[i])+s[done:]), at)
			}
			return err
		})
	}}
}

// replaceMatches returns the versions of s up to the end of the last match, and where that is.
func (m *machine) replaceMatches(p *pattern, s string, replacement filter, e *env) (results [][]byte, done int, err error) {
	named := strings.Join(p.names, "") != ""
	for _, match := range m.findAll(p, s, named) {
		gap, n := s[done:match[0]], 0
		err := m.run(replacement, e, m.captures(p, s, match), nil, func(v any, _ *path) error {
			insert, ok := v.(string)
			if !ok && v != nil {
				return m.pairError(gap, v, "cannot be added")
			}
			if n == len(results) {
				results = grow(m, results, nil)
			}
			out := append(append(results[n], gap...), insert...)
			meter.Fit(len(out))
			if cap(out) > cap(results[n]) {
				meter.Slice(&m.Meter, out)
			}
			results[n] = out
			n++
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
		done = match[1]
	}
	return results, done, nil
}
