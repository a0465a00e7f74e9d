package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// Grants name the files and directories that may be used, with all beneath them.
type Grants struct {
	ReadOnly, ReadWrite []string
}

// Mode is a named set of grants.
type Mode string

// The modes.
const (
	ReadOnly       Mode = "read-only"          // reads everything, writes only /dev/null
	WorkspaceWrite Mode = "workspace-write"    // also writes /tmp and the workspace
	FullAccess     Mode = "danger-full-access" // is not confined
)

// Grants returns what the mode allows. An unknown mode allows nothing.
func (m Mode) Grants(workspace string) Grants {
	switch m {
	case ReadOnly:
		return Grants{ReadOnly: []string{"/"}, ReadWrite: []string{DevNull}}
	case WorkspaceWrite:
		return Grants{ReadOnly: []string{"/"}, ReadWrite: []string{DevNull, "/tmp", workspace}}
	case FullAccess:
		return Grants{ReadWrite: []string{"/"}}
	}
	return Grants{}
}

// Wrap returns the command line that runs argv in this mode.
func (m Mode) Wrap(workspace string, argv ...string) []string {
	if m == FullAccess {
		return argv
	}
	return m.Grants(workspace).Wrap(argv...)
}

// Wrap returns the landlock-run command line that runs argv under these grants.
func (g Grants) Wrap(argv ...string) []string {
	line := []string{"/usr/bin/" + launcherName}
	for _, root := range g.ReadOnly {
		line = append(line, "--ro", root)
	}
	for _, root := range g.ReadWrite {
		line = append(line, "--rw", root)
	}
	return append(append(line, "--"), argv...)
}

// Confine returns a view of fsys in which all that g does not allow fails with EACCES. Handles,
// subscriptions and change sets made through the view are confined with it. The roots are
// resolved now and must exist, but for the devices and for /tmp, which is made; the error is a
// *fs.PathError with the root as it was given.
func Confine(fsys *memvfs.FS, g Grants) (*memvfs.FS, error) {
	return confinedView(FS{FS: fsys, unguarded: fsys, tempDir: "/tmp"}, g)
}

// Confine is the function [Confine] on the tree as processes see it, with their /tmp.
func (s *Sandbox) Confine(g Grants) (*memvfs.FS, error) { return confinedView(s.top, g) }

func confinedView(f FS, g Grants) (*memvfs.FS, error) {
	f.ready(slices.Concat(g.ReadOnly, g.ReadWrite)...) // a bare view cannot make /tmp when it is used
	if err := f.confine(g); err != nil {
		return nil, err
	}
	return f.FS, nil
}

// confine adds g to the grants that f already has.
func (f *FS) confine(g Grants) error {
	// A grant of /tmp is for temporary files, and must not open up a project's own tmp.
	writesAll := slices.ContainsFunc(g.ReadWrite, f.isTop)
	if !writesAll && !memvfs.Within(f.tempDir, "/tmp") {
		f.unguarded = f.unguarded.WithAlias("tmp", f.tempDir)
		f.FS = f.WithAlias("tmp", f.tempDir)
	}
	roots := slices.Concat(g.ReadOnly, g.ReadWrite)
	for i, root := range roots {
		var err error
		roots[i], err = f.resolveRoot(root)
		if err != nil {
			return &fs.PathError{Op: "grant", Path: root, Err: message.Cause(err)}
		}
	}
	writable, readable := roots[len(g.ReadOnly):], roots
	if f.guard != nil {
		writable = intersect(writable, f.grants.ReadWrite)
		readable = intersect(readable, slices.Concat(f.grants.ReadOnly, f.grants.ReadWrite))
	}
	readOnly := slices.DeleteFunc(slices.Clone(readable), func(root string) bool { return covers(writable, root) })
	f.grants = Grants{ReadOnly: readOnly, ReadWrite: writable}
	f.guard = func(access memvfs.Access, path string) error {
		allowed := writable
		if access == memvfs.Read {
			allowed = readable
		}
		if !covers(allowed, path) {
			return syscall.EACCES
		}
		return nil
	}
	f.FS = f.unguarded.WithGuard(f.guard)
	return nil
}

func (f *FS) isTop(name string) bool {
	if name == "/tmp" || name == DevNull { // as in most grants, and they stand for something else
		return false
	}
	resolved, _ := f.unguarded.Resolve(name)
	return resolved == "/"
}

// Grants returns what the process may use, after all the launchers above it. The roots are resolved
// paths in the tree, or devices. An unconfined process may write "/".
func (f *FS) Grants() Grants {
	if f.guard == nil {
		return FullAccess.Grants("")
	}
	return Grants{ReadOnly: slices.Clone(f.grants.ReadOnly), ReadWrite: slices.Clone(f.grants.ReadWrite)}
}

func covers(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return memvfs.Within(path, root) })
}

// intersect returns the roots of what both lists cover.
func intersect(a, b []string) []string {
	var both []string
	for _, root := range slices.Concat(a, b) {
		if covers(a, root) && covers(b, root) && !slices.Contains(both, root) {
			both = append(both, root)
		}
	}
	return both
}

func (f *FS) resolveRoot(root string) (string, error) {
	resolved, _ := f.unguarded.Resolve(root) // Lookup reports what is wrong
	if sources[resolved] != nil || resolved == f.tempDir {
		return resolved, nil
	}
	entry, err := f.FS.Lookup(root)
	if errors.Is(err, syscall.EACCES) {
		// An outer launcher hides this root, and so whether it exists. Granting it adds nothing
		// but what the outer one allows beneath it.
		return cmp.Or(resolved, DevNull+"/none"), nil
	}
	return entry.Path, err
}
