package commands

import (
	"errors"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var lnUtility = tool.Utility{Run: ln, Usage: "TARGET... [LINK]",
	Flags: "f|force n|no-dereference r|relative s|symbolic" + targetFlags}

func ln(c *tool.Call) error {
	if c.Has("r") && !c.Has("s") {
		return errors.New("cannot do --relative without --symbolic")
	}
	if len(c.Operands) == 1 && !c.Has("t", "T") {
		c.Operands = append(c.Operands, ".")
	}
	isDir := func(name string) bool {
		n, err := c.Stat(name, !c.Has("n"))
		return err == nil && n.Mode.IsDir()
	}
	link, doing, done := c.FS.Link, "failed to create hard link %s to %s", "%s => %s"
	if c.Has("s") {
		link, doing, done = c.FS.Symlink, "failed to create symbolic link %s to %s", "%s -> %s"
	}
	return eachPair(c, isDir, func(source, name string) error {
		target := source
		if c.Has("r") {
			from, err := c.FS.Resolve(tool.Dirname(name))
			if err != nil {
				return tool.While(err, doing, name, source)
			}
			to, err := c.FS.Resolve(source)
			if err != nil {
				return tool.While(err, doing, name, source)
			}
			target = relativePath(from, to)
		}
		err := link(target, name)
		if errors.Is(err, syscall.EEXIST) && c.Has("f") {
			old, _ := c.Stat(name, false)
			if same, _ := c.Stat(source, c.Has("s")); same.Path == old.Path {
				return tool.Problem("%s and %s are the same file", source, name)
			}
			err = replaceByLink(c, link, target, name)
		}
		if err == nil {
			c.Verbose(done, name, target)
		}
		return tool.While(err, doing, name, target)
	})
}

// replaceByLink puts a link in the place of a file, so that the name is never missing.
func replaceByLink(c *tool.Call, link func(target, name string) error, target, name string) error {
	temp := tempNameBeside(name)
	if err := link(target, temp); err != nil {
		return tool.DeniedAs(err, "link", name)
	}
	err := c.FS.Rename(temp, name)
	_ = c.FS.Unlink(temp) // it is left if the rename failed, or if both were the same file
	return err
}
