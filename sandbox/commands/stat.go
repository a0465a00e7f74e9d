package commands

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/unixmode"
)

// The tree has one owner.
const (
	ownerName = "root"
	ownerID   = "0"
)

var statUtility = utility{run: stat, usage: "FILE...", flags: "c|format= L|dereference printf="}

const statDefault = `  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,0\tInode: %-11i Links: %h\n` +
	`Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n`

func stat(c *call) error {
	format := cmp.Or(c.last("c", "printf"), option{value: statDefault})
	if format.name == "c" {
		format.value += "\n"
	}
	t, err := compileTemplate(format.value, format.name != "c", statDirective)
	if err != nil {
		return err
	}
	return c.each(c.operands, func(name string) error {
		n, err := c.stat(name, c.has("L"))
		if err != nil {
			return while(err, "cannot stat %s", name)
		}
		if format.name == "" {
			c.print("  File: " + withTarget(n, func(name string) string { return name }) + "\n")
		}
		c.printTemplate(t, n)
		return nil
	})
}

func withTarget(n *node, quote func(string) string) string {
	if n.isSymlink() {
		return quote(n.name) + " -> " + quote(n.Target)
	}
	return quote(n.name)
}

func constant(text string) func(*node) string { return func(*node) string { return text } }

// statFields are the directives of stat that need no argument.
var statFields = map[byte]func(*node) string{
	'a': func(n *node) string { return fmt.Sprintf("%o", unixmode.Bits(n.Mode)) },
	'A': func(n *node) string { return modeString(n.Mode) },
	'b': func(n *node) string { return fmt.Sprint(n.diskUsage() / 512) },
	'f': func(n *node) string { return fmt.Sprintf("%x", kindOf(n.Mode).bits|unixmode.Bits(n.Mode)) },
	'F': kindName,
	'h': func(n *node) string { return fmt.Sprint(n.Links) },
	'i': func(n *node) string { return fmt.Sprint(n.Ino) },
	'n': func(n *node) string { return n.name },
	'N': func(n *node) string { return withTarget(n, quoteShell) },
	's': func(n *node) string { return strconv.FormatInt(n.Size(), 10) },
	'B': constant("512"), 'd': constant("0"), 'o': constant("4096"), 'w': constant("-"), 'W': constant("0"),
	'g': constant(ownerID), 'G': constant(ownerName), 'u': constant(ownerID), 'U': constant(ownerName),
}

func kindName(n *node) string {
	if n.Mode.IsRegular() && n.Size() == 0 {
		return "regular empty file"
	}
	return kindOf(n.Mode).stat
}

func statDirective(name, precision string) (func(*node) string, int) {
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

func timeField(change bool, format string) func(*node) string {
	return func(n *node) string {
		if change {
			return formatTime(time.Unix(0, n.Ctime), format)
		}
		return formatTime(time.Unix(0, n.Mtime), format)
	}
}
