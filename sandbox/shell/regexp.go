package shell

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// maxRegexpCost is well above what the longest pattern takes unless it has large repeat counts.
const maxRegexpCost = 2 << 20

// posixToken is an escape or a bracket expression.
var posixToken = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]`)

// regexpOf returns the right side of =~ with its quoted operators escaped.
func (sh *shell) regexpOf(f field) string {
	sh.checkPatternSize(f.String())
	var expr, bare strings.Builder // bare leaves out what is quoted, to tell whether a bracket is open
	for _, p := range f {
		sh.step()
		if !p.quoted {
			bare.WriteString(p.text)
		} else if !strings.Contains(posixToken.ReplaceAllString(bare.String(), ""), "[") {
			bare.Reset()
			p.text = backslash(p.text, `\.+*?()|[]{}^$`)
		}
		expr.WriteString(p.text)
	}
	return expr.String()
}

// newRegexpMatcher compiles the right side of =~. For package regexp, a backslash is special even
// between brackets.
func (sh *shell) newRegexpMatcher(key patternKey) (m matcher) {
	expr := "(?s)" + widen(posixToken.ReplaceAllStringFunc(key.pattern, func(token string) string {
		if token[0] == '[' {
			return backslash(token, `\`)
		}
		return token
	}))
	if key.mode&foldCase != 0 {
		expr = "(?i)" + expr
	}
	if tree, err := syntax.Parse(expr, syntax.Perl); err == nil {
		m.cost = posixre.Cost(tree)
		if m.cost > maxRegexpCost {
			sh.exceed("a pattern that compiles to more than %d MiB", maxRegexpCost>>20)
		}
	}
	m.re, m.err = regexp.Compile(expr)
	if m.err == nil {
		m.re.Longest()
	}
	return m
}

func (sh *shell) matchRegexp(text, expr string) int {
	key := patternKey{expr, asRegexp}
	if sh.options&noCaseMatch != 0 {
		key.mode |= foldCase
	}
	m := sh.compile(key)
	if m.err != nil {
		return sh.usage("%v", m.err)
	}
	var groups []string
	for found := sh.submatches(m.re, text); len(found) > 0; found = found[2:] {
		groups = append(groups, text[max(found[0], 0):max(found[1], 0)])
	}
	sh.setArray("BASH_REMATCH", groups)
	return statusOf(groups != nil)
}
