package diff

import (
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
)

const (
	tabWidth     = 8
	gutterWidth  = 3
	defaultWidth = 130
	maxWidth     = 100_000
)

// columns prints the rows of diff -y.
type columns struct {
	*differ
	half, right int // the width of each side, and where the right one starts
}

func (p *printer) sideBySide(edits []unified.Edit) {
	width := p.Int("W", defaultWidth)
	c := &columns{differ: p.differ, right: (width + tabWidth + gutterWidth) / (2 * tabWidth) * tabWidth}
	c.half = max(0, min(c.right-gutterWidth, width-c.right))
	if c.half == 0 {
		c.right = width
	}
	left, right := 0, 0
	for _, e := range edits {
		c.common(p.before[left:e.Start], p.after[right:e.ReplStart])
		c.rows(p.before[e.Start:e.End], p.after[e.ReplStart:e.ReplEnd], "|<>")
		left, right = e.End, e.ReplEnd
	}
	c.common(p.before[left:], p.after[right:])
}

func (c *columns) common(left, right []string) {
	switch {
	case c.Has("suppress-common-lines"):
	case c.Has("left-column"):
		c.rows(left, nil, " ()")
	default:
		c.rows(left, right, " ()")
	}
}

// rows pairs lines. The marks are for a pair, a line on the left alone, and one on the right.
func (c *columns) rows(left, right []string, marks string) {
	pairs := min(len(left), len(right))
	for i := range pairs {
		c.row(left[i], marks[0], right[i])
	}
	for _, line := range right[pairs:] {
		c.row("", marks[2], line)
	}
	for _, line := range left[pairs:] {
		c.row(line, marks[1], "")
	}
}

func (c *columns) row(left string, mark byte, right string) {
	color := ""
	if c.colored {
		color = map[byte]string{'<': removed, '>': added}[mark]
	}
	if color != "" {
		c.Print("\x1b[" + color + "m")
		defer c.Print("\x1b[0m")
	}
	left, leftEnds := strings.CutSuffix(left, "\n")
	right, rightEnds := strings.CutSuffix(right, "\n")
	if mark == '|' && leftEnds && !rightEnds {
		mark = '/'
	} else if mark == '|' && rightEnds && !leftEnds {
		mark = '\\'
	}
	column := c.side(left, 0)
	if mark != ' ' {
		gutter := (c.half + c.right - 1) / 2
		c.pad(column, gutter)
		c.PrintByte(mark)
		column = gutter + 1
	}
	if right != "" {
		c.pad(column, c.right)
		c.side(right, c.right)
	}
	if leftEnds || rightEnds {
		c.PrintByte('\n')
	}
}

func (c *columns) pad(from, to int) {
	for stop := from + tabWidth - from%tabWidth; stop <= to; stop += tabWidth {
		c.PrintByte('\t')
		from = stop
	}
	c.Print(strings.Repeat(" ", max(to-from, 0)))
}

// side prints as much of a line as fits, and returns the columns that took.
func (c *columns) side(line string, indent int) (printed int) {
	column := 0
	for char := range c.Chars(line) {
		switch char {
		case "\t":
			stop := column + tabWidth - column%tabWidth
			if column == printed && stop < c.half {
				c.Print(char)
				printed = stop
			}
			column = stop
		case "\r":
			c.Print(char)
			c.pad(0, indent)
			column, printed = 0, 0
		default:
			width := c.Width(char)
			column += width
			if column <= c.half && (width > 0 || column < c.half || char[0] >= utf8.RuneSelf) {
				c.Print(char)
				printed = column
			}
		}
	}
	return printed
}
