package shell

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/pattern"
)

const (
	maxPatternSize    = 16 << 10
	maxPatternGroups  = 200
	maxCachedPatterns = 64
)

type matchMode uint8

const (
	shortest matchMode = 1 << iota
	longest
	foldCase
)

type patternKey struct {
	pattern, form string
	mode          matchMode
}

// A matcher is a compiled pattern. One with !(...), which no regular expression can say, is
// instead cut into the patterns before, inside and after that.
type matcher struct {
	re      *regexp.Regexp
	negated []string
}

type patternCache struct {
	mu       sync.Mutex
	compiled map[patternKey]matcher
}

func (sh *shell) checkPatternSize(pat string) {
	if len(pat) > maxPatternSize {
		sh.exceed("a pattern of more than %d KiB", maxPatternSize>>10)
	}
	if strings.Count(pat, "(")-strings.Count(pat, `\(`) > maxPatternGroups {
		sh.exceed("a pattern of more than %d groups", maxPatternGroups)
	}
}

// compile turns a pattern into a group, and that into a regular expression by the format form.
func (sh *shell) compile(key patternKey) matcher {
	sh.checkPatternSize(key.pattern)
	cache := &sh.patterns
	cache.mu.Lock()
	defer cache.mu.Unlock()
	m, ok := cache.compiled[key]
	if !ok {
		if cache.compiled == nil || len(cache.compiled) >= maxCachedPatterns {
			cache.compiled = map[patternKey]matcher{}
		}
		key.pattern = strings.Clone(key.pattern)
		m = newMatcher(key)
		cache.compiled[key] = m
	}
	return m
}

func newMatcher(key patternKey) (m matcher) {
	wide, mode := widen(key.pattern), pattern.ExtendedOperators
	if key.mode&shortest != 0 {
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
		m.re, err = regexp.Compile(fmt.Sprintf(key.form, "("+expr+")"))
	}
	if err != nil { // a malformed pattern matches itself
		m.re = regexp.MustCompile(fmt.Sprintf(key.form, "("+regexp.QuoteMeta(wide)+")"))
	}
	if key.mode&longest != 0 {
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
	defer sh.step()
	return re.FindReaderSubmatchIndex(&byteRunes{sh, text})
}

// search returns the part of text that a pattern matches when it is put in form.
func (sh *shell) search(pat, form string, mode matchMode, text string) (from, to int, ok bool) {
	m := sh.compile(patternKey{pat, form, mode})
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
	if !fold && !sh.isGlob(pat) && !extendedGlob.MatchString(pat) {
		return unquotePattern(pat) == text
	}
	key := patternKey{pat, "^%s$", 0}
	if fold {
		key.mode = foldCase
	}
	m := sh.compile(key)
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

var extendedGlob = regexp.MustCompile(`[+@!]\(`)

func (sh *shell) isGlob(pat string) bool {
	return pattern.HasMeta(pat, 0) || sh.options&extGlob != 0 && extendedGlob.MatchString(pat)
}

// appendGlob appends the paths that a field matches, or else the field itself.
func (sh *shell) appendGlob(out []string, f field) []string {
	special := func(p piece) bool { return !p.quoted && strings.ContainsAny(p.text, "*?[(") }
	if sh.options&noGlob != 0 || !slices.ContainsFunc(f, special) || !sh.isGlob(f.join(quotePattern)) {
		return append(out, f.String())
	}
	paths := sh.glob(f.join(quotePattern))
	switch {
	case len(paths) > 0:
	case sh.options&failGlob != 0:
		sh.discard("no match: %s", f)
	case sh.options&nullGlob == 0:
		return append(out, f.String())
	}
	return append(out, paths...)
}

func unquotePattern(pat string) string {
	text := make([]byte, 0, len(pat))
	for i := 0; i < len(pat); i++ {
		if pat[i] == '\\' && i+1 < len(pat) {
			i++
		}
		text = append(text, pat[i])
	}
	return string(text)
}

func (sh *shell) glob(pat string) []string {
	paths := []string{""} // each is empty or ends in a slash, until the last name is added
	for more := true; more && len(paths) > 0; {
		var name string
		name, pat, more = strings.Cut(pat, "/")
		var next []string
		for _, dir := range paths {
			next = sh.globName(next, dir, name, more)
		}
		paths = next
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return path == "" })
}

// globName appends what one name of a pattern matches in dir. With more, a slash follows it.
func (sh *shell) globName(out []string, dir, name string, more bool) []string {
	fsys := sh.proc.FS
	add := func(path string) {
		sh.step()
		if more {
			path += "/"
		}
		if _, err := fsys.Lstat(path); err == nil {
			sh.reserve(cost(path))
			out = append(out, path)
		}
	}
	if !sh.isGlob(name) {
		add(dir + unquotePattern(name))
		return out
	}
	recursive := name == "**" && sh.options&globStar != 0
	if recursive {
		out = append(out, dir)
	}
	var visit func(dir string)
	visit = func(dir string) {
		entries, _ := fsys.ReadDir(dir + ".") // what cannot be listed matches nothing
		for _, entry := range entries {
			hidden := entry.Name()[0] == '.' && name[0] != '.' && sh.options&dotGlob == 0
			if !hidden && sh.match(name, entry.Name(), sh.options&noCaseGlob != 0) {
				if recursive && entry.IsDir() {
					visit(dir + entry.Name() + "/")
				}
				if !recursive || !more || entry.IsDir() {
					add(dir + entry.Name())
				}
			}
		}
	}
	visit(dir)
	return out
}
