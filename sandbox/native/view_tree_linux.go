package native

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// A root is a path of the tree that is granted, with its symlinks resolved.
type root struct {
	path     string
	writable bool
	inPlace  bool // shown at its own path too, not only beneath SessionDir
}

// openInTree opens a path of the tree, and returns it resolved. No symlink leads out of the tree.
func (v *view) openInTree(name string, flags uint64) (*os.File, string, error) {
	top, err := unix.Open(v.mountPoint, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, "", err
	}
	defer unix.Close(top)
	how := &unix.OpenHow{Flags: flags | unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT}
	fd, err := unix.Openat2(top, name, how)
	for errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) { // EAGAIN: a rename somewhere raced with ".."
		fd, err = unix.Openat2(top, name, how)
	}
	if err != nil {
		return nil, "", err
	}
	real, err := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
	if err != nil {
		unix.Close(fd)
		return nil, "", err
	}
	return os.NewFile(uintptr(fd), name), path.Join("/", strings.TrimPrefix(real, v.mountPoint)), nil
}

// resolve returns the real path of name in the tree. what is its role, for the error.
func (v *view) resolve(what, name string, flags uint64) (string, error) {
	file, resolved, err := v.openInTree(name, flags)
	if err != nil {
		return "", &fs.PathError{Op: what, Path: name, Err: err}
	}
	return resolved, file.Close()
}

// grantsOf returns the paths of the tree that c may use. The devices and /tmp are not the tree's.
func grantsOf(c *Cmd, workspace string) (sandbox.Grants, error) {
	if c.Grants != nil {
		notOfTheTree := func(name string) bool { return name == "/tmp" && c.TempDir != name || memvfs.Within(name, "/dev") }
		return sandbox.Grants{
			ReadOnly:  slices.DeleteFunc(slices.Clone(c.Grants.ReadOnly), notOfTheTree),
			ReadWrite: slices.DeleteFunc(slices.Clone(c.Grants.ReadWrite), notOfTheTree),
		}, nil
	}
	switch c.Mode {
	case sandbox.ReadOnly:
		return sandbox.Grants{ReadOnly: []string{"/"}}, nil
	case sandbox.WorkspaceWrite, "":
		return sandbox.Grants{ReadOnly: []string{"/"}, ReadWrite: []string{workspace}}, nil
	case sandbox.FullAccess:
		return sandbox.Grants{ReadWrite: []string{"/"}}, nil
	}
	return sandbox.Grants{}, fmt.Errorf("unknown mode %q", c.Mode)
}

// setRoots resolves the grants, and keeps those that add something, outermost first.
func (v *view) setRoots(grants sandbox.Grants) error {
	var all []root
	for i, name := range slices.Concat(grants.ReadWrite, grants.ReadOnly) {
		resolved, err := v.resolve("grant", name, 0)
		if err != nil {
			return err
		}
		all = append(all, root{path: resolved, writable: i < len(grants.ReadWrite)})
	}
	slices.SortStableFunc(all, func(a, b root) int { return cmp.Compare(len(a.path), len(b.path)) })
	for _, r := range all {
		outer, granted := v.rootOf(r.path)
		if !granted || r.writable && !outer.writable {
			v.roots = append(v.roots, r)
		}
	}
	return nil
}

// rootOf returns the innermost root that has name in it.
func (v *view) rootOf(name string) (root, bool) {
	for _, r := range slices.Backward(v.roots) {
		if memvfs.Within(name, r.path) {
			return r, true
		}
	}
	return root{}, false
}

// writesTree reports whether the program may change more of the tree than its /tmp.
func (v *view) writesTree(tempDir string) bool {
	return slices.ContainsFunc(v.roots, func(r root) bool { return r.writable && r.path != tempDir })
}

// addTemp adds /tmp, which is a directory of the tree if one is named and granted.
func (v *view) addTemp(dir string) error {
	r, granted := v.rootOf(dir)
	if dir == "" || !granted {
		v.add(mount{kind: emptyDir, target: "/tmp", access: write})
		return nil
	}
	return v.bindTree(root{path: dir, writable: r.writable}, "/tmp")
}

// addTree shows each root beneath SessionDir. The roots and the workspace are also shown at their
// own paths, where the host's files leave those free.
func (v *view) addTree(workspace string) error {
	if outer, granted := v.rootOf(workspace); granted && outer.path != workspace {
		v.roots = append(v.roots, root{path: workspace, writable: outer.writable})
		slices.SortStableFunc(v.roots, func(a, b root) int { return cmp.Compare(len(a.path), len(b.path)) })
	}
	for i, r := range v.roots {
		v.roots[i].inPlace = !v.overlaps(r.path) && !memvfs.Within(r.path, SessionDir)
	}
	for _, r := range v.roots {
		outer, nested := v.rootOf(path.Dir(r.path))
		if r.path == "/" || !nested || outer.writable != r.writable {
			if err := v.bindTree(r, path.Join(SessionDir, r.path)); err != nil {
				return err
			}
		}
		if r.inPlace {
			if err := v.bindTree(r, r.path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (v *view) bindTree(r root, target string) error {
	file, resolved, err := v.openInTree(r.path, 0)
	if err != nil {
		return &fs.PathError{Op: "grant", Path: r.path, Err: err}
	}
	m := mount{kind: fromFile, target: target, access: read, file: file}
	if r.writable {
		m.access = share
	}
	v.add(m)
	if resolved != r.path {
		return fmt.Errorf("%s was moved just now", r.path)
	}
	return nil
}

// place returns where the program finds a resolved path of the tree.
func (v *view) place(name string) string {
	if slices.ContainsFunc(v.roots, func(r root) bool { return r.inPlace && memvfs.Within(name, r.path) }) {
		return name
	}
	return path.Join(SessionDir, name)
}

// links returns the rest of the tree's paths that are free. Each is to be a symlink into SessionDir,
// so that absolute paths mean what they do in the shell.
func (v *view) links() (names []string) {
	parents := map[string]bool{"/": true}
	for _, m := range v.mounts {
		for dir := path.Dir(m.target); dir != "/"; dir = path.Dir(dir) {
			parents[dir] = true
		}
	}
	for dir := range parents {
		if _, granted := v.rootOf(dir); !granted || v.covers(dir) {
			continue
		}
		for _, base := range v.list(dir) {
			name := path.Join(dir, base)
			if !v.overlaps(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// list returns the names in a directory of the tree, or none if there is no such directory.
func (v *view) list(dir string) []string {
	file, resolved, err := v.openInTree(dir, unix.O_DIRECTORY)
	if err != nil {
		return nil
	}
	defer file.Close()
	if resolved != dir {
		return nil
	}
	// Not os.Open: to add a file to Go's poller is to ask the mount, which this process may serve.
	fd, err := unix.Openat(int(file.Fd()), ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	opened := os.NewFile(uintptr(fd), dir)
	defer opened.Close()
	names, _ := opened.Readdirnames(-1)
	return names
}
