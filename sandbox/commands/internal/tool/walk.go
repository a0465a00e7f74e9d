package tool

import (
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Node is an entry as the user would name it.
type Node struct {
	memvfs.Entry
	Name   string
	Depth  int        // below the operand
	parent *Node      // nil for an operand
	inside *memvfs.FS // see Locate
}

func (n *Node) IsSymlink() bool { return n.Mode&fs.ModeSymlink != 0 }

// Stat describes what a path names or, if asked and if there is one, what that leads to.
func (c *Call) Stat(name string, follow bool) (*Node, error) {
	if follow {
		entry, err := c.FS.Lookup(name)
		return &Node{Entry: entry, Name: name}, err
	}
	entries, err := c.FS.List(name, 0)
	if err != nil {
		return &Node{Name: name}, err
	}
	return &Node{Entry: entries[0], Name: name}, nil
}

// FollowIfPossible is Stat that describes a dangling symlink itself.
func (c *Call) FollowIfPossible(name string, follow bool) (*Node, error) {
	n, err := c.Stat(name, follow)
	if follow && IsMissing(err) {
		return c.Stat(name, false)
	}
	return n, err
}

func (c *Call) IsDir(name string) bool {
	entry, err := c.FS.Lookup(name)
	return err == nil && entry.Mode.IsDir()
}

func (c *Call) IsSymlink(name string) bool {
	n, err := c.Stat(name, false)
	return err == nil && n.IsSymlink()
}

func (c *Call) Exists(name string) bool {
	_, err := c.FS.Lstat(name)
	return err == nil
}

func IsMissing(err error) bool { return posix.IsMissing(err) }

// Children lists a directory, sorted by name.
func (c *Call) Children(dir *Node) ([]memvfs.Entry, error) {
	entries, err := c.FS.FS.List(dir.Path, 1)
	if err == nil && entries[0].Ino != dir.Ino {
		err = syscall.ENOENT
	}
	if err != nil {
		return nil, While(err, "cannot open directory %s", dir.Name)
	}
	return entries[1:], nil
}

// Locate returns a view and a name by which to change n. The name of an entry that a walk found is
// looked up in the directory that was listed, wherever its path may lead by now.
func (c *Call) Locate(n *Node) (*memvfs.FS, string, error) {
	dir := n.parent
	if dir == nil {
		return c.FS.FS, n.Name, nil
	}
	if dir.inside == nil {
		inside, ino, err := c.OpenDir(dir.Path)
		if err != nil {
			return nil, "", err
		}
		if ino != dir.Ino {
			return nil, "", syscall.ENOENT
		}
		dir.inside = inside
	}
	return dir.inside, path.Base(n.Name), nil
}

// OpenDir returns a view whose relative paths start at a directory, wherever that moves.
func (c *Call) OpenDir(resolved string) (inside *memvfs.FS, ino uint64, err error) {
	handle, err := c.FS.FS.Open(resolved)
	if err != nil {
		return nil, 0, err
	}
	defer handle.Close()
	inside, err = handle.At()
	return inside, handle.Inode().Ino, err
}

// Join adds a name to a path without cleaning it, which would change its meaning and its looks.
func Join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}

// NoSlash is a path without the slashes at its end, unless they are all of it.
func NoSlash(name string) string {
	for len(name) > 1 && strings.HasSuffix(name, "/") {
		name = name[:len(name)-1]
	}
	return name
}

// OneSlash is an operand as most of GNU's walks show it, with at most one slash at its end.
func OneSlash(name string) string {
	if strings.HasSuffix(name, "//") {
		return Join(NoSlash(name), "")
	}
	return name
}

// Dirname is the path without its last name. It is not cleaned.
func Dirname(name string) string {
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

// Following says which symlinks a walk follows. The values are the options that select them.
type Following string

const (
	FollowNone     Following = "P"
	FollowOperands Following = "H"
	FollowAll      Following = "L"
)

// Walker visits a tree in sorted order, and reports what it cannot read.
type Walker struct {
	*Call
	Follow Following
	// Enter is called for each entry, and says whether to go into it if it is a directory.
	// The node is valid until Leave returns.
	Enter func(*Node) bool
	// Listed, if set, is called with a directory's entries before any is entered.
	Listed func(dir *Node, entries []memvfs.Entry)
	// Leave, if set, is called for each entry after all beneath it.
	Leave func(*Node)
	// Quit ends the walk when set.
	Quit      bool
	ancestors []uint64
}

func (w *Walker) Walk(root string) error {
	n, err := w.FollowIfPossible(root, w.Follow == FollowOperands || w.Follow == FollowAll)
	if err == nil {
		w.Visit(n)
	}
	return While(err, "cannot access %s", root)
}

func (w *Walker) Visit(n *Node) {
	if n.Mode.IsDir() && slices.Contains(w.ancestors, n.Ino) {
		w.Report(Problem("file system loop detected at %s", n.Name))
		return
	}
	if w.Enter(n) && n.Mode.IsDir() {
		w.ancestors = append(w.ancestors, n.Ino)
		w.visitChildren(n)
		w.ancestors = w.ancestors[:len(w.ancestors)-1]
	}
	if w.Leave != nil && !w.Quit && !w.Stopped() {
		w.Leave(n)
	}
}

func (w *Walker) visitChildren(dir *Node) {
	entries, err := w.Children(dir)
	w.Report(err)
	if w.Listed != nil {
		w.Listed(dir, entries)
	}
	child := new(Node)
	for i := 0; i < len(entries) && !w.Quit && !w.Stopped(); i++ {
		*child = Node{Entry: entries[i], Name: Join(dir.Name, path.Base(entries[i].Path)), Depth: dir.Depth + 1, parent: dir}
		if child.IsSymlink() && w.Follow == FollowAll {
			if target, err := w.FS.Lookup(child.Path); err == nil {
				child.Entry = target
			} else if !IsMissing(err) {
				w.Report(About(child.Name, err))
				continue
			}
		}
		w.Visit(child)
	}
}

// Remove removes an entry, unless a directory has taken the place of a file or the reverse.
func (c *Call) Remove(n *Node) error {
	dir, name, err := c.Locate(n)
	switch {
	case err != nil:
	case n.Mode.IsDir():
		err = dir.Rmdir(name)
	default:
		err = dir.Unlink(name)
	}
	return DeniedAs(err, "remove", n.Name)
}
