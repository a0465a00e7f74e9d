package commands

import (
	"bytes"
	"math"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var uniqUtility = tool.Utility{Run: uniq, Usage: "[INPUT [OUTPUT]]",
	Flags: "c|count d|repeated D f|skip-fields# i|ignore-case s|skip-chars# u|unique w|check-chars# z|zero-terminated"}

func uniq(c *tool.Call) error {
	fields, chars, width := c.Int("f", 0), c.Int("s", 0), c.Int("w", math.MaxInt)
	if err := c.Expect(0, 2); err != nil {
		return err
	}
	key := func(line []byte) []byte {
		for n := 0; n < fields && len(line) > 0; n++ {
			line = line[tool.BlankFieldLen(line):]
		}
		line = line[min(chars, len(line)):]
		return line[:min(width, len(line))]
	}
	equal := bytes.Equal
	if c.Has("i") {
		equal = func(a, b []byte) bool {
			return slices.EqualFunc(a, b, func(x, y byte) bool { return posixre.Upper(x) == posixre.Upper(y) })
		}
	}
	names := append(slices.Clone(c.OperandsOr("-")), "-")
	return c.WithInput(names[0], func(in *tool.Input) error {
		return c.ToFile(names[1], func() error {
			return uniqLines(c, in, func(a, b []byte) bool { return equal(key(a), key(b)) })
		})
	})
}

func uniqLines(c *tool.Call, in *tool.Input, same func(a, b []byte) bool) error {
	var (
		counted, all, end = c.Has("c"), c.Has("D"), c.LineEnd()
		single, repeated  = !c.Has("d", "D"), !c.Has("u")
		eager             = single && repeated && !counted // a line can go out before its run ends
		kept              []byte
		run               int
	)
	show := func() {
		if counted {
			c.PrintNumber(run, 7)
			c.PrintByte(' ')
		}
		c.PrintBytes(kept)
		c.PrintByte(end)
	}
	endRun := func() {
		if !eager && (run == 1 && single || run > 1 && repeated) {
			show()
		}
	}
	err := c.EachLine(in, end, func(line []byte) error {
		if run > 0 && same(kept, line) {
			run++
			if all {
				show()
				kept = append(kept[:0], line...)
			}
			return nil
		}
		endRun()
		kept, run = append(kept[:0], line...), 1
		if eager {
			show()
		}
		return nil
	})
	endRun()
	return err
}
