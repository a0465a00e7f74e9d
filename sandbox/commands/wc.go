package commands

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
)

var wcUtility = utility{run: wc, usage: "[FILE]...", flags: "c|bytes l|lines L|max-line-length m|chars w|words"}

// counts are wc's figures, by the option that selects each.
type counts map[string]int64

func wc(c *call) error {
	columns := slices.DeleteFunc([]string{"l", "w", "m", "c", "L"}, func(name string) bool { return !c.has(name) })
	if len(columns) == 0 {
		columns = []string{"l", "w", "c"}
	}
	width := 1
	if len(columns) > 1 || len(c.operands) > 1 {
		width = wcWidth(c)
	}
	show := func(n counts, name string) {
		for i, column := range columns {
			c.printf("%s%*d", " "[:min(i, 1)], width, n[column])
		}
		if strings.Contains(name, "\n") {
			name = quoteShell(name)
		}
		if len(c.operands) > 0 {
			c.print(" " + name)
		}
		c.print("\n")
	}
	total := counts{}
	err := c.eachInput(func(in *input) error {
		n, err := count(in, columns)
		show(n, in.name)
		for _, column := range []string{"l", "w", "m", "c"} {
			total[column] += n[column]
		}
		total["L"] = max(total["L"], n["L"])
		return err
	})
	if len(c.operands) > 1 {
		show(total, "total")
	}
	return err
}

// wcWidth is the number of digits that the total size takes, as far as it can be known beforehand.
func wcWidth(c *call) int {
	least, total := 1, int64(0)
	for _, name := range c.operandsOr("-") {
		if in, err := c.open(name); err == nil {
			if info := regularFile(in.reader); info != nil {
				total += info.Size()
			} else {
				least = 7
			}
			in.close()
		}
	}
	return max(least, len(strconv.FormatInt(total, 10)))
}

func count(in *input, columns []string) (counts, error) {
	wants := func(column string) bool { return slices.Contains(columns, column) }
	byteByByte := wants("w") || wants("L")
	if offset, size, ok := in.remaining(); ok && !byteByByte && !wants("l") {
		return counts{"c": size - offset, "m": size - offset}, nil
	}
	var (
		lines, words, size, column, longest int64
		inWord                              bool
	)
	err := eachChunk(in, func(chunk []byte) error {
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
