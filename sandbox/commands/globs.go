package commands

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// globs is a list of shell patterns.
type globs []func(name string) bool

func (c *call) compileGlobs(patterns []string) (g globs, err error) {
	g = make(globs, len(patterns))
	for i := 0; i < len(g) && err == nil; i++ {
		g[i], err = posixre.Glob(patterns[i], false, c.patterns)
	}
	return g, err
}

func (g globs) match(name string) bool {
	return slices.ContainsFunc(g, func(match func(string) bool) bool { return match(name) })
}

// matchTail reports whether a pattern matches the path, or what follows any slash in it.
func (g globs) matchTail(name string) bool {
	for more := len(g) > 0; more; _, name, more = strings.Cut(name, "/") {
		if g.match(name) {
			return true
		}
	}
	return false
}
