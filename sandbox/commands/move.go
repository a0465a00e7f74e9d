package commands

import (
	"cmp"
	"errors"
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

var mvUtility = utility{run: mv, usage: "SOURCE... DEST", flags: "f|force n|no-clobber u|update" + targetFlags}

func mv(c *call) error {
	if c.last("f", "n").name == "f" {
		c.drop("n")
	}
	return c.eachPair(c.isDir, func(from, to string) error {
		source, err := c.stat(from, false)
		if err != nil {
			return while(err, "cannot stat %s", from)
		}
		if dest, err := c.stat(to, false); err == nil {
			if c.keeps(source, dest) {
				return nil
			}
			if c.leadsTo(source, dest) {
				source.Ino = dest.Ino
			}
			if err := mayReplace(source, dest); err != nil {
				return err
			}
		}
		switch err = c.FS.Rename(from, to); {
		case errors.Is(err, syscall.EXDEV):
			err = moveByCopy(c, source, to)
		case errors.Is(err, syscall.EINVAL):
			return problem("cannot move %s to a subdirectory of itself, %s", from, to)
		}
		if err == nil {
			c.verbose("renamed %s -> %s", from, to)
		}
		return while(err, "cannot move %s to %s", from, to)
	})
}

// moveByCopy moves between the tree's roots. The source goes only once all of it has arrived.
func moveByCopy(c *call, source *node, to string) error {
	if !c.FS.Writable(path.Dir(source.Path)) {
		return deniedAs(syscall.EACCES, "rename", source.name)
	}
	if entries, _ := c.FS.List(to, 1); len(entries) > 1 {
		return syscall.ENOTEMPTY
	}
	step := *c
	step.options, step.status = options{given: []option{{name: "a"}, {name: "remove-destination"}}}, 0
	cp, err := newCopier(&step)
	if err == nil {
		err = cp.copy(source.name, to)
	}
	if err = cmp.Or(err, c.ctx.Err()); err != nil {
		return err
	}
	if step.status != 0 {
		return errors.New("not all was copied, so the source stays")
	}
	return c.FS.RemoveAll(source.name)
}

var lnUtility = utility{run: ln, usage: "TARGET... [LINK]",
	flags: "f|force n|no-dereference r|relative s|symbolic" + targetFlags}

func ln(c *call) error {
	if c.has("r") && !c.has("s") {
		return errors.New("cannot do --relative without --symbolic")
	}
	if len(c.operands) == 1 && !c.has("t", "T") {
		c.operands = append(c.operands, ".")
	}
	isDir := func(name string) bool {
		n, err := c.stat(name, !c.has("n"))
		return err == nil && n.Mode.IsDir()
	}
	link, doing, done := c.FS.Link, "failed to create hard link %s to %s", "%s => %s"
	if c.has("s") {
		link, doing, done = c.FS.Symlink, "failed to create symbolic link %s to %s", "%s -> %s"
	}
	return c.eachPair(isDir, func(source, name string) error {
		target := source
		if c.has("r") {
			from, err := c.FS.Resolve(dirname(name))
			to, toErr := c.FS.Resolve(source)
			if err = cmp.Or(err, toErr); err != nil {
				return while(err, doing, name, source)
			}
			target = relativePath(from, to)
		}
		err := link(target, name)
		if errors.Is(err, syscall.EEXIST) && c.has("f") {
			old, _ := c.stat(name, false)
			if same, _ := c.stat(source, c.has("s")); same.Path == old.Path {
				return problem("%s and %s are the same file", source, name)
			}
			err = c.replaceByLink(link, target, name)
		}
		if err == nil {
			c.verbose(done, name, target)
		}
		return while(err, doing, name, target)
	})
}

// replaceByLink puts a link in the place of a file, so that the name is never missing.
func (c *call) replaceByLink(link func(target, name string) error, target, name string) error {
	temp := join(dirname(name), ".link"+strconv.FormatUint(rand.Uint64(), 36))
	if err := link(target, temp); err != nil {
		return deniedAs(err, "link", name)
	}
	err := c.FS.Rename(temp, name)
	_ = c.FS.Remove(temp) // it is left if the rename failed, or if both were the same file
	return err
}
