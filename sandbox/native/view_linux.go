package native

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// A view is the file system that one program sees, as a list of mounts. Both bubblewrap's
// arguments and Landlock's rules come from it.
type view struct {
	mounts []mount
	// hidden are the directories of the host that have sessions in them.
	hidden []string
	// aliases has the real path of each host's path that was asked for.
	aliases map[string]string
	// mountPoint is the host's directory with the tree, and roots are the grants in it.
	mountPoint string
	roots      []root
}

// A mount is one entry of a view.
type mount struct {
	kind   mountKind
	target string
	access access
	source string   // the content of a symlink
	file   *os.File // what fromFile and fromData show
}

type mountKind int

const (
	fromHost mountKind = iota // the host's file at the same path
	fromFile                  // an open file, whose name someone could swap for a symlink
	fromData                  // what a pipe holds
	emptyDir
	symlink
	procDir
	devDir
)

func (v *view) add(m mount) { v.mounts = append(v.mounts, m) }

// close closes the files of the view, which bubblewrap has inherited by then.
func (v *view) close() {
	for _, m := range v.mounts {
		if m.file != nil {
			m.file.Close()
		}
	}
}

// covers reports whether name lies in a mount.
func (v *view) covers(name string) bool {
	return slices.ContainsFunc(v.mounts, func(m mount) bool { return memvfs.Within(name, m.target) })
}

// overlaps reports whether name lies in a mount or has one beneath it.
func (v *view) overlaps(name string) bool {
	return v.covers(name) || slices.ContainsFunc(v.mounts, func(m mount) bool { return memvfs.Within(m.target, name) })
}

// innermost returns the mount that decides what name is.
func (v *view) innermost(name string) (found mount, ok bool) {
	for _, m := range v.mounts {
		if memvfs.Within(name, m.target) && len(m.target) >= len(found.target) {
			found, ok = m, true
		}
	}
	return found, ok
}

// arguments returns those that make bubblewrap build the view. inherit gives a file its descriptor.
func (v *view) arguments(inherit func(*os.File) int) (args []string) {
	parentsFirst := slices.Clone(v.mounts)
	slices.SortStableFunc(parentsFirst, func(a, b mount) int {
		return cmp.Compare(strings.Count(a.target, "/"), strings.Count(b.target, "/"))
	})
	for _, m := range parentsFirst {
		bind := "--ro-bind"
		if m.access.writes() {
			bind = "--bind"
		}
		switch m.kind {
		case fromHost:
			args = append(args, bind, m.target, m.target)
		case fromFile:
			args = append(args, bind+"-fd", strconv.Itoa(inherit(m.file)), m.target)
		case fromData:
			args = append(args, "--perms", "0644", "--ro-bind-data", strconv.Itoa(inherit(m.file)), m.target)
		case emptyDir:
			args = append(args, "--tmpfs", m.target)
		case symlink:
			args = append(args, "--symlink", m.source, m.target)
		case procDir: // read-only, since a chmod by root would reach every other /proc
			args = append(args, "--proc", m.target, "--remount-ro", m.target)
		case devDir:
			args = append(args, "--dev", m.target)
		}
	}
	return args
}

// rules returns what Landlock is to allow.
func (v *view) rules() []rule {
	rules := []rule{{"/", list}, {"/dev/shm", write}}
	for _, m := range v.mounts {
		switch {
		case m.access == 0:
		case m.target == "/etc" && os.Geteuid() == 0:
			rules = append(rules, publicRules(m.target)...)
		default:
			rules = append(rules, rule{m.target, m.access})
		}
	}
	return rules
}

// publicRules allow reading what every user can read in dir. Without capabilities, root still owns
// the host's passwords and keys.
func publicRules(dir string) (rules []rule) {
	entries, err := os.ReadDir(dir)
	public := err == nil
	for _, entry := range entries {
		if entry.Type() == os.ModeSymlink {
			continue
		}
		name := path.Join(dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil || info.Mode()&0o004 == 0:
			public = false
		case info.IsDir():
			inner := publicRules(name)
			public = public && slices.Equal(inner, []rule{{name, read}})
			rules = append(rules, inner...)
		default:
			rules = append(rules, rule{name, read})
		}
	}
	if public {
		return []rule{{dir, read}}
	}
	return rules
}
