package shell

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
)

const (
	maxPatternSize   = 16 << 10
	maxPatternGroups = 200
	maxCacheCost     = 2 << 20 // of the compiled patterns that a shell keeps
	matcherOverhead  = 4 << 10
	shortText        = 256 // a match in this many bytes needs no cancelling
)

// matchMode says which match is wanted. The zero value is the longest of the first that start anywhere.
type matchMode uint8

const (
	atStart matchMode = 1 << iota
	atEnd
	shortest
	foldCase
	asRegexp // the pattern is the right side of =~

	whole = atStart | atEnd
)

type patternKey struct {
	pattern string
	mode    matchMode
}

// A matcher is a compiled pattern. One with !(...), which no regular expression can say, is
// instead cut into the patterns before, inside and after that.
type matcher struct {
	wildcard wildcard
	re       *regexp.Regexp
	negated  []string
	err      error // of a regular expression
	cost     int   // of that too
}

type patternCache struct {
	mu       sync.Mutex
	compiled map[patternKey]matcher
	cost     int
}

func (sh *shell) checkPatternSize(pat string) {
	if len(pat) > maxPatternSize {
		sh.exceed("a pattern of more than %d KiB", maxPatternSize>>10)
	}
	if strings.Count(pat, "(")-strings.Count(pat, `\(`) > maxPatternGroups {
		sh.exceed("a pattern of more than %d groups", maxPatternGroups)
	}
}

func (sh *shell) compile(key patternKey) matcher {
	cache := &sh.patterns
	cache.mu.Lock()
	defer cache.mu.Unlock()
	m, ok := cache.compiled[key]
	if !ok {
		sh.checkPatternSize(key.pattern)
		key.pattern = strings.Clone(key.pattern)
		if key.mode&asRegexp != 0 {
			m = sh.newRegexpMatcher(key)
		} else {
			m = newMatcher(key)
		}
		cost := max(m.cost, matcherOverhead+stringOverhead*len(key.pattern))
		cache.cost += cost
		if cache.compiled == nil || cache.cost > maxCacheCost {
			cache.compiled, cache.cost = map[patternKey]matcher{}, cost
		}
		cache.compiled[key] = m
	}
	return m
}

// forms are what a pattern's group is put in to anchor it.
var forms = map[matchMode]string{0: "%s", whole: "^%s$", atStart: "^%s", atStart | shortest: "^%s", atEnd: "%s$", atEnd | shortest: "^(?s:.*)%s$"}

func newMatcher(key patternKey) (m matcher) {
	if w := parseWildcard(key.pattern); w != nil && key.mode&foldCase == 0 {
		return matcher{wildcard: w}
	}
	wide, mode, form := widen(key.pattern), pattern.ExtendedOperators, forms[key.mode&^foldCase]
	if key.mode == atStart|shortest {
		mode |= pattern.Shortest
	}
	if key.mode&foldCase != 0 {
		mode |= pattern.NoGlobCase
	}
	expr, err := pattern.Regexp(wide, mode)
	if negation, ok := errors.AsType[*pattern.NegExtGlobError](err); ok {
		group := negation.Groups[0]
		m.negated = mapped([]string{wide[:group.Start], "@" + wide[group.Start+1:group.End], wide[group.End:]}, narrow)
		return m
	}
	if err == nil {
		m.re, err = regexp.Compile(fmt.Sprintf(form, "("+expr+")"))
	}
	if err != nil { // a malformed pattern matches itself
		m.re = regexp.MustCompile(fmt.Sprintf(form, "("+regexp.QuoteMeta(wide)+")"))
	}
	if key.mode&(shortest|atEnd) == 0 {
		m.re.Longest()
	}
	return m
}

// widen makes a character of each byte, so that package regexp matches as the C locale does.
func widen(text string) string {
	wide := make([]byte, 0, len(text))
	for i := range len(text) {
		wide = utf8.AppendRune(wide, rune(text[i]))
	}
	return string(wide)
}

func narrow(wide string) string {
	var text []byte
	for _, r := range wide {
		text = append(text, byte(r))
	}
	return string(text)
}

// byteRunes gives package regexp each byte of a text as a character, for as long as the shell lives.
type byteRunes struct {
	sh   *shell
	text string
}

func (b *byteRunes) ReadRune() (rune, int, error) {
	if b.text == "" || b.sh.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	r := rune(b.text[0])
	b.text = b.text[1:]
	return r, 1, nil
}

// submatches is FindStringSubmatchIndex in bytes, and can be cancelled.
func (sh *shell) submatches(re *regexp.Regexp, text string) []int {
	if len(text) <= shortText && !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return re.FindStringSubmatchIndex(text) // which has faster engines
	}
	defer sh.step()
	return re.FindReaderSubmatchIndex(&byteRunes{sh, text})
}

// search returns the part of text that a pattern matches.
func (sh *shell) search(pat string, mode matchMode, text string) (from, to int, ok bool) {
	sh.step()
	m := sh.compile(patternKey{pat, mode})
	if m.wildcard != nil {
		return m.wildcard.find(text, mode)
	}
	if m.re == nil {
		sh.discard("!(...) is not supported in ${...}")
	}
	if found := sh.submatches(m.re, text); found != nil {
		return found[2], found[3], true
	}
	return 0, 0, false
}

// match reports whether a pattern matches the whole of text.
func (sh *shell) match(pat, text string, fold bool) bool {
	if !fold && !pattern.HasMeta(pat, 0) && !isExtended(pat) {
		return unquotePattern(pat) == text
	}
	return sh.matchCompiled(sh.compileWhole(pat, fold), text, fold)
}

func (sh *shell) compileWhole(pat string, fold bool) matcher {
	if fold {
		return sh.compile(patternKey{pat, whole | foldCase})
	}
	return sh.compile(patternKey{pat, whole})
}

func (sh *shell) matchCompiled(m matcher, text string, fold bool) bool {
	sh.step()
	if m.wildcard != nil {
		_, _, ok := m.wildcard.find(text, whole)
		return ok
	}
	if m.re != nil {
		return sh.submatches(m.re, text) != nil
	}
	defer sh.ascend()
	sh.descend()
	for from := range len(text) + 1 {
		if sh.match(m.negated[0], text[:from], fold) {
			for to := from; to <= len(text); to++ {
				if !sh.match(m.negated[1], text[from:to], fold) && sh.match(m.negated[2], text[to:], fold) {
					return true
				}
			}
		}
	}
	return false
}

func quotePattern(text string) string { return backslash(text, `\*?[]()|!^-+@`) }

func isExtended(pat string) bool {
	return strings.Contains(pat, "+(") || strings.Contains(pat, "@(") || strings.Contains(pat, "!(")
}

func (sh *shell) isGlob(pat string) bool {
	return pattern.HasMeta(pat, 0) || sh.options&extGlob != 0 && isExtended(pat)
}

func unquotePattern(pat string) string {
	if !strings.Contains(pat, `\`) {
		return pat
	}
	text := make([]byte, 0, len(pat))
	for i := 0; i < len(pat); i++ {
		if pat[i] == '\\' && i+1 < len(pat) {
			i++
		}
		text = append(text, pat[i])
	}
	return string(text)
}
