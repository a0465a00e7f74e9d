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
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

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

// A Cursor reaches entries by clean relative paths. It keeps the directories on the last path
// open, so going through a sorted list opens each once. It is for one goroutine.
type Cursor struct {
	open []openDir // the top first
}

type openDir struct {
	*Dir
	name string
}

// Cursor returns a cursor with d as its top.
func (d *Dir) Cursor() *Cursor { return &Cursor{open: []openDir{{d, "."}}} }

// Dir returns a directory, which stays open until the cursor moves off it.
func (c *Cursor) Dir(name string) (*Dir, error) {
	for {
		last := c.open[len(c.open)-1]
		switch {
		case last.name == name:
			return last.Dir, nil
		case !Below(name, last.name):
			c.pop()
			continue
		}
		rest := name
		if last.name != "." {
			rest = name[len(last.name)+1:]
		}
		base, _, _ := strings.Cut(rest, "/")
		if base == ".." {
			return nil, last.fail("open", base, memvfs.ErrEscapes)
		}
		sub, err := last.Sub(base)
		if err != nil {
			return nil, err
		}
		c.open = append(c.open, openDir{sub, name[:len(name)-len(rest)+len(base)]})
	}
}

// In calls do with the directory that holds an entry, and the entry's name there.
func (c *Cursor) In(name string, do func(dir *Dir, base string) error) error {
	parent, base := Split(name)
	dir, err := c.Dir(parent)
	if err != nil {
		return err
	}
	return do(dir, base)
}

// Lstat describes an entry.
func (c *Cursor) Lstat(name string) (st Stat, err error) {
	err = c.In(name, func(dir *Dir, base string) error {
		st, err = dir.Lstat(base)
		return err
	})
	return st, err
}

// Between is In for two entries.
func (c *Cursor) Between(from, to string, do func(fromDir *Dir, fromBase string, toDir *Dir, toBase string) error) error {
	other := c.open[0].Cursor()
	defer other.Close()
	return other.In(from, func(fromDir *Dir, fromBase string) error {
		return c.In(to, func(toDir *Dir, toBase string) error { return do(fromDir, fromBase, toDir, toBase) })
	})
}

func (c *Cursor) pop() {
	c.open[len(c.open)-1].Close()
	c.open = c.open[:len(c.open)-1]
}

// Close closes all but the top. The cursor can be used again, as it must be after a directory moves.
func (c *Cursor) Close() {
	for len(c.open) > 1 {
		c.pop()
	}
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// Each calls do for 0 to n-1 on several goroutines, each with its own cursor, until one call fails.
func (d *Dir) Each(n int, do func(c *Cursor, i int) error) error {
	// Neighbours go to one goroutine, as they tend to share a directory, which has one lock.
	run := max(1, min(n/(8*workers()), 128))
	var (
		group errgroup.Group
		next  atomic.Int64
	)
	for range min(workers(), n) {
		group.Go(func() error {
			c := d.Cursor()
			defer c.Close()
			for {
				end := int(next.Add(int64(run)))
				for i := end - run; i < end; i++ {
					if i >= n {
						return nil
					}
					if err := do(c, i); err != nil {
						next.Store(int64(n))
						return err
					}
				}
			}
		})
	}
	return group.Wait()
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
