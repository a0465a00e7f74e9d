// Package subtrees places a clean absolute path among some subtrees, such as the durable roots.
package subtrees

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Within reports whether path is one of the tops or lies beneath one.
func Within(path string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return memvfs.Within(path, top) })
}

// Above reports whether path is one of the tops or leads to one.
func Above(path string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return memvfs.Within(top, path) })
}
