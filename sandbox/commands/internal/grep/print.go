package grep

import (
	"strconv"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
)

// gnuPrinter is how grep prints lines.
type gnuPrinter struct {
	only, offsets, colored           bool
	named, separated, nullAfterNames bool
	// Two ways in which GNU finds what -o prints under -w.
	restarts  bool // each match is sought as if the line began where the last one ended
	endsTwice bool // under -x, a match has the end of its line

	name    string
	printed bool
	invalid bool // a line of this file was withheld, as it is not UTF-8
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
func (g *grepper) printLine(l search.Line) error {
	if g.separated && g.printed && l.AfterGap {
		g.printColored(markColor, g.Value("group-separator", "--"))
		g.PrintByte('\n')
	}
	g.printed = true
	mark := "-"
	if l.Selected {
		mark = ":"
	}
	text, matches := g.Subject(l.Text), l.Selected != g.Invert
	if g.only {
		if !matches {
			return nil
		}
		return g.printMatches(l.Position, text, mark)
	}
	if !g.isText(text) {
		g.DropContext()
		return nil
	}
	g.printHead(l.Position, mark)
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
	g.PrintByte(g.End)
	return nil
}

func (g *grepper) printMatches(at search.Position, text []byte, mark string) error {
	if g.endsTwice {
		g.printHead(at, mark)
		g.printColored(matchColor, string(text)+string(g.End))
		g.PrintByte(g.End)
		return nil
	}
	return g.eachMatch(text, func(start, end int) {
		if !g.isText(text[start:end]) {
			return
		}
		g.printHead(search.Position{Lines: at.Lines, Offset: at.Offset + int64(start)}, mark)
		if g.colored {
			g.printColored(matchColor, string(text[start:end]))
		} else {
			g.PrintBytes(text[start:end])
		}
		g.PrintByte(g.End)
	})
}

// eachMatch passes on the matches in a line that are not empty.
func (g *grepper) eachMatch(text []byte, use func(start, end int)) error {
	for from, again := 0, true; again; {
		again = false
		for match, err := range g.Re.All(g.Ctx, text[from:], false) {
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
	valid := g.Bytes || g.OnBinary == search.AsText || utf8.Valid(text)
	g.invalid = g.invalid || !valid
	return valid
}

func (g *grepper) printHead(at search.Position, mark string) {
	if g.named {
		g.printName(mark)
	}
	if g.Numbered {
		g.printNumber(int64(at.Lines+1), mark)
	}
	if g.offsets {
		g.printNumber(at.Offset, mark)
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
