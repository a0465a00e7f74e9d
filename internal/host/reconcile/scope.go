package reconcile

import (
	"maps"
	"slices"
	"strings"
)

// A scope is the paths that a pass looks at: an entry and, beneath it, all or only some. Nil is none.
type scope struct {
	all  bool
	some map[string]*scope
}

// add returns s with a path and, if deep, all beneath it.
func (s *scope) add(name string, deep bool) *scope {
	if s == nil {
		s = new(scope)
	}
	switch {
	case s.all:
	case name == "." || name == "":
		if deep {
			*s = scope{all: true}
		}
	default:
		if s.some == nil {
			s.some = make(map[string]*scope)
		}
		first, rest, _ := strings.Cut(name, "/")
		s.some[first] = s.some[first].add(rest, deep)
	}
	return s
}

// covers reports whether s has a path with all beneath it.
func (s *scope) covers(name string) bool {
	for s != nil && !s.all {
		first, rest, _ := strings.Cut(name, "/")
		s, name = s.some[first], rest
	}
	return s != nil
}

// below is the scope of an entry of the directory.
func (s *scope) below(name string) *scope {
	if s.all {
		return s
	}
	return s.some[name]
}

func (s *scope) names() []string { return slices.Sorted(maps.Keys(s.some)) }
