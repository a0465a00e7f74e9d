package commands

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// The tree has one owner.
const (
	ownerName = "root"
	ownerID   = "0"
)

var statUtility = tool.Utility{Run: stat, Usage: "FILE...", Flags: "c|format= L|dereference printf="}

const statDefault = `  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,0\tInode: %-11i Links: %h\n` +
	`Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n`

func stat(c *tool.Call) error {
	format := cmp.Or(c.Last("c", "printf"), tool.Option{Value: statDefault})
	if format.Name == "c" {
		format.Value += "\n"
	}
	t, err := tool.CompileTemplate(format.Value, format.Name != "c", statDirective)
	if err != nil {
		return err
	}
	return c.Each(c.Operands, func(name string) error {
		n, err := c.Stat(name, c.Has("L"))
		if err != nil {
			return tool.While(err, "cannot stat %s", name)
		}
		if format.Name == "" {
			c.Print("  File: " + withTarget(n, func(name string) string { return name }) + "\n")
		}
		c.PrintTemplate(t, n)
		return nil
	})
}

func withTarget(n *tool.Node, quote func(string) string) string {
	if n.IsSymlink() {
		return quote(n.Name) + " -> " + quote(n.Target)
	}
	return quote(n.Name)
}

func constant(text string) func(*tool.Node) string { return func(*tool.Node) string { return text } }

// statFields are the directives of stat that need no argument.
var statFields = map[byte]func(*tool.Node) string{
	'a': func(n *tool.Node) string { return fmt.Sprintf("%o", posix.ModeBits(n.Mode)) },
	'A': func(n *tool.Node) string { return modeString(n.Mode) },
	'b': func(n *tool.Node) string { return fmt.Sprint(diskUsage(n) / 512) },
	'f': func(n *tool.Node) string { return fmt.Sprintf("%x", kindOf(n.Mode).bits|posix.ModeBits(n.Mode)) },
	'F': kindName,
	'h': func(n *tool.Node) string { return fmt.Sprint(n.Links) },
	'i': func(n *tool.Node) string { return fmt.Sprint(n.Ino) },
	'n': func(n *tool.Node) string { return n.Name },
	'N': func(n *tool.Node) string { return withTarget(n, tool.QuoteShell) },
	's': func(n *tool.Node) string { return strconv.FormatInt(n.Size(), 10) },
	'B': constant("512"), 'd': constant("0"), 'o': constant("4096"), 'w': constant("-"), 'W': constant("0"),
	'g': constant(ownerID), 'G': constant(ownerName), 'u': constant(ownerID), 'U': constant(ownerName),
}

func kindName(n *tool.Node) string {
	if n.Mode.IsRegular() && n.Size() == 0 {
		return "regular empty file"
	}
	return kindOf(n.Mode).stat
}

func statDirective(name, precision string) (func(*tool.Node) string, int) {
	switch letter := name[0]; {
	case letter == 'X' || letter == 'Y' || letter == 'Z':
		format := "%s"
		if precision != "" && precision != ".0" {
			format += ".%" + precision[1:] + "N"
		}
		return timeField(letter == 'Z', format), 1
	case precision != "":
		return nil, 0
	case letter == 'x' || letter == 'y' || letter == 'z':
		return timeField(letter == 'z', fullTime), 1
	default:
		return statFields[letter], 1
	}
}

func timeField(change bool, format string) func(*tool.Node) string {
	return func(n *tool.Node) string {
		if change {
			return formatTime(time.Unix(0, n.Ctime), format)
		}
		return formatTime(time.Unix(0, n.Mtime), format)
	}
}
