package commands

import (
	"cmp"
	"errors"
	"syscall"
)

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
			err = cmp.Or(err, toErr)
			if err != nil {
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
	temp := tempNameBeside(name)
	if err := link(target, temp); err != nil {
		return deniedAs(err, "link", name)
	}
	err := c.FS.Rename(temp, name)
	_ = c.FS.Unlink(temp) // it is left if the rename failed, or if both were the same file
	return err
}
