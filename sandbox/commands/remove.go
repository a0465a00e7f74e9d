package commands

import (
	"errors"
	"path"
	"strings"
	"syscall"
)

var rmUtility = utility{run: rm, usage: "FILE...", flags: "d|dir f|force r|R|recursive v|verbose"}

func rm(c *call) error {
	if len(c.operands) == 0 && c.has("f") {
		return nil
	}
	removeOne := func(n *node) {
		err := c.remove(n)
		if isMissing(err) && c.has("f") {
			return
		}
		c.report(while(err, "cannot remove %s", n.name))
		if err == nil && n.Mode.IsDir() {
			c.verbose("removed directory %s", n.name)
		} else if err == nil {
			c.verbose("removed %s", n.name)
		}
	}
	return c.each(c.operands, func(name string) error {
		n, err := c.stat(name, false)
		switch base := path.Base(name); {
		case isMissing(err) && c.has("f"):
			return nil
		case err != nil:
		case !n.Mode.IsDir() || c.has("d") && !c.has("r"):
			removeOne(n)
		case !c.has("r"):
			err = syscall.EISDIR
		case base == "." || base == "..":
			return problem("refusing to remove '.' or '..' directory: skipping %s", name)
		case n.Path == "/":
			return problem("it is dangerous to operate recursively on %s", name)
		case c.has("v"):
			(&walker{call: c, enter: func(*node) bool { return true }, leave: removeOne}).visit(n)
		default:
			err = c.FS.RemoveAll(name)
		}
		return while(err, "cannot remove %s", name)
	})
}

// remove removes an entry, unless a directory has taken the place of a file or the reverse.
func (c *call) remove(n *node) error {
	dir, name, err := c.locate(n)
	switch {
	case err != nil:
	case n.Mode.IsDir():
		err = dir.Rmdir(name)
	default:
		err = dir.Unlink(name)
	}
	return deniedAs(err, "remove", n.name)
}

var rmdirUtility = utility{run: rmdir, usage: "DIRECTORY...", flags: "p|parents v|verbose ignore-fail-on-non-empty"}

func rmdir(c *call) error {
	return c.each(c.operands, func(name string) error {
		for {
			c.verbose("rmdir: removing directory, %s", name)
			_, err := c.stat(name, false)
			if err == nil {
				err = deniedAs(c.FS.Rmdir(name), "remove", name)
			}
			if errors.Is(err, syscall.ENOTEMPTY) && c.has("ignore-fail-on-non-empty") {
				return nil
			}
			if err != nil || !c.has("p") || !strings.Contains(strings.Trim(name, "/"), "/") {
				return while(err, "failed to remove %s", name)
			}
			name = dirname(name)
		}
	})
}
