// Package hostdir reads and writes directories of the host without ever following a symlink.
//
// Every call names one entry of a directory that is already open, so nothing outside the top is
// reached, whatever it holds and however it changes meanwhile. As with os.Root, that does not
// cover mount points, or a directory that someone moves out while it is open.
//
// On Linux and macOS the calls are the system's own: os.Root follows symlinks that stay inside,
// cannot date a symlink, and makes three times the calls for a walk. Elsewhere, or with the build
// tag "portable", they go through os.Root.
package hostdir

import (
	"errors"
	"io/fs"
	"math"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// ErrChanged fails the reading of an entry that someone changes at the same time.
var ErrChanged = errors.New("changed while it was being read")

// Stat describes an entry of the host. Dev, Ino and Ctime are 0 where the host does not tell.
type Stat struct {
	Dev, Ino     uint64
	Size         int64
	Mtime, Ctime int64 // nanoseconds since 1970
	Mode         fs.FileMode
	Links        uint32
	sparse       bool
}

// An ID tells a host's files apart.
type ID struct{ Dev, Ino uint64 }

// ID is the same for all names of a file.
func (st *Stat) ID() ID { return ID{st.Dev, st.Ino} }

// Meta returns the mode and mtime as a change takes them.
func (st *Stat) Meta() memvfs.Meta { return memvfs.NewMeta(st.Mode, time.Unix(0, st.Mtime)) }

// Path is the host's path for an entry, for messages and watches.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
}

// Inside returns those of the host paths that lie in dir, as relative paths with slashes.
func Inside(dir string, paths []string) map[string]bool {
	inside := make(map[string]bool)
	dir = Resolve(dir)
	for _, p := range paths {
		rel, err := filepath.Rel(dir, filepath.Join(Resolve(filepath.Dir(p)), filepath.Base(p)))
		if err == nil && filepath.IsLocal(rel) {
			inside[filepath.ToSlash(rel)] = true
		}
	}
	return inside
}

// Resolve makes a path absolute and, if it exists, free of symlinks.
func Resolve(name string) string {
	if abs, err := filepath.Abs(name); err == nil {
		name = abs
	}
	if real, err := filepath.EvalSymlinks(name); err == nil {
		name = real
	}
	return name
}

// Join is path.Join for a clean relative directory and one name.
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// Split is the reverse of Join. The top is "." in ".".
func Split(name string) (dir, base string) {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i], name[i+1:]
	}
	return ".", name
}

// Below reports whether the clean relative path name lies strictly beneath dir.
func Below(name, dir string) bool {
	if dir == "." {
		return name != "."
	}
	return len(name) > len(dir) && name[len(dir)] == '/' && name[:len(dir)] == dir
}

// nanoseconds is clamped to the years that a tree can express.
func nanoseconds(sec, nsec int64) int64 {
	const limit = math.MaxInt64/1_000_000_000 - 1
	return max(-limit, min(sec, limit))*1e9 + nsec
}

// renameIfFree is RenameNew for a host that cannot do it in one step.
func (d *Dir) renameIfFree(name string, to *Dir, newName string) error {
	if _, err := to.Lstat(newName); err == nil {
		return to.fail("rename to", newName, syscall.EEXIST)
	}
	return d.Rename(name, to, newName)
}
