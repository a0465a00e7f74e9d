package commands

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var cutUtility = tool.Utility{Run: cut, Usage: "[FILE]...",
	Flags: "b|c|bytes|characters= d|delimiter= f|fields= s|only-delimited z|zero-terminated complement output-delimiter="}

// span is the bytes or fields [from, to), counted from 0.
type span struct{ from, to int }

func cut(c *tool.Call) error {
	byFields, delimiter, end := c.Has("f"), cmp.Or(c.Value("d", "\t"), "\x00"), c.LineEnd()
	switch {
	case len(c.Values("b"))+len(c.Values("f")) != 1:
		return errors.New("you must specify one list of bytes, characters, or fields")
	case !byFields && c.Has("d", "s"):
		return errors.New("-d and -s make sense only when operating on fields")
	case len(delimiter) != 1:
		return errors.New("the delimiter must be a single character")
	case !byFields:
		delimiter = ""
	}
	spans, err := parseSpans(c.Last("b", "f").Value, c.Has("complement"))
	if err != nil {
		return err
	}
	between, onlyDelimited, gap := c.Value("output-delimiter", delimiter), c.Has("s"), ""
	put := func(part []byte) {
		c.Print(gap)
		c.PrintBytes(part)
		gap = between
	}
	cutLine := func(line []byte) error {
		gap = ""
		switch {
		case !byFields:
			for i := 0; i < len(spans) && spans[i].from < len(line); i++ {
				put(line[spans[i].from:min(spans[i].to, len(line))])
			}
		case bytes.IndexByte(line, delimiter[0]) >= 0:
			cutFields(line, delimiter[0], spans, put)
		case onlyDelimited:
			return nil
		default:
			put(line)
		}
		c.PrintByte(end)
		return nil
	}
	return c.EachInput(func(in *tool.Input) error { return c.EachLine(in, end, cutLine) })
}

func cutFields(line []byte, delimiter byte, spans []span, put func([]byte)) {
	for n, more := 0, true; more && len(spans) > 0; n++ {
		var field []byte
		field, line, more = bytes.Cut(line, []byte{delimiter})
		if n >= spans[0].from {
			put(field)
		}
		if n+1 == spans[0].to {
			spans = spans[1:]
		}
	}
}

// parseSpans reads a list such as "1,3-5,7-", and returns it in order and without overlaps.
func parseSpans(list string, complement bool) (spans []span, err error) {
	for item := range strings.SplitSeq(strings.ReplaceAll(list, " ", ","), ",") {
		first, last, isRange := strings.Cut(item, "-")
		if !isRange {
			last = first
		}
		from, err := tool.ParseCount(cmp.Or(first, "1"))
		to := math.MaxInt
		if last != "" && err == nil {
			to, err = tool.ParseCount(last)
		}
		if err != nil || first+last == "" || from == 0 || to < from {
			return nil, tool.Problem("invalid range %s: positions rise from 1", item)
		}
		spans = append(spans, span{from - 1, to})
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from - b.from })
	var merged, gaps []span
	done := 0
	for _, s := range spans {
		if s.from > done {
			gaps = append(gaps, span{done, s.from})
		}
		if s.from >= done {
			merged = append(merged, s)
		}
		done = max(done, s.to)
		merged[len(merged)-1].to = done
	}
	if complement {
		return append(gaps, span{done, math.MaxInt}), nil
	}
	return merged, nil
}
