package commands

import (
	"cmp"
	"math/rand/v2"
	"path"
	"strconv"
	"strings"
	"syscall"
)

const targetFlags = " t|target-directory= T|no-target-directory v|verbose"

// eachPair pairs each source of cp, mv or ln with its destination.
func (c *call) eachPair(isDir func(string) bool, do func(source, dest string) error) error {
	sources, dest := c.operands, c.value("t", "")
	if !c.has("t") {
		if len(sources) < 2 {
			return errMissingOperand
		}
		sources, dest = sources[:len(sources)-1], sources[len(sources)-1]
	}
	into := !c.has("T") && isDir(dest)
	if !into && (len(sources) > 1 || c.has("t", "parents")) {
		_, err := c.FS.Lookup(dest)
		return while(cmp.Or(err, error(syscall.ENOTDIR)), "target %s", dest)
	}
	if len(sources) > 1 && !c.has("s") && (!c.has("n") || c.Name() == "ln") {
		do = c.withoutClashes(do)
	}
	return c.each(sources, func(source string) error {
		switch base := path.Base(source); {
		case !into:
			return do(source, dest)
		case c.has("parents"):
			return do(source, join(dest, strings.TrimLeft(source, "/")))
		case base == "..":
			return do(source, join(dest, "."))
		default:
			return do(source, join(dest, base))
		}
	})
}

// withoutClashes keeps a source from replacing an earlier one of the same base name, which after mv
// would be lost.
func (c *call) withoutClashes(do func(source, dest string) error) func(source, dest string) error {
	made := map[string]string{} // the source of each destination
	return func(source, dest string) error {
		if earlier, clash := made[dest]; clash && path.Clean(earlier) != path.Clean(source) {
			return problem("will not overwrite just-created %s with %s", dest, source)
		}
		before, absent := c.stat(dest, false)
		err := do(source, dest)
		if after, missing := c.stat(dest, false); missing == nil && !after.Mode.IsDir() &&
			(absent != nil || !c.has("u") || before.Mtime != after.Mtime) && err == nil {
			made[dest] = source
		}
		return err
	}
}

// keeps reports whether -n or -u protects an existing destination.
func (c *call) keeps(source, dest *node) bool {
	return c.has("n") || c.has("u") && !source.Mode.IsDir() && dest.Mtime >= source.Mtime
}

// mayReplace says why source cannot take the place of dest.
func mayReplace(source, dest *node) error {
	switch {
	case source.Ino == dest.Ino && source.Ino != 0:
		return problem("%s and %s are the same file", source.name, dest.name)
	case source.Mode.IsDir() && !dest.Mode.IsDir():
		return problem("cannot overwrite non-directory %s with directory %s", dest.name, source.name)
	case !source.Mode.IsDir() && dest.Mode.IsDir():
		return problem("cannot overwrite directory %s with non-directory", dest.name)
	}
	return nil
}

// leadsTo reports whether source is a symlink to dest, which replacing dest by it would destroy.
func (c *call) leadsTo(source, dest *node) bool {
	if !source.isSymlink() {
		return false
	}
	target, err := c.FS.Lookup(source.Path)
	return err == nil && target.Path == dest.Path
}

// tempNameBeside is a name for what is to replace name once it is complete.
func tempNameBeside(name string) string {
	return join(dirname(name), ".tmp"+strconv.FormatUint(rand.Uint64(), 36))
}
