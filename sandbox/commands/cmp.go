package commands

import (
	"math"
	"strconv"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var cmpUtility = tool.Utility{Run: runCmp, Usage: "FILE1 [FILE2]", Flags: "l|verbose n|bytes= s|quiet|silent", Trouble: 2}

func runCmp(c *tool.Call) error {
	if err := c.Expect(1, 2); err != nil {
		return err
	}
	unit := "byte"
	if c.Bytes {
		unit = "char"
	}
	limit, err := tool.ParseSize(c.Value("n", strconv.Itoa(math.MaxInt)))
	if err != nil {
		return err
	}
	names := append(c.Operands, "-")
	return c.UnlessQuiet(c.Has("s"), c.WithInputs(names[0], names[1], func(a, b *tool.Input) error {
		widest := limit
		for _, in := range []*tool.Input{a, b} {
			if offset, size, ok := in.Remaining(); ok {
				widest = min(widest, size-offset)
			}
		}
		width := len(strconv.FormatInt(widest, 10))
		shorter, err := tool.CompareStreams(a, b, limit, func(offset, line int64, x, y byte) bool {
			c.Status = 1
			if c.Has("l") {
				c.Printf("%*d %3o %3o\n", width, offset+1, x, y)
			} else if !c.Has("s") {
				c.Printf("%s %s differ: %s %d, line %d\n", a.Name, b.Name, unit, offset+1, line+1)
			}
			return c.Has("l")
		})
		if shorter != nil {
			c.Status = 1
			if !c.Has("s") {
				c.Note("EOF on %s", shorter.Name)
			}
		}
		return err
	}))
}
