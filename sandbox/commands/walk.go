package commands

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// node is an entry as the user would name it.
type node struct {
	memvfs.Entry
	name   string
	depth  int        // below the operand
	parent *node      // nil for an operand
	inside *memvfs.FS // see locate
}

func (n *node) isSymlink() bool { return n.Mode&fs.ModeSymlink != 0 }

// stat describes what a path names or, if asked and if there is one, what that leads to.
func (c *call) stat(name string, follow bool) (*node, error) {
	if follow {
		entry, err := c.FS.Lookup(name)
		return &node{Entry: entry, name: name}, err
	}
	entries, err := c.FS.List(name, 0)
	if err != nil {
		return &node{name: name}, err
	}
	return &node{Entry: entries[0], name: name}, nil
}

// followIfPossible is stat that describes a dangling symlink itself.
func (c *call) followIfPossible(name string, follow bool) (*node, error) {
	n, err := c.stat(name, follow)
	if follow && isMissing(err) {
		return c.stat(name, false)
	}
	return n, err
}

func (c *call) isDir(name string) bool {
	entry, err := c.FS.Lookup(name)
	return err == nil && entry.Mode.IsDir()
}

func (c *call) exists(name string) bool {
	_, err := c.FS.Lstat(name)
	return err == nil
}

func isMissing(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ENOTDIR)
}

// children lists a directory, sorted by name.
func (c *call) children(dir *node) ([]memvfs.Entry, error) {
	entries, err := c.FS.FS.List(dir.Path, 1)
	if err == nil && entries[0].Ino != dir.Ino {
		err = syscall.ENOENT
	}
	if err != nil {
		return nil, while(err, "cannot open directory %s", dir.name)
	}
	return entries[1:], nil
}

// locate returns a view and a name by which to change n. The name of an entry that a walk found is
// looked up in the directory that was listed, wherever its path may lead by now.
func (c *call) locate(n *node) (*memvfs.FS, string, error) {
	dir := n.parent
	if dir == nil {
		return c.FS.FS, n.name, nil
	}
	if dir.inside == nil {
		inside, ino, err := c.openDir(dir.Path)
		if err != nil || ino != dir.Ino {
			return nil, "", cmp.Or(err, error(syscall.ENOENT))
		}
		dir.inside = inside
	}
	return dir.inside, path.Base(n.name), nil
}

// openDir returns a view whose relative paths start at a directory, wherever that moves.
func (c *call) openDir(resolved string) (inside *memvfs.FS, ino uint64, err error) {
	handle, err := c.FS.FS.Open(resolved)
	if err != nil {
		return nil, 0, err
	}
	defer handle.Close()
	inside, err = handle.At()
	return inside, handle.Inode().Ino, err
}

// join adds a name to a path without cleaning it, which would change its meaning and its looks.
func join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

// dirname is the path without its last name. It is not cleaned.
func dirname(name string) string {
	dir, _ := path.Split(strings.TrimRight(name, "/"))
	dir = strings.TrimRight(dir, "/")
	if dir != "" {
		return dir
	}
	if path.IsAbs(name) {
		return "/"
	}
	return "."
}

// following says which symlinks a walk follows. The values are the options that select them.
type following string

const (
	followNone     following = "P"
	followOperands following = "H"
	followAll      following = "L"
)

// walker visits a tree in sorted order, and reports what it cannot read.
type walker struct {
	*call
	follow following
	// enter is called for each entry, and says whether to go into it if it is a directory.
	// The node is valid until leave returns.
	enter func(*node) bool
	// leave, if set, is called for each entry after all beneath it.
	leave func(*node)
	// quit ends the walk when set.
	quit      bool
	ancestors []uint64
}

func (w *walker) walk(root string) error {
	n, err := w.followIfPossible(root, w.follow == followOperands || w.follow == followAll)
	if err == nil {
		w.visit(n)
	}
	return while(err, "cannot access %s", root)
}

func (w *walker) visit(n *node) {
	if n.Mode.IsDir() && slices.Contains(w.ancestors, n.Ino) {
		w.report(problem("file system loop detected at %s", n.name))
		return
	}
	if w.enter(n) && n.Mode.IsDir() {
		w.ancestors = append(w.ancestors, n.Ino)
		w.visitChildren(n)
		w.ancestors = w.ancestors[:len(w.ancestors)-1]
	}
	if w.leave != nil && !w.quit && !w.stopped() {
		w.leave(n)
	}
}

func (w *walker) visitChildren(dir *node) {
	entries, err := w.children(dir)
	w.report(err)
	child := new(node)
	for i := 0; i < len(entries) && !w.quit && !w.stopped(); i++ {
		*child = node{Entry: entries[i], name: join(dir.name, path.Base(entries[i].Path)), depth: dir.depth + 1, parent: dir}
		if child.isSymlink() && w.follow == followAll {
			if target, err := w.FS.Lookup(child.Path); err == nil {
				child.Entry = target
			} else if !isMissing(err) {
				w.report(about(child.name, err))
				continue
			}
		}
		w.visit(child)
	}
}
