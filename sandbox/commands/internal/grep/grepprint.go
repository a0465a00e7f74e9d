package grep

import (
	"strconv"
	"unicode/utf8"
)

// gnuPrinter is how grep prints lines.
type gnuPrinter struct {
	only, offsets, colored           bool
	named, separated, nullAfterNames bool
	// Two ways in which GNU finds what -o prints under -w.
	restarts  bool // each match is sought as if the line began where the last one ended
	endsTwice bool // under -x, a match has the end of its line

	name     string
	printed  bool
	withheld bool // a line of this file was, as it is binary
}

// The colors of --color=always.
const (
	matchColor  = "01;31"
	nameColor   = "35"
	numberColor = "32"
	markColor   = "36"
)

func (g *grepper) printColored(color, text string) {
	if g.colored {
		g.Print("\x1b[" + color + "m\x1b[K" + text + "\x1b[m\x1b[K")
	} else {
		g.Print(text)
	}
}

// printLine prints a line, behind ':' if it was selected and '-' if it is context.
func (g *grepper) printLine(l line) error {
	if g.separated && g.printed && l.afterGap {
		g.printColored(markColor, g.Value("group-separator", "--"))
		g.PrintByte('\n')
	}
	g.printed = true
	mark := "-"
	if l.selected {
		mark = ":"
	}
	text, matches := g.subject(l.text), l.selected != g.invert
	if g.only {
		if !matches {
			return nil
		}
		return g.printMatches(l.position, text, mark)
	}
	if !g.isText(text) {
		g.owed = 0
		return nil
	}
	g.printHead(l.position, mark)
	var printed int
	if g.colored && matches {
		err := g.eachMatch(text, func(start, end int) {
			g.PrintBytes(text[printed:start])
			g.printColored(matchColor, string(text[start:end]))
			printed = end
		})
		if err != nil {
			return err
		}
	}
	g.PrintBytes(text[printed:])
	g.PrintByte(g.end)
	return nil
}

func (g *grepper) printMatches(at position, text []byte, mark string) error {
	if g.endsTwice {
		g.printHead(at, mark)
		g.printColored(matchColor, string(text)+string(g.end))
		g.PrintByte(g.end)
		return nil
	}
	return g.eachMatch(text, func(start, end int) {
		if !g.isText(text[start:end]) {
			return
		}
		g.printHead(position{at.lines, at.offset + int64(start)}, mark)
		if g.colored {
			g.printColored(matchColor, string(text[start:end]))
		} else {
			g.PrintBytes(text[start:end])
		}
		g.PrintByte(g.end)
	})
}

// eachMatch passes on the matches in a line that are not empty.
func (g *grepper) eachMatch(text []byte, use func(start, end int)) error {
	for from, again := 0, true; again; {
		again = false
		for match, err := range g.re.All(g.Ctx, text[from:], false) {
			if err != nil {
				return err
			}
			if match[0] == match[1] {
				continue
			}
			use(from+match[0], from+match[1])
			if g.restarts {
				from, again = from+match[1], true
				break
			}
		}
	}
	return nil
}

// isText reports whether text may be printed. In UTF-8, what is not valid counts as binary.
func (g *grepper) isText(text []byte) bool {
	valid := g.Bytes || g.binary == "text" || utf8.Valid(text)
	g.withheld = g.withheld || !valid
	return valid
}

func (g *grepper) printHead(at position, mark string) {
	if g.named {
		g.printName(mark)
	}
	if g.numbered {
		g.printNumber(int64(at.lines+1), mark)
	}
	if g.offsets {
		g.printNumber(at.offset, mark)
	}
}

func (g *grepper) printNumber(n int64, mark string) {
	if g.colored {
		g.printColored(numberColor, strconv.FormatInt(n, 10))
	} else {
		g.PrintBytes(strconv.AppendInt(g.Out.AvailableBuffer(), n, 10))
	}
	g.printColored(markColor, mark)
}

func (g *grepper) printName(mark string) {
	g.printColored(nameColor, g.name)
	switch {
	case g.nullAfterNames:
		g.PrintByte(0)
	case mark == "\n":
		g.Print(mark)
	default:
		g.printColored(markColor, mark)
	}
}
