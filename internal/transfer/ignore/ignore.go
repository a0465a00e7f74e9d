// Package ignore matches paths against patterns in the syntax of .gitignore.
package ignore

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Rules is a list of patterns, of which the last that matches decides. Paths are relative and
// use slashes. The zero value matches nothing.
type Rules []rule

type rule struct {
	dir      string // with a trailing slash, or empty: where the pattern was written
	above    string // likewise: the way from there to where paths start, if that lies deeper
	glob     string // for the path below dir; empty if tail says all
	tail     string // for the last names of that path, which spares most paths a look at the rest
	names    int    // how many; 0 if there is no tail
	dirsOnly bool
	negated  bool
}

// Parse reads patterns from a command line, which may also start with "./" and use {a,b}.
func Parse(patterns []string) (Rules, error) {
	var rules Rules
	for _, pattern := range patterns {
		glob := pattern
		if strings.HasPrefix(glob, "./") {
			glob = glob[1:]
		}
		r, ok := parseRule("", glob)
		if !ok {
			return nil, fmt.Errorf("exclude pattern %q: %w", pattern, doublestar.ErrBadPattern)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// gitSyntax turns what only git or only doublestar gives a meaning into what both agree on.
var gitSyntax = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z",
	"[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "a-fA-F0-9", "[:space:]", " \t\n\r", "[:blank:]", " \t")

// WithFile returns the rules followed by those of the .gitignore file in dir. As in git, a line
// that is no valid pattern matches nothing.
func (rules Rules) WithFile(dir string, text []byte) Rules {
	rules = slices.Clip(rules)
	dir += "/"
	if dir == "./" {
		dir = ""
	}
	// Windows PowerShell writes UTF-16. Git cannot read that, but to ignore nothing would let secrets in.
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		for strings.HasSuffix(line, " ") && !strings.HasSuffix(line, `\ `) {
			line = line[:len(line)-1]
		}
		if r, ok := parseRule(dir, gitSyntax.Replace(line)); ok && line[0] != '#' {
			rules = append(rules, r)
		}
	}
	return rules
}

// Within returns rules that were all written at the top or above, for the paths in a directory there.
func (rules Rules) Within(dir string) Rules {
	rules = slices.Clone(rules)
	for i, r := range rules {
		if r.glob != "" || r.names > 1 { // the others look at the last name only
			rules[i].above += dir + "/"
		}
	}
	return rules
}

func parseRule(dir, glob string) (rule, bool) {
	r := rule{dir: dir}
	glob, r.negated = strings.CutPrefix(glob, "!")
	glob, r.dirsOnly = strings.CutSuffix(glob, "/")
	anchored := strings.Contains(glob, "/")
	names := strings.Split(glob, "/")
	for i, name := range names {
		if len(name) > 2 && strings.Trim(name, "*") == "" {
			names[i] = "**" // as git reads a longer run
		}
	}
	glob = strings.Join(names, "/")
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is inside, not the directory itself
	}
	glob = strings.TrimPrefix(glob, "/")
	switch at := strings.LastIndex("/"+glob, "/**/"); {
	case !anchored:
		r.tail, r.names = glob, 1
	case at < 0 || strings.ContainsAny(glob, "{["): // these may hold slashes
		r.glob = glob
	default:
		r.tail = glob[at+len("**/"):]
		r.names = strings.Count(r.tail, "/") + 1
		if at > 0 {
			r.glob = glob
		}
	}
	return r, glob != "" && doublestar.ValidatePattern(glob)
}

func (r *rule) matches(name string) bool {
	start := len(name)
	for range r.names {
		if start < 0 {
			return false
		}
		start = strings.LastIndexByte(name[:start], '/')
	}
	return (r.names == 0 || doublestar.MatchUnvalidated(r.tail, name[start+1:])) &&
		(r.glob == "" || doublestar.MatchUnvalidated(r.glob, name))
}

// Match reports whether the rules leave out an entry whose parent they keep.
func (rules Rules) Match(name string, isDir bool) bool {
	ignored, _ := rules.Decide(name, isDir)
	return ignored
}

// Decide is Match, and also reports whether any rule speaks of the entry.
func (rules Rules) Decide(name string, isDir bool) (ignored, decided bool) {
	for _, r := range slices.Backward(rules) {
		if rest, below := strings.CutPrefix(name, r.dir); below && (isDir || !r.dirsOnly) && r.matches(r.above+rest) {
			return !r.negated, true
		}
	}
	return false, false
}

// Covers reports whether the rules leave out an entry or a directory above it.
func (rules Rules) Covers(name string, isDir bool) bool {
	if len(rules) == 0 {
		return false
	}
	name = path.Clean(name)
	for name != "." && name != "" {
		if rules.Match(name, isDir) {
			return true
		}
		name = name[:max(strings.LastIndexByte(name, '/'), 0)]
		isDir = true
	}
	return false
}
