package tool

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Globs is a list of shell patterns.
type Globs []func(name string) bool

// Glob compiles a shell pattern in the call's locale.
func (c *Call) Glob(pattern string, ignoreCase bool) (func(name string) bool, error) {
	return posixre.Glob(pattern, posixre.Options{IgnoreCase: ignoreCase, Bytes: c.Bytes, Budget: c.Patterns})
}

// CompileGlobs is Glob for several patterns.
func (c *Call) CompileGlobs(patterns []string) (g Globs, err error) {
	g = make(Globs, len(patterns))
	for i := 0; i < len(g) && err == nil; i++ {
		g[i], err = c.Glob(patterns[i], false)
	}
	return g, err
}

// Match reports whether one of the patterns matches.
func (g Globs) Match(name string) bool {
	return slices.ContainsFunc(g, func(match func(string) bool) bool { return match(name) })
}

// MatchTail reports whether a pattern matches the path, or what follows any slash in it.
func (g Globs) MatchTail(name string) bool {
	for more := len(g) > 0; more; _, name, more = strings.Cut(name, "/") {
		if g.Match(name) {
			return true
		}
	}
	return false
}

// ReadPatterns is ReadLists for files with a pattern on each line. White space after one does not count.
func (c *Call) ReadPatterns(option string) ([]string, error) {
	patterns, err := c.ReadLists(option, "\n")
	for i := range patterns {
		patterns[i] = strings.TrimRight(patterns[i], " \t\r")
	}
	return patterns, err
}
