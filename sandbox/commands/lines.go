package commands

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var tacUtility = tool.Utility{Run: tac, Usage: "[FILE]...", Flags: "b|before s|separator="}

func tac(c *tool.Call) error {
	separator, before := []byte(cmp.Or(c.Value("s", "\n"), "\x00")), c.Has("b")
	return c.Each(c.OperandsOr("-"), func(name string) error {
		text, err := c.ReadAll(name, tool.MaxBuffered)
		if err != nil {
			return err
		}
		end := len(text)
		for at := bytes.LastIndex(text, separator); at >= 0; at = bytes.LastIndex(text[:at], separator) {
			start := at + len(separator)
			if before {
				start = at
			}
			c.PrintBytes(text[start:end])
			end = start
		}
		c.PrintBytes(text[:end])
		return nil
	})
}

// eachWholeLine passes each line of each input to use, with its newline if it has one.
func eachWholeLine(c *tool.Call, use func(line []byte)) error {
	return c.EachInput(func(in *tool.Input) error {
		lines := c.NewLineReader(in, '\n')
		defer lines.Release()
		for {
			line, err := lines.Next()
			if err != nil {
				return tool.UnlessEOF(err)
			}
			use(line)
		}
	})
}

var revUtility = tool.Utility{Run: rev, Usage: "[FILE]..."}

func rev(c *tool.Call) error {
	return eachWholeLine(c, func(line []byte) {
		text := tool.WithoutEnd(line, '\n')
		for end := len(text); end > 0; {
			size := 1
			if !c.Bytes {
				_, size = utf8.DecodeLastRune(text[:end])
			}
			c.PrintBytes(text[end-size : end])
			end -= size
		}
		c.PrintBytes(line[len(text):])
	})
}

var foldUtility = tool.Utility{Run: fold, Usage: "[FILE]...", Flags: "b|bytes s|spaces w|width#", Number: "w"}

func fold(c *tool.Call) error {
	width, inBytes, atSpaces := c.Int("w", 80), c.Has("b"), c.Has("s")
	if width == 0 {
		return errors.New("the width must be at least 1")
	}
	// fits returns how much of a line goes on one row.
	fits := func(line []byte) int {
		column := 0
		for i, b := range line {
			switch {
			case inBytes || b != '\b' && b != '\r' && b != '\t':
				column++
			case b == '\b':
				column = max(column-1, 0)
			case b == '\r':
				column = 0
			default:
				column += 8 - column%8
			}
			if column <= width || i == 0 || b == '\n' {
				continue
			}
			if blank := bytes.LastIndexAny(line[:i], " \t"); atSpaces && blank >= 0 {
				return blank + 1
			}
			return i
		}
		return len(line)
	}
	return eachWholeLine(c, func(line []byte) {
		for n := fits(line); n < len(line); n = fits(line) {
			c.PrintBytes(line[:n])
			c.PrintByte('\n')
			line = line[n:]
		}
		c.PrintBytes(line)
	})
}

var expandUtility = tool.Utility{Run: expand, Usage: "[FILE]...", Flags: "i|initial t|tabs#", Number: "t"}

func expand(c *tool.Call) error {
	const maxStop = 1 << 16
	stop, initialOnly := c.Int("t", 8), c.Has("i")
	if stop == 0 || stop > maxStop {
		return tool.Problem("invalid tab size %s", c.Value("t", ""))
	}
	column, pastIndent := 0, false
	return c.EachInput(func(in *tool.Input) error {
		return tool.EachChunk(in, func(chunk []byte) error {
			for _, b := range chunk {
				if b == '\t' && (!initialOnly || !pastIndent) {
					c.Print(strings.Repeat(" ", stop-column%stop))
					column = 0
					continue
				}
				c.PrintByte(b)
				column++
				pastIndent = pastIndent || b != ' '
				if b == '\n' {
					column, pastIndent = 0, false
				}
			}
			return nil
		})
	})
}

var stringsUtility = tool.Utility{Run: printStrings, Usage: "[FILE]...", Flags: "a|all f|print-file-name n|bytes# t|radix=", Number: "n"}

func printStrings(c *tool.Call) error {
	least, radix := c.Int("n", 4), c.Value("t", "")
	if least == 0 || least > tool.MaxLine {
		return tool.Problem("invalid minimum string length %s", c.Value("n", ""))
	}
	if !slices.Contains([]string{"", "d", "o", "x"}, radix) {
		return tool.Problem("invalid radix %s", radix)
	}
	return c.EachInput(func(in *tool.Input) error {
		var run []byte // no more of it than makes a string
		offset := 0
		take := func(b byte) {
			offset++
			switch {
			case b != '\t' && !printable.Has(b):
				if len(run) == least {
					c.PrintByte('\n')
				}
				run = run[:0]
			case len(run) == least:
				c.PrintByte(b)
			case len(run) < least-1:
				run = append(run, b)
			default:
				run = append(run, b)
				if c.Has("f") {
					c.Print(in.Name + ": ")
				}
				if radix != "" {
					c.Printf("%7"+radix+" ", offset-least)
				}
				c.PrintBytes(run)
			}
		}
		defer take(0)
		return tool.EachChunk(in, func(chunk []byte) error {
			for _, b := range chunk {
				take(b)
			}
			return nil
		})
	})
}
