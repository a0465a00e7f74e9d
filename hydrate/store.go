package hydrate

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sink"
)

// Store fills b from a store and sets its roots. Content stays in the store until it is first
// read, if the store allows that.
//
// roots names the durable subtrees. Nil means those that the store has, or "/" for a new one.
// Adding a root is fine, and leaving one out is an error. It returns all the roots, and those of
// them that are new to the store.
func Store(b *memvfs.Builder, store sink.Store, roots []string) (all, added []string, err error) {
	all, err = cleanRoots(roots)
	if err != nil {
		return nil, nil, err
	}
	if err := store.Load(b); err != nil {
		return nil, nil, err
	}
	stored := store.Info().Roots
	switch {
	case len(all) > 0:
	case len(stored) > 0:
		all = stored
	default:
		all = []string{"/"}
	}
	for _, root := range stored {
		if !slices.ContainsFunc(all, func(outer string) bool { return memvfs.Within(root, outer) }) {
			return nil, nil, fmt.Errorf("the store keeps %q, which the roots %q leave out", root, all)
		}
	}
	added = slices.DeleteFunc(slices.Clone(all), func(root string) bool { return slices.Contains(stored, root) })
	return all, added, b.SetRoots(all)
}

// cleanRoots returns roots as clean absolute paths, sorted, without those that lie inside another.
func cleanRoots(roots []string) ([]string, error) {
	var clean []string
	for _, root := range roots {
		if root == "" || strings.ContainsRune(root, 0) {
			return nil, fmt.Errorf("root %q is not a path: %w", root, syscall.EINVAL)
		}
		clean = append(clean, path.Clean("/"+root))
	}
	slices.Sort(clean)
	var outer []string
	for _, root := range clean {
		if !slices.ContainsFunc(outer, func(other string) bool { return memvfs.Within(root, other) }) {
			outer = append(outer, root)
		}
	}
	return outer, nil
}
