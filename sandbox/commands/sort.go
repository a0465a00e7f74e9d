package commands

import (
	"slices"
	"strings"
)

var sortUtility = utility{run: runSort, usage: "[FILE]...", trouble: 2,
	flags: "b|ignore-leading-blanks c|check C d|dictionary-order f|ignore-case g|general-numeric-sort " +
		"h|human-numeric-sort k|key= M|month-sort n|numeric-sort o|output= r|reverse s|stable " +
		"t|field-separator= u|unique V|version-sort z|zero-terminated"}

func runSort(c *call) error {
	keys, err := sortKeys(c)
	if err != nil {
		return err
	}
	s := &sorter{call: c, keys: keys}
	lines, err := s.read()
	if err != nil {
		return err
	}
	unique := c.has("u")
	if c.has("c", "C") {
		for i := 1; i < len(lines) && c.status == 0; i++ {
			if order := s.compare(s.keys, lines[i-1], lines[i]); order > 0 || order == 0 && unique {
				c.status = 1
				if c.has("c") {
					c.note("%s:%d: disorder: %s", c.operandsOr("-")[0], i+1, s.textOf(lines[i]))
				}
			}
		}
		return c.expect(0, 1)
	}
	s.spare = make([]sortLine, len(lines))
	s.sort(lines, s.keys, 0, maxRounds)
	if unique {
		lines = slices.CompactFunc(lines, func(a, b sortLine) bool { return s.compare(s.keys, a, b) == 0 })
	}
	return c.toFile(c.value("o", "-"), func() error {
		for _, line := range lines {
			c.print(s.text[line.start : line.end+1])
		}
		return nil
	})
}

// read fills the text, in which every line has its end, and returns the lines.
func (s *sorter) read() ([]sortLine, error) {
	var text strings.Builder
	end := s.lineEnd()
	for _, name := range s.operandsOr("-") {
		if err := s.readInto(&text, name, maxBuffered); err != nil {
			return nil, err
		}
		if text.Len() > 0 && text.String()[text.Len()-1] != end {
			text.WriteByte(end)
		}
	}
	s.text = text.String()
	count := strings.Count(s.text, string(end))
	if count > maxLines {
		return nil, errTooManyLines
	}
	s.Reserve(len(s.text) + count*lineOverhead)
	if s.stopped() {
		return nil, s.ctx.Err()
	}
	lines, start := make([]sortLine, count), 0
	for i := range lines {
		stop := start + strings.IndexByte(s.text[start:], end)
		lines[i], start = sortLine{start: uint32(start), end: uint32(stop)}, stop+1
	}
	return lines, nil
}

func reverseIf(reverse bool, order int) int {
	if reverse {
		return -order
	}
	return order
}
