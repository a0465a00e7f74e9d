package posix

import (
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// What rm -r refuses.
var (
	ErrRemovesDots = errors.New("refusing to remove '.' or '..'")
	ErrRemovesRoot = errors.New("refusing to remove the whole tree")
)

// IsMissing reports whether an error says that a path leads to nothing.
func IsMissing(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}

// RemoveFlags are -r, -f and -d of rm.
type RemoveFlags struct{ Recursive, Force, EmptyDirs bool }

// A Removal is what rm does for one operand.
type Removal int

// The removals.
const (
	RemoveNothing Removal = iota
	RemoveOne
	RemoveTree
	// RemoveContents is for LINK/, which leads to a directory but does not name it. What the
	// directory holds goes, and then removing the operand fails with ENOTDIR, which -f hides.
	RemoveContents
)

// Plan says what to do for an operand, given what looking it up found. IsSymlink is asked only
// about an operand that ends in a slash, without that.
func (f RemoveFlags) Plan(name string, e *memvfs.Entry, lookupErr error, isSymlink func(name string) bool) (Removal, error) {
	switch {
	case f.Force && IsMissing(lookupErr):
		return RemoveNothing, nil
	case lookupErr != nil:
		return RemoveNothing, lookupErr
	case !e.Mode.IsDir() || f.EmptyDirs && !f.Recursive:
		return RemoveOne, nil
	case !f.Recursive:
		return RemoveNothing, syscall.EISDIR
	case path.Base(name) == "." || path.Base(name) == "..":
		return RemoveNothing, ErrRemovesDots
	case e.Path == "/":
		return RemoveNothing, ErrRemovesRoot
	case strings.HasSuffix(name, "/") && isSymlink(strings.TrimRight(name, "/")):
		return RemoveContents, nil
	}
	return RemoveTree, nil
}
