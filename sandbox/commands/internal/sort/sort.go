// Package sort is GNU sort.
package sort

import (
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// Utility is the command sort.
var Utility = tool.Utility{Run: runSort, Usage: "[FILE]...", Trouble: 2,
	Flags: "b|ignore-leading-blanks c|check C d|dictionary-order f|ignore-case g|general-numeric-sort " +
		"h|human-numeric-sort k|key= M|month-sort n|numeric-sort o|output= r|reverse s|stable " +
		"t|field-separator= u|unique V|version-sort z|zero-terminated " +
		"S|buffer-size= T|temporary-directory= parallel#"} // these change no result

func runSort(c *tool.Call) error {
	keys, err := sortKeys(c)
	if err != nil {
		return err
	}
	s := &sorter{Call: c, keys: keys}
	lines, err := s.read()
	if err != nil {
		return err
	}
	unique := c.Has("u")
	if c.Has("c", "C") {
		for i := 1; i < len(lines) && c.Status == 0; i++ {
			if order := s.compare(s.keys, lines[i-1], lines[i]); order > 0 || order == 0 && unique {
				c.Status = 1
				if c.Has("c") {
					c.Note("%s:%d: disorder: %s", c.OperandsOr("-")[0], i+1, s.textOf(lines[i]))
				}
			}
		}
		return c.Expect(0, 1)
	}
	s.spare = make([]sortLine, len(lines))
	s.sort(lines, s.keys, 0, maxRounds)
	if unique {
		lines = slices.CompactFunc(lines, func(a, b sortLine) bool { return s.compare(s.keys, a, b) == 0 })
	}
	return c.ToFile(c.Value("o", "-"), func() error {
		for _, line := range lines {
			c.Print(s.text[line.start : line.end+1])
		}
		return nil
	})
}

// read fills the text, in which every line has its end, and returns the lines.
func (s *sorter) read() ([]sortLine, error) {
	var text strings.Builder
	end := s.LineEnd()
	for _, name := range s.OperandsOr("-") {
		if err := s.ReadInto(&text, name, tool.MaxBuffered); err != nil {
			return nil, err
		}
		if text.Len() > 0 && text.String()[text.Len()-1] != end {
			text.WriteByte(end)
		}
	}
	s.text = text.String()
	count := strings.Count(s.text, string(end))
	if count > tool.MaxLines {
		return nil, tool.ErrTooManyLines
	}
	s.Reserve(len(s.text) + count*tool.LineOverhead)
	if s.Stopped() {
		return nil, s.Ctx.Err()
	}
	lines, start := make([]sortLine, count), 0
	for i := range lines {
		stop := start + strings.IndexByte(s.text[start:], end)
		lines[i], start = sortLine{start: uint32(start), end: uint32(stop)}, stop+1
	}
	return lines, nil
}
