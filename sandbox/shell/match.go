package shell

import (
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/pattern"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

// A patternCache keeps the patterns and regular expressions that a shell used last.
type patternCache struct {
	patterns map[patternKey]*pattern.Pattern
	regexps  map[patternKey]*posixre.Regexp
	last     *pattern.Pattern // which may have grown since
}

type patternKey struct {
	text string
	mode pattern.Mode
}

const (
	maxCached       = 64
	maxCachedStates = 1024
	maxCachedRegexp = 256 << 10 // bytes
)

func (sh *shell) groupMode() pattern.Mode {
	if sh.options[extGlob] {
		return pattern.Groups
	}
	return 0
}

// matchMode is that of case, [[ ]] and replacements.
func (sh *shell) matchMode() pattern.Mode {
	if sh.options[noCaseMatch] {
		return sh.groupMode() | pattern.FoldCase
	}
	return sh.groupMode()
}

// match reports whether a pattern matches the whole of text.
func (sh *shell) match(wanted, text string, mode pattern.Mode) bool {
	if mode&pattern.FoldCase == 0 && !strings.ContainsAny(wanted, `*?[(`) {
		return pattern.Unquote(wanted) == text
	}
	return sh.compile(wanted, text, mode).Match(text)
}

// compile returns a pattern that is to be matched with text.
func (sh *shell) compile(wanted, text string, mode pattern.Mode) *pattern.Pattern {
	return sh.compileFor(wanted, mode, sh.multibyte(wanted) || sh.multibyte(text))
}

func (sh *shell) compileFor(wanted string, mode pattern.Mode, multibyte bool) *pattern.Pattern {
	sh.step()
	if !multibyte {
		mode |= pattern.Bytes
	}
	cache := &sh.patterns
	if cache.patterns == nil || len(cache.patterns) > maxCached || cache.last != nil && cache.last.Size() > maxCachedStates {
		cache.patterns = map[patternKey]*pattern.Pattern{}
	}
	cache.last = cache.patterns[patternKey{wanted, mode}]
	if cache.last != nil {
		return cache.last
	}
	if len(wanted) > maxPatternSize && !strings.ContainsAny(wanted, "?[(") { // it needs no automaton
		return pattern.Compile(wanted, mode, host{sh})
	}
	sh.checkPatternSize(wanted)
	wanted = strings.Clone(wanted)
	cache.last = pattern.Compile(wanted, mode, host{sh})
	cache.patterns[patternKey{wanted, mode}] = cache.last
	return cache.last
}

func (sh *shell) checkPatternSize(text string) {
	if len(text) > maxPatternSize {
		sh.exceed("a pattern of more than %d KiB", maxPatternSize>>10)
	}
	if strings.Count(text, "(")-strings.Count(text, `\(`) > maxPatternGroups {
		sh.exceed("a pattern of more than %d groups", maxPatternGroups)
	}
}

// posixToken is an escape or a bracket expression.
var posixToken = lazy.Regexp(`(?s)\\.|\[\^?\]?(?:\[:\w+:\]|[^\]])*\]`)

// regexpOf returns the right side of =~ with its quoted operators escaped.
func (sh *shell) regexpOf(f field) string {
	sh.checkPatternSize(f.String())
	var expr, bare strings.Builder // bare leaves out what is quoted, to tell whether a bracket is open
	for _, p := range f {
		sh.step()
		if !p.quoted {
			bare.WriteString(p.text)
		} else if !strings.Contains(posixToken().ReplaceAllString(bare.String(), ""), "[") {
			bare.Reset()
			p.text = quote.Backslash(p.text, `\.+*?()|[{^$`)
		}
		expr.WriteString(p.text)
	}
	return expr.String()
}

func (sh *shell) compileRegexp(key patternKey) (*posixre.Regexp, error) {
	cache := &sh.patterns
	if re := cache.regexps[key]; re != nil {
		return re, nil
	}
	if cache.regexps == nil || len(cache.regexps) > maxCached {
		cache.regexps = map[patternKey]*posixre.Regexp{}
	}
	budget := &posixre.Budget{Reserve: func(bytes int) {
		if bytes > maxCachedRegexp {
			delete(cache.regexps, key)
		}
		if bytes > maxRegexpSize {
			sh.exceed("a pattern that compiles to more than %d MiB", maxRegexpSize>>20)
		}
	}}
	re, err := posixre.Compile([]string{key.text}, posixre.Options{
		Syntax: posixre.Extended, IgnoreCase: key.mode&pattern.FoldCase != 0, Bytes: key.mode&pattern.Bytes != 0, Budget: budget,
	})
	if err == nil {
		cache.regexps[key] = re
	}
	return re, err
}

// matchRegexp is =~.
func (sh *shell) matchRegexp(text, expr string) int {
	key := patternKey{strings.Clone(expr), sh.matchMode() & pattern.FoldCase}
	if !sh.multibyte(expr) && !sh.multibyte(text) {
		key.mode |= pattern.Bytes
	}
	if strings.IndexAny(expr, "*+?{") == 0 { // which grep takes for text
		return sh.usage("%s: invalid regular expression", expr)
	}
	re, err := sh.compileRegexp(key)
	var spans []int
	if err == nil {
		spans, err = re.Find(sh.ctx, []byte(text), 0, true)
	}
	sh.step()
	if err != nil {
		return sh.usage("%v", err)
	}
	var groups []string
	for ; len(spans) > 0; spans = spans[2:] {
		groups = append(groups, text[max(spans[0], 0):max(spans[1], 0)])
	}
	sh.setArray("BASH_REMATCH", groups)
	return statusOf(groups != nil)
}
