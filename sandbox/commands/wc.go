package commands

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var wcUtility = tool.Utility{Run: wc, Usage: "[FILE]...", Flags: "c|bytes l|lines L|max-line-length m|chars w|words"}

// counts are wc's figures, by the option that selects each.
type counts map[string]int64

func wc(c *tool.Call) error {
	columns := slices.DeleteFunc([]string{"l", "w", "m", "c", "L"}, func(name string) bool { return !c.Has(name) })
	if len(columns) == 0 {
		columns = []string{"l", "w", "c"}
	}
	width := 1
	if len(columns) > 1 || len(c.Operands) > 1 {
		width = wcWidth(c)
	}
	show := func(n counts, name string) {
		for i, column := range columns {
			c.Printf("%s%*d", " "[:min(i, 1)], width, n[column])
		}
		if strings.Contains(name, "\n") {
			name = tool.QuoteShell(name)
		}
		if len(c.Operands) > 0 {
			c.Print(" " + name)
		}
		c.Print("\n")
	}
	total := counts{}
	err := c.EachInput(func(in *tool.Input) error {
		n, err := count(in, columns)
		show(n, in.Name)
		for _, column := range []string{"l", "w", "m", "c"} {
			total[column] += n[column]
		}
		total["L"] = max(total["L"], n["L"])
		return err
	})
	if len(c.Operands) > 1 {
		show(total, "total")
	}
	return err
}

// wcWidth is the number of digits that the total size takes, as far as it can be known beforehand.
func wcWidth(c *tool.Call) int {
	least, total := 1, int64(0)
	for _, name := range c.OperandsOr("-") {
		if in, err := c.Open(name); err == nil {
			if info := tool.RegularFile(in.Reader); info != nil {
				total += info.Size()
			} else {
				least = 7
			}
			in.Close()
		}
	}
	return max(least, len(strconv.FormatInt(total, 10)))
}

func count(in *tool.Input, columns []string) (counts, error) {
	wants := func(column string) bool { return slices.Contains(columns, column) }
	byteByByte := wants("w") || wants("L")
	if offset, size, ok := in.Remaining(); ok && !byteByByte && !wants("l") {
		return counts{"c": size - offset, "m": size - offset}, nil
	}
	var (
		lines, words, size, column, longest int64
		inWord                              bool
	)
	err := tool.EachChunk(in, func(chunk []byte) error {
		size += int64(len(chunk))
		lines += int64(bytes.Count(chunk, []byte{'\n'}))
		for i := 0; byteByByte && i < len(chunk); i++ {
			switch b := chunk[i]; {
			case b > ' ' && b <= '~':
				column++
				if !inWord {
					words, inWord = words+1, true
				}
			case b == ' ':
				column, inWord = column+1, false
			case b == '\t':
				column, inWord = column+8-column%8, false
			case b == '\v':
				inWord = false
			case b == '\n' || b == '\r' || b == '\f':
				longest, column, inWord = max(longest, column), 0, false
			}
		}
		return nil
	})
	return counts{"l": lines, "w": words, "c": size, "m": size, "L": max(longest, column)}, err
}
