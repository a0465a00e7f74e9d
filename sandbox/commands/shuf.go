package commands

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var shufUtility = tool.Utility{Run: shuf, Usage: "[FILE]", Flags: "e|echo i|input-range= n|head-count# o|output= z|zero-terminated"}

func shuf(c *tool.Call) error {
	lines, err := linesToShuffle(c)
	if err != nil {
		return err
	}
	rand.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	return c.ToFile(c.Value("o", "-"), func() error {
		for _, line := range lines[:min(c.Int("n", len(lines)), len(lines))] {
			c.PrintLine(line)
		}
		return nil
	})
}

func linesToShuffle(c *tool.Call) (lines []string, err error) {
	if c.Has("e") {
		return c.Operands, nil
	}
	if c.Has("i") {
		low, high, _ := strings.Cut(c.Value("i", ""), "-")
		first, firstErr := tool.ParseCount(low)
		last, lastErr := tool.ParseCount(high)
		if firstErr != nil || lastErr != nil || last < first-1 {
			return nil, tool.Problem("invalid input range %s", c.Value("i", ""))
		}
		return someNumbers(c, first, last-first+1)
	}
	if err := c.Expect(0, 1); err != nil {
		return nil, err
	}
	text, err := c.ReadAll(c.OperandsOr("-")[0], tool.MaxBuffered)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	if err := reserveLines(c, len(text), bytes.Count(text, []byte{c.LineEnd()})); err != nil {
		return nil, err
	}
	return strings.Split(string(tool.WithoutEnd(text, c.LineEnd())), string(c.LineEnd())), nil
}

// someNumbers picks as many of a range as -n wants, in the way of Floyd.
func someNumbers(c *tool.Call, first, count int) (numbers []string, err error) {
	wanted := min(c.Int("n", count), count)
	if err := reserveLines(c, 0, wanted); err != nil {
		return nil, err
	}
	picked := map[int]bool{}
	for last := count - wanted; last < count; last++ {
		n := rand.IntN(last + 1)
		if picked[n] {
			n = last
		}
		picked[n] = true
		numbers = append(numbers, strconv.Itoa(first+n))
	}
	return numbers, nil
}

func reserveLines(c *tool.Call, size, count int) error {
	if count > tool.MaxLines {
		return tool.ErrTooManyLines
	}
	c.Reserve(size + count*tool.LineOverhead)
	return c.Ctx.Err()
}
