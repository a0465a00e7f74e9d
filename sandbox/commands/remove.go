package commands

import (
	"errors"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var rmUtility = tool.Utility{Run: rm, Usage: "FILE...", Flags: "d|dir f|force r|R|recursive v|verbose"}

func rm(c *tool.Call) error {
	if len(c.Operands) == 0 && c.Has("f") {
		return nil
	}
	removeOne := func(n *tool.Node) {
		err := c.Remove(n)
		if errors.Is(err, syscall.ENOTDIR) && n.Mode.IsDir() && c.Has("d") && !c.Has("r") {
			if entries, _ := c.Children(n); len(entries) > 0 { // of LINK/
				err = syscall.ENOTEMPTY
			}
		}
		if tool.IsMissing(err) && c.Has("f") {
			return
		}
		c.Report(tool.While(err, "cannot remove %s", n.Name))
		if err == nil && n.Mode.IsDir() {
			c.Verbose("removed directory %s", n.Name)
		} else if err == nil {
			c.Verbose("removed %s", n.Name)
		}
	}
	flags := posix.RemoveFlags{Recursive: c.Has("r"), Force: c.Has("f"), EmptyDirs: c.Has("d")}
	return c.Each(c.Operands, func(name string) error {
		n, err := c.Stat(tool.OneSlash(name), false)
		removal, err := flags.Plan(name, &n.Entry, err, c.IsSymlink)
		switch {
		case errors.Is(err, posix.ErrRemovesDots):
			return tool.Problem("refusing to remove '.' or '..' directory: skipping %s", name)
		case errors.Is(err, posix.ErrRemovesRoot):
			return tool.Problem("it is dangerous to operate recursively on %s", name)
		case removal == posix.RemoveNothing:
		case removal == posix.RemoveOne:
			removeOne(n)
		case removal == posix.RemoveContents || c.Has("v"):
			(&tool.Walker{Call: c, Enter: func(*tool.Node) bool { return true }, Leave: removeOne}).Visit(n)
		default:
			err = c.FS.RemoveAll(name)
		}
		return tool.While(err, "cannot remove %s", name)
	})
}

var rmdirUtility = tool.Utility{Run: rmdir, Usage: "DIRECTORY...", Flags: "p|parents v|verbose ignore-fail-on-non-empty"}

func rmdir(c *tool.Call) error {
	return c.Each(c.Operands, func(name string) error {
		for {
			c.Verbose("rmdir: removing directory, %s", name)
			_, err := c.Stat(name, false)
			if err == nil {
				err = tool.DeniedAs(c.FS.Rmdir(name), "remove", name)
			}
			if errors.Is(err, syscall.ENOTEMPTY) && c.Has("ignore-fail-on-non-empty") {
				return nil
			}
			if err != nil || !c.Has("p") || !strings.Contains(strings.Trim(name, "/"), "/") {
				return tool.While(err, "failed to remove %s", name)
			}
			name = tool.Dirname(name)
		}
	})
}

var unlinkUtility = tool.Utility{Usage: "FILE", Run: func(c *tool.Call) error {
	if err := c.Expect(1, 1); err != nil {
		return err
	}
	return tool.While(c.FS.Unlink(c.Operands[0]), "cannot unlink %s", c.Operands[0])
}}
