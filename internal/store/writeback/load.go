package writeback

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/internal/store/batch"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Load fills b from the store and sets its roots. Content stays in the store until it is first
// read, if the store allows that.
//
// roots names the durable subtrees. Nil means those that the store has, or "/" for a new one.
// Adding a root is fine, and leaving one out is an error.
func (s *Sink) Load(b *memvfs.Builder, roots []string) error {
	roots, err := cleanRoots(roots)
	if err != nil {
		return err
	}
	if err := s.store.Load(b); err != nil {
		return err
	}
	stored := s.store.Info().Roots
	switch {
	case len(roots) > 0:
	case len(stored) > 0:
		roots = stored
	default:
		roots = []string{"/"}
	}
	for _, root := range stored {
		if !plumbing.WithinAny(root, roots) {
			return fmt.Errorf("the store keeps %q, which the roots %q leave out", root, roots)
		}
	}
	s.roots, s.keeper = roots, plumbing.Of(b.FS()).Keeper()
	return b.SetRoots(roots)
}

// Roots returns the durable subtrees. The caller must not change them.
func (s *Sink) Roots() []string { return s.roots }

// StoreRoots writes the roots that are new to the store, with all that fsys was seeded with in
// them, as one step. It comes between Load and the first commit.
func (s *Sink) StoreRoots(fsys *memvfs.FS) error {
	stored := s.store.Info().Roots
	if slices.Equal(stored, s.roots) {
		return nil
	}
	var entries []memvfs.Entry
	for _, root := range s.roots {
		depth := -1
		if slices.Contains(stored, root) {
			depth = 0
		}
		listed, err := fsys.List(root, depth)
		if err != nil {
			return err
		}
		entries = append(entries, listed...)
	}
	b := batch.New()
	b.SetRoots(s.roots, entries)
	return s.store.Write(&b.Batch)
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
		if !plumbing.WithinAny(root, outer) {
			outer = append(outer, root)
		}
	}
	return outer, nil
}
