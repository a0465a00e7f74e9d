package plumbing

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// WithinAny reports whether path is one of the tops, such as the durable roots, or lies beneath one.
func WithinAny(path string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return memvfs.Within(path, top) })
}

// AboveAny reports whether path is one of the tops or leads to one.
func AboveAny(path string, tops []string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return memvfs.Within(top, path) })
}
