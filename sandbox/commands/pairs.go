package commands

import (
	"errors"
	"math/rand/v2"
	"path"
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
