package commands

import (
	"bytes"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var columnUtility = tool.Utility{Run: column, Usage: "[FILE]...",
	Flags: "c|output-width# N|table-columns= o|output-separator= s|separator= t|table x|fillrows"}

func column(c *tool.Call) error {
	var rows [][]string
	if c.Has("N") {
		rows = append(rows, strings.Split(c.Value("N", ""), ","))
	}
	held := 0
	err := c.EachInput(func(in *tool.Input) error {
		return c.EachLine(in, '\n', func(line []byte) error {
			if len(bytes.TrimSpace(line)) == 0 {
				return nil
			}
			row := cells(c, string(line))
			rows = append(rows, row)
			held += len(line) + tool.LineOverhead*len(row)
			c.Reserve(held)
			if held > tool.MaxBuffered {
				return tool.TooLarge("the input", tool.MaxBuffered)
			}
			return nil
		})
	})
	switch {
	case held == 0 || held > tool.MaxBuffered:
	case c.Has("t"):
		printTable(c, rows)
	default:
		fillColumns(c, slices.Concat(rows...))
	}
	return err
}

func cells(c *tool.Call, line string) []string {
	switch {
	case !c.Has("t"):
		return []string{line}
	case !c.Has("s"):
		return strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	}
	for separator := range strings.SplitSeq(c.Value("s", ""), "") {
		line = strings.ReplaceAll(line, separator, "\n")
	}
	return strings.Split(line, "\n")
}

func printTable(c *tool.Call, rows [][]string) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], c.Width(cell))
		}
	}
	last, gap := len(widths)-1, c.Value("o", "  ")
	for r := 0; r < len(rows) && !c.Stopped(); r++ {
		for i, width := range widths[:last] {
			cell := fieldAt(rows[r], i)
			c.Print(cell + strings.Repeat(" ", width-c.Width(cell)) + gap)
		}
		c.Print(fieldAt(rows[r], last) + "\n")
	}
}

// fillColumns puts as many entries side by side as fit, aligned by tabs.
func fillColumns(c *tool.Call, entries []string) {
	const tab = 8
	width, err := tool.ParseCount(c.Value("c", c.Getenv("COLUMNS")))
	if err != nil {
		width = 80
	}
	widest := 0
	for _, entry := range entries {
		widest = max(widest, c.Width(entry))
	}
	stops := widest/tab + 1
	columns := max(width/(stops*tab), 1)
	rows := (len(entries) + columns - 1) / columns
	across, down := rows, 1 // steps through the entries
	if c.Has("x") {
		across, down = 1, columns
	}
	for row := 0; row < rows && !c.Stopped(); row++ {
		gap := ""
		for i, n := row*down, 0; i < len(entries) && n < columns; i, n = i+across, n+1 {
			c.Print(gap + entries[i])
			gap = strings.Repeat("\t", stops-c.Width(entries[i])/tab)
		}
		c.PrintByte('\n')
	}
}
