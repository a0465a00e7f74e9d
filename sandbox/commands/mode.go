package commands

import (
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var chmodUtility = tool.Utility{Run: chmod, Usage: "MODE FILE...", Flags: "c|changes f|silent|quiet R|recursive v|verbose reference=",
	IsOperand: func(arg string) bool { return strings.IndexByte("rwxXstugo01234567", arg[1]) >= 0 }}

func chmod(c *tool.Call) error {
	var text string
	if c.Has("reference") {
		like, err := c.Stat(c.Value("reference", ""), true)
		if err != nil {
			return tool.While(err, "failed to get attributes of %s", like.Name)
		}
		text = "=" + strconv.FormatUint(uint64(posix.ModeBits(like.Mode)), 8)
	} else if len(c.Operands) > 0 {
		text, c.Operands = c.Operands[0], c.Operands[1:]
	} else {
		return tool.ErrMissingOperand
	}
	change, err := tool.ParseMode(text)
	if err != nil {
		return err
	}
	w := &tool.Walker{Call: c, Follow: tool.FollowOperands, Enter: func(n *tool.Node) bool {
		if n.IsSymlink() && n.Depth > 0 {
			return false
		}
		mode := change.Apply(n.Mode, c.Umask)
		dir, name, err := c.Locate(n)
		if err == nil {
			err = dir.Chmod(name, mode)
		}
		c.Report(c.UnlessQuiet(c.Has("f"), tool.While(tool.DeniedAs(err, "chmod", n.Name), "changing permissions of %s", n.Name)))
		switch before, after := posix.ModeBits(n.Mode), posix.ModeBits(mode); {
		case err != nil:
		case before != after && c.Has("c", "v"):
			c.Printf("mode of %s changed from %04o (%s) to %04o (%s)\n",
				c.Quote(n.Name), before, tool.ModeString(n.Mode)[1:], after, tool.ModeString(mode)[1:])
		case c.Has("v"):
			c.Printf("mode of %s retained as %04o (%s)\n", c.Quote(n.Name), after, tool.ModeString(mode)[1:])
		}
		return c.Has("R")
	}}
	return c.Each(c.Operands, func(name string) error { return c.UnlessQuiet(c.Has("f"), w.Walk(tool.OneSlash(name))) })
}
