package commands

import (
	"cmp"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var statUtility = tool.Utility{Run: stat, Usage: "FILE...", Flags: "c|format= L|dereference printf="}

const statDefault = `  Size: %-10s\tBlocks: %-10b IO Block: %-6o %F\nDevice: 0,0\tInode: %-11i Links: %h\n` +
	`Access: (%04a/%A)  Uid: (%5u/%8U)   Gid: (%5g/%8G)\nAccess: %x\nModify: %y\nChange: %z\n Birth: %w\n`

func stat(c *tool.Call) error {
	format := cmp.Or(c.Last("c", "printf"), tool.Option{Value: statDefault})
	if format.Name == "c" {
		format.Value += "\n"
	}
	t, err := tool.CompileTemplate(format.Value, format.Name != "c", statDirectives(c))
	if err != nil {
		return err
	}
	return c.Each(c.Operands, func(name string) error {
		n, err := c.Stat(name, c.Has("L"))
		if err != nil {
			return tool.While(err, "cannot stat %s", name)
		}
		if format.Name == "" {
			c.Print("  File: " + tool.WithTarget(n, func(name string) string { return name }) + "\n")
		}
		c.PrintTemplate(t, n)
		return nil
	})
}

func statDirectives(c *tool.Call) tool.Directives {
	return func(name, precision string) (func(*tool.Node) string, int) {
		switch letter := name[0]; {
		case letter == 'X' || letter == 'Y' || letter == 'Z':
			format := "%s"
			if precision != "" && precision != ".0" {
				format += ".%" + precision[1:] + "N"
			}
			return tool.TimeField(letter == 'Z', format), 1
		case precision != "":
			return nil, 0
		case letter == 'x' || letter == 'y' || letter == 'z':
			return tool.TimeField(letter == 'z', tool.FullTime), 1
		case letter == 'N':
			return func(n *tool.Node) string { return tool.WithTarget(n, c.Quote) }, 1
		default:
			return tool.StatFields[letter], 1
		}
	}
}
