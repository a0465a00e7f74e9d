package commands

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const targetFlags = " t|target-directory= T|no-target-directory v|verbose"

// eachPair pairs each source of cp, mv or ln with its destination.
func eachPair(c *tool.Call, isDir func(string) bool, do func(source, dest string) error) error {
	sources, dest := c.Operands, c.Value("t", "")
	if !c.Has("t") {
		if len(sources) < 2 {
			return tool.ErrMissingOperand
		}
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
	}
	into := !c.Has("T") && isDir(dest)
	if !into && (len(sources) > 1 || c.Has("t", "parents")) {
		_, err := c.FS.Lookup(dest)
		if err == nil {
			err = syscall.ENOTDIR
		}
		return tool.While(err, "target %s", dest)
	}
	if len(sources) > 1 && !c.Has("s") && (!c.Has("n") || c.Name() == "ln") {
		do = withoutClashes(c, do)
	}
	return c.Each(sources, func(source string) error {
		switch {
		case !into:
			return do(source, dest)
		case c.Has("parents"):
			return do(source, tool.Join(dest, strings.TrimLeft(source, "/")))
		default:
			return do(source, posix.NameIn(dest, source))
		}
	})
}

// withoutClashes keeps a source from replacing an earlier one of the same base name, which after mv
// would be lost.
func withoutClashes(c *tool.Call, do func(source, dest string) error) func(source, dest string) error {
	made := map[string]string{} // the source of each destination
	return func(source, dest string) error {
		if earlier, clash := made[dest]; clash && path.Clean(earlier) != path.Clean(source) {
			return tool.Problem("will not overwrite just-created %s with %s", dest, source)
		}
		before, absent := c.Stat(dest, false)
		err := do(source, dest)
		if after, missing := c.Stat(dest, false); missing == nil && !after.Mode.IsDir() &&
			(absent != nil || !c.Has("u") || before.Mtime != after.Mtime) && err == nil {
			made[dest] = source
		}
		return err
	}
}

const backupFlags = " b backup? S|suffix="

// backUp moves aside what source is about to replace, if that was asked for, and says whether it was.
func backUp(c *tool.Call, source, dest *tool.Node) (bool, error) {
	method := c.Value("backup", "")
	if method == "" {
		method = cmp.Or(c.Getenv("VERSION_CONTROL"), "existing")
	}
	if !c.Has("b", "backup", "S") || method == "none" || method == "off" {
		return false, nil
	}
	last, err := lastBackup(c, dest.Path)
	if err != nil {
		return false, err
	}
	name := dest.Path + c.Value("S", cmp.Or(c.Getenv("SIMPLE_BACKUP_SUFFIX"), "~"))
	switch {
	case method == "numbered" || method == "t" || (method == "existing" || method == "nil") && last > 0:
		name = fmt.Sprintf("%s.~%d~", dest.Path, last+1)
	case !slices.Contains([]string{"existing", "nil", "simple", "never"}, method):
		return false, tool.Problem("invalid backup type %s", method)
	case name == dest.Path || path.Dir(name) != path.Dir(dest.Path):
		return false, tool.Problem("invalid backup suffix %s", name[len(dest.Path):])
	}
	if name == source.Path {
		return false, tool.Problem("backing up %s would destroy the source", dest.Name)
	}
	return true, c.FS.Rename(dest.Name, name)
}

// lastBackup returns the highest number among the backups of a file, or 0.
func lastBackup(c *tool.Call, name string) (last int, err error) {
	entries, err := c.FS.List(path.Dir(name), 1)
	for _, entry := range entries {
		if rest, ok := strings.CutPrefix(entry.Path, name+".~"); ok && strings.HasSuffix(rest, "~") {
			number, _ := tool.ParseCount(rest[:len(rest)-1]) // what is no number is no backup
			last = max(last, number)
		}
	}
	return last, err
}

// keeps reports whether -n or -u protects an existing destination.
func keeps(c *tool.Call, source, dest *tool.Node) bool {
	return c.Has("n") || c.Has("u") && !source.Mode.IsDir() && dest.Mtime >= source.Mtime
}

// mayReplace is [posix.CheckReplace] in the words of coreutils.
func mayReplace(source, dest *tool.Node, leadsTo string) error {
	err := posix.CheckReplace(&source.Entry, &dest.Entry, leadsTo)
	switch {
	case errors.Is(err, posix.ErrSameFile):
		return tool.Problem("%s and %s are the same file", source.Name, dest.Name)
	case errors.Is(err, syscall.ENOTDIR):
		return tool.Problem("cannot overwrite non-directory %s with directory %s", dest.Name, source.Name)
	case errors.Is(err, syscall.EISDIR):
		return tool.Problem("cannot overwrite directory %s with non-directory", dest.Name)
	}
	return err
}

// leadsTo is the path that a symlink resolves to, or "".
func leadsTo(c *tool.Call, n *tool.Node) string {
	if !n.IsSymlink() {
		return ""
	}
	target, err := c.FS.Lookup(n.Path)
	if err != nil {
		return ""
	}
	return target.Path
}

// tempNameBeside is a name for what is to replace name once it is complete.
func tempNameBeside(name string) string {
	return tool.Join(tool.Dirname(name), ".tmp"+strconv.FormatUint(rand.Uint64(), 36))
}
