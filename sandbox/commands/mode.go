package commands

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A fileKind is a type of file in the words of each command.
type fileKind struct {
	ls, find, stat string
	bits           uint32
}

func kindOf(mode fs.FileMode) fileKind {
	switch {
	case mode.IsRegular():
		return fileKind{"-", "f", "regular file", 0o100000}
	case mode.IsDir():
		return fileKind{"d", "d", "directory", 0o40000}
	case mode&fs.ModeSymlink != 0:
		return fileKind{"l", "l", "symbolic link", 0o120000}
	case mode&fs.ModeNamedPipe != 0:
		return fileKind{"p", "p", "fifo", 0o10000}
	}
	return fileKind{"c", "c", "character special file", 0o20000}
}

// modeString is a mode as ls -l shows it.
func modeString(mode fs.FileMode) string { return kindOf(mode).ls + posix.ModeText(mode)[1:] }

func parseMode(text string) (posix.ModeChange, error) {
	change, err := posix.ParseMode(text)
	if err != nil {
		return nil, tool.Problem("invalid mode %s", text)
	}
	return change, nil
}

var chmodUtility = tool.Utility{Run: chmod, Usage: "MODE FILE...", Flags: "c|changes R|recursive v|verbose reference=",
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
	change, err := parseMode(text)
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
		c.Report(tool.While(tool.DeniedAs(err, "chmod", n.Name), "changing permissions of %s", n.Name))
		switch before, after := posix.ModeBits(n.Mode), posix.ModeBits(mode); {
		case err != nil:
		case before != after && c.Has("c", "v"):
			c.Printf("mode of %s changed from %04o (%s) to %04o (%s)\n",
				tool.QuoteShell(n.Name), before, modeString(n.Mode)[1:], after, modeString(mode)[1:])
		case c.Has("v"):
			c.Printf("mode of %s retained as %04o (%s)\n", tool.QuoteShell(n.Name), after, modeString(mode)[1:])
		}
		return c.Has("R")
	}}
	return c.Each(c.Operands, w.Walk)
}
