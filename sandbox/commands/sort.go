package commands

import (
	"cmp"
	"slices"
	"strings"
)

var sortUtility = utility{run: runSort, usage: "[FILE]...", trouble: 2,
	flags: "b|ignore-leading-blanks c|check C d|dictionary-order f|ignore-case g|general-numeric-sort " +
		"h|human-numeric-sort k|key= M|month-sort n|numeric-sort o|output= r|reverse s|stable " +
		"t|field-separator= u|unique V|version-sort z|zero-terminated"}

// sortLine is a line with its first key, which decides most comparisons.
type sortLine struct {
	rank      uint64 // of the key
	number    int    // its place in the input
	text, key string
}

func runSort(c *call) error {
	keys, err := sortKeys(c)
	if err != nil {
		return err
	}
	lines, err := readSortLines(c, &keys[0])
	if err != nil {
		return err
	}
	unique, reverse, lastResort, comparisons := c.has("u"), c.has("r"), !c.has("u", "s"), 0
	stopped := false
	compare := func(a, b sortLine) int {
		if comparisons++; stopped || comparisons%4096 == 0 && c.stopped() {
			stopped = true
			return 0 // which ends the sort soon
		}
		if a.rank != b.rank {
			return cmp.Compare(a.rank, b.rank)
		}
		order := keys[0].compare(a.key, b.key)
		for i := 1; i < len(keys) && order == 0; i++ {
			order = keys[i].compare(keys[i].of(a.text), keys[i].of(b.text))
		}
		if order != 0 || !lastResort {
			return order
		}
		return reverseIf(reverse, strings.Compare(a.text, b.text))
	}
	if c.has("c", "C") {
		for i := 1; i < len(lines) && c.status == 0; i++ {
			if order := compare(lines[i-1], lines[i]); order > 0 || order == 0 && unique {
				if c.status = 1; c.has("c") {
					c.note("%s:%d: disorder: %s", c.operandsOr("-")[0], i+1, lines[i].text)
				}
			}
		}
		return c.expect(0, 1)
	}
	sortByRank(lines, 64-8, func(a, b sortLine) int { return cmp.Or(compare(a, b), a.number-b.number) })
	if unique {
		lines = slices.CompactFunc(lines, func(a, b sortLine) bool { return compare(a, b) == 0 })
	}
	return c.toFile(c.value("o", "-"), func() error {
		end := c.lineEnd()
		for _, line := range lines {
			c.print(line.text)
			c.writeByte(end)
		}
		return nil
	})
}

// sortByRank deals lines in place by the byte of their ranks at shift, and then by each lower one.
// What that leaves undecided, and any small pile, goes to compare.
func sortByRank(lines []sortLine, shift int, compare func(a, b sortLine) int) {
	if len(lines) < 64 || shift < 0 {
		slices.SortFunc(lines, compare)
		return
	}
	var next, ends [256]int
	for i := range lines {
		ends[byte(lines[i].rank>>shift)]++
	}
	for pile := 1; pile < len(ends); pile++ {
		next[pile], ends[pile] = ends[pile-1], ends[pile-1]+ends[pile]
	}
	start := 0
	for pile, end := range ends {
		for next[pile] < end {
			line := &lines[next[pile]]
			to := int(byte(line.rank >> shift))
			if to != pile {
				*line, lines[next[to]] = lines[next[to]], *line
			}
			next[to]++
		}
		if end-start > 1 {
			sortByRank(lines[start:end], shift-8, compare)
		}
		start = end
	}
}

func readSortLines(c *call, first *sortKey) (lines []sortLine, err error) {
	end, size := string(c.lineEnd()), 0
	for _, name := range c.operandsOr("-") {
		data, err := c.readAll(name, maxBuffered)
		if err != nil {
			return nil, err
		}
		if size += len(data); size > maxBuffered {
			return nil, tooLarge("the input", maxBuffered)
		}
		if len(data) == 0 {
			continue
		}
		text := string(withoutEnd(data, end[0]))
		count := strings.Count(text, end) + 1
		if len(lines)+count > maxLines {
			return nil, errTooManyLines
		}
		if c.Reserve(size + (len(lines)+count)*lineOverhead); c.stopped() {
			return nil, c.ctx.Err()
		}
		lines = slices.Grow(lines, count)
		for line := range strings.SplitSeq(text, end) {
			key := first.of(line)
			lines = append(lines, sortLine{first.rankOf(key), len(lines), line, key})
		}
	}
	return lines, nil
}

func reverseIf(reverse bool, order int) int {
	if reverse {
		return -order
	}
	return order
}
