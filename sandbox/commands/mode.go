package commands

import (
	"io/fs"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/unixmode"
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
func modeString(mode fs.FileMode) string { return kindOf(mode).ls + unixmode.Text(mode)[1:] }

func parseMode(text string) (unixmode.Change, error) {
	change, err := unixmode.Parse(text)
	if err != nil {
		return nil, problem("invalid mode %s", text)
	}
	return change, nil
}

var chmodUtility = utility{run: chmod, usage: "MODE FILE...", flags: "c|changes R|recursive v|verbose reference=",
	isOperand: func(arg string) bool { return strings.IndexByte("rwxXstugo01234567", arg[1]) >= 0 }}

func chmod(c *call) error {
	var text string
	if c.has("reference") {
		like, err := c.stat(c.value("reference", ""), true)
		if err != nil {
			return while(err, "failed to get attributes of %s", like.name)
		}
		text = "=" + strconv.FormatUint(uint64(unixmode.Bits(like.Mode)), 8)
	} else if len(c.operands) > 0 {
		text, c.operands = c.operands[0], c.operands[1:]
	} else {
		return errMissingOperand
	}
	change, err := parseMode(text)
	if err != nil {
		return err
	}
	w := &walker{call: c, follow: followOperands, enter: func(n *node) bool {
		if n.isSymlink() && n.depth > 0 {
			return false
		}
		mode := change.Apply(n.Mode, c.Umask)
		dir, name, err := c.locate(n)
		if err == nil {
			err = dir.Chmod(name, mode)
		}
		c.report(while(deniedAs(err, "chmod", n.name), "changing permissions of %s", n.name))
		switch before, after := unixmode.Bits(n.Mode), unixmode.Bits(mode); {
		case err != nil:
		case before != after && c.has("c", "v"):
			c.printf("mode of %s changed from %04o (%s) to %04o (%s)\n",
				quoteShell(n.name), before, modeString(n.Mode)[1:], after, modeString(mode)[1:])
		case c.has("v"):
			c.printf("mode of %s retained as %04o (%s)\n", quoteShell(n.name), after, modeString(mode)[1:])
		}
		return c.has("R")
	}}
	return c.each(c.operands, w.walk)
}
