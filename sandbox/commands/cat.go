package commands

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var catUtility = tool.Utility{Run: cat, Usage: "[FILE]...",
	Flags: "A|show-all b|number-nonblank e E|show-ends n|number s|squeeze-blank t T|show-tabs u v|show-nonprinting"}

func cat(c *tool.Call) error {
	c.Drop("u") // output never waits for more input
	output := tool.RegularFile(c.Stdout)
	show := catDecorator(c)
	return c.EachInput(func(in *tool.Input) error {
		if offset, size, _ := in.Remaining(); offset < size && in.SameFile(output) {
			return tool.ErrIsOutput
		}
		if len(c.Given) == 0 {
			return tool.CopyStream(c.Out, in)
		}
		return tool.EachChunk(in, show)
	})
}

// catDecorator returns a function that prints data as cat's options ask. Lines run on across files.
func catDecorator(c *tool.Call) func([]byte) error {
	var (
		number, numberBlank, squeeze = c.Has("n", "b"), !c.Has("b"), c.Has("s")
		ends, tabs, others           = c.Has("A", "E", "e"), c.Has("A", "T", "t"), c.Has("A", "v", "e", "t")
		line, newlines               = 0, 1 // newlines counts those in a row
	)
	return func(chunk []byte) error {
		for i := 0; i < len(chunk); i++ {
			b := chunk[i]
			if b == '\n' && newlines > 1 && squeeze {
				continue
			}
			if newlines > 0 && number && (b != '\n' || numberBlank) {
				line++
				c.PrintNumber(line, 6)
				c.PrintByte('\t')
			}
			newlines++
			if b != '\n' {
				newlines = 0
			}
			switch {
			case b == '\n' && ends:
				c.Print("$\n")
			case b == '\t' && tabs, b != '\t' && b != '\n' && others,
				b == '\r' && ends && i+1 < len(chunk) && chunk[i+1] == '\n':
				c.Print(caretNotation(b))
			case b != '\n' && !ends && !tabs && !others:
				text := tool.WithoutEnd(tool.FirstLine(chunk[i:], '\n'), '\n')
				c.PrintBytes(text)
				i += len(text) - 1
			default:
				c.PrintByte(b)
			}
		}
		return nil
	}
}

func caretNotation(b byte) string {
	switch {
	case b >= 0x80:
		return "M-" + caretNotation(b-0x80)
	case b < ' ' || b == 0x7f:
		return "^" + string(b^0x40)
	}
	return string(b)
}

var nlUtility = tool.Utility{Run: nl, Usage: "[FILE]...",
	Flags: "b|body-numbering= i|line-increment# s|number-separator= v|starting-line-number# w|number-width# n|number-format="}

func nl(c *tool.Call) error {
	const maxWidth = 1000
	number, width, style, separator := c.Int("v", 1), c.Int("w", 6), c.Value("b", "t"), c.Value("s", "\t")
	step := c.Int("i", 1)
	format, known := map[string]string{"rn": "", "ln": "%-*d", "rz": "%0*d"}[c.Value("n", "rn")]
	switch {
	case !known:
		return tool.Problem("invalid line numbering format %s", c.Value("n", ""))
	case style != "a" && style != "t":
		return tool.Problem("unsupported option %s", "-b"+style)
	case width < 1 || width > maxWidth:
		return tool.Problem("invalid line number field width %s", c.Value("w", ""))
	}
	return c.EachInput(func(in *tool.Input) error {
		return c.EachLine(in, '\n', func(line []byte) error {
			if len(line) == 0 && style == "t" {
				c.PrintLine(strings.Repeat(" ", width+len(separator)))
				return nil
			}
			if format == "" {
				c.PrintNumber(number, width)
			} else {
				c.Printf(format, width, number)
			}
			c.Print(separator)
			c.PrintBytes(line)
			c.PrintByte('\n')
			number += step
			return nil
		})
	})
}

var teeUtility = tool.Utility{Run: tee, Usage: "[FILE]...", Flags: "a|append"}

func tee(c *tool.Call) error {
	type output struct {
		io.Writer
		name string
	}
	flag := os.O_TRUNC
	if c.Has("a") {
		flag = os.O_APPEND
	}
	// Standard output is written directly, so that the files are still filled if it fails.
	outputs := []output{{c.Stdout, "standard output"}}
	for _, name := range c.Operands {
		file, err := c.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^c.Umask)
		c.Report(tool.About(name, err))
		if err == nil {
			defer file.Close()
			outputs = append(outputs, output{file, name})
		}
	}
	return c.WithInput("-", func(in *tool.Input) error {
		return tool.UnlessEOF(tool.EachChunk(in, func(chunk []byte) error {
			outputs = slices.DeleteFunc(outputs, func(o output) bool {
				_, err := o.Write(chunk)
				c.Report(tool.About(o.name, err))
				return err != nil
			})
			if len(outputs) == 0 {
				return io.EOF
			}
			return nil
		}))
	})
}
