package syntax

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
)

// HasBraces reports whether brace expansion may change the word.
func (w *Word) HasBraces() bool { return len(w.braces) > 1 }

// ExpandBraces passes each text that brace expansion makes of a word to yield. As in bash, that
// comes before all else, so each is yet to be parsed.
func (w *Word) ExpandBraces(host Host, yield func(text string)) {
	x := braceExpander{Word: w, host: host, closer: make([]int, len(w.braces)), commas: map[int][]int{}}
	var open []int
	for i, at := range w.braces {
		switch last := len(open) - 1; {
		case w.Text[at] == '{':
			open = append(open, i)
		case last < 0:
		case w.Text[at] == ',':
			x.commas[open[last]] = append(x.commas[open[last]], i)
		default:
			x.closer[open[last]] = i
			open = open[:last]
		}
	}
	x.expand(-1, len(w.braces), func() { yield(string(x.out)) })
}

// A braceExpander knows the braces and commas of a word by their indexes in Word.braces.
type braceExpander struct {
	*Word
	host   Host
	closer []int // of each that opens, or 0
	commas map[int][]int
	out    []byte
}

// between returns the text between two marks. Those out of range are the ends of the word.
func (x *braceExpander) between(from, to int) string {
	text := x.Text
	if to < len(x.braces) {
		text = text[:x.braces[to]]
	}
	if from >= 0 {
		text = text[x.braces[from]+1:]
	}
	return text
}

// with calls then while text is at the end of the output.
func (x *braceExpander) with(text string, then func()) {
	size := len(x.out)
	x.out = append(x.out, text...)
	then()
	x.out = x.out[:size]
}

// expand calls then with each expansion of the text between two marks at the end of the output.
func (x *braceExpander) expand(from, to int, then func()) {
	x.host.Descend()
	defer x.host.Ascend()
	for open := from + 1; open < to; open++ {
		closer := x.closer[open]
		if closer == 0 {
			continue
		}
		rest := func() { x.expand(closer, to, then) }
		if commas := x.commas[open]; commas != nil {
			x.with(x.between(from, open), func() {
				start := open
				for _, comma := range commas {
					x.expand(start, comma, rest)
					start = comma
				}
				x.expand(start, closer, rest)
			})
			return
		}
		if items := sequence(x.between(open, closer)); items != nil {
			for item := range items {
				x.with(x.between(from, open)+item, rest)
			}
			return
		}
	}
	x.with(x.between(from, to), then)
}

// sequence returns the items of from..to or from..to..step, or nil if text is neither.
func sequence(text string) iter.Seq[string] {
	const longest = 100
	ends := strings.Split(text[:min(len(text), longest)], "..")
	if len(text) > longest || len(ends) < 2 || len(ends) > 3 {
		return nil
	}
	step := int64(1)
	if len(ends) == 3 {
		n, err := strconv.ParseInt(ends[2], 10, 64)
		if err != nil || n == math.MinInt64 {
			return nil
		}
		step = max(n, -n, 1)
	}
	from, to, format := sequenceEnds(ends[0], ends[1])
	if format == nil {
		return nil
	}
	steps := uint64(max(from, to)-min(from, to)) / uint64(step)
	if from > to {
		step = -step
	}
	return func(yield func(string) bool) {
		for n := uint64(0); n <= steps && yield(format(from+int64(n)*step)); n++ {
		}
	}
}

func sequenceEnds(first, last string) (from, to int64, format func(int64) string) {
	isLetter := func(end string) bool { return len(end) == 1 && IsName(end) && end != "_" }
	isPadded := func(end string) bool {
		end = strings.TrimPrefix(end, "-")
		return len(end) > 1 && end[0] == '0'
	}
	from, fromErr := strconv.ParseInt(first, 10, 64)
	to, toErr := strconv.ParseInt(last, 10, 64)
	switch {
	case isLetter(first) && isLetter(last):
		return int64(first[0]), int64(last[0]), func(n int64) string { return string(rune(n)) }
	case fromErr != nil || toErr != nil:
		return 0, 0, nil
	case isPadded(first) || isPadded(last):
		return from, to, func(n int64) string { return fmt.Sprintf("%0*d", max(len(first), len(last)), n) }
	}
	return from, to, func(n int64) string { return strconv.FormatInt(n, 10) }
}
