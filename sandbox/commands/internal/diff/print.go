package diff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// The colors of --color=always.
const (
	plain   = ""
	bold    = "1"
	removed = "31"
	added   = "32"
	numbers = "36"
)

func (d *differ) printColored(color, text string) {
	if d.colored && color != plain {
		d.Print("\x1b[" + color + "m" + text + "\x1b[0m")
	} else {
		d.Print(text)
	}
}

func (d *differ) printLine(color, text string) {
	d.printColored(color, text)
	d.PrintByte('\n')
}

func (d *differ) stamp(n *tool.Node) string {
	format := tool.FullTime
	if d.style == "c" && d.Bytes {
		format = "%a %b %e %T %Y"
	}
	return quoteC(n.Name) + "\t" + tool.FormatTime(time.Unix(0, n.Mtime), format)
}

func (d *differ) printLabels(before, after string) {
	if d.style == "c" {
		d.printLine(bold, "*** "+before)
		d.printLine(bold, "--- "+after)
	} else {
		d.printLine(bold, "--- "+before)
		d.printLine(bold, "+++ "+after)
	}
}

// A printer prints the changes to one file.
type printer struct {
	*differ
	before, after []string
	function      string // the last line that starts one, among the first searched
	searched      int
}

func (p *printer) print(hunks [][]unified.Edit) {
	if p.style == "y" {
		p.sideBySide(slices.Concat(hunks...))
		return
	}
	for _, hunk := range hunks {
		switch p.style {
		case "u":
			p.unifiedHunk(hunk)
		case "c":
			p.contextHunk(hunk)
		default:
			p.normalHunk(hunk[0])
		}
	}
}

func (p *printer) lines(color, prefix string, lines []string) {
	if !p.colored {
		unified.WriteLines(p.Out, prefix, lines)
		return
	}
	var text strings.Builder
	unified.WriteLines(&text, prefix, lines)
	for line := range strings.Lines(text.String()) {
		if line[0] == '\\' {
			color = plain
		}
		p.printLine(color, strings.TrimSuffix(line, "\n"))
	}
}

// lineRange names the lines [start, end) as the normal and the context format do.
func lineRange(start, end int) string {
	if end-start <= 1 {
		return strconv.Itoa(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end)
}

func (p *printer) normalHunk(e unified.Edit) {
	op, rule := "c", "---\n"
	if e.Start == e.End {
		op, rule = "a", ""
	} else if e.ReplStart == e.ReplEnd {
		op, rule = "d", ""
	}
	p.printLine(numbers, lineRange(e.Start, e.End)+op+lineRange(e.ReplStart, e.ReplEnd))
	p.lines(removed, "< ", p.before[e.Start:e.End])
	p.Print(rule)
	p.lines(added, "> ", p.after[e.ReplStart:e.ReplEnd])
}

func (p *printer) unifiedHunk(hunk []unified.Edit) {
	if !p.colored && !p.Has("p") {
		unified.WriteHunk(p.Out, p.before, p.after, hunk, p.context)
		return
	}
	var text strings.Builder
	unified.WriteHunk(&text, p.before, p.after, hunk, p.context)
	head, body, _ := strings.Cut(text.String(), "\n")
	p.printColored(numbers, head)
	p.Print(p.functionAt(hunk[0].Start-p.context) + "\n")
	colors := map[byte]string{'-': removed, '+': added}
	for line := range strings.Lines(body) {
		p.printLine(colors[line[0]], strings.TrimSuffix(line, "\n"))
	}
}

// functionAt returns what -p adds to the head of a hunk that starts at a line.
func (p *printer) functionAt(start int) string {
	if !p.Has("p") {
		return ""
	}
	const maxLength = 40
	for ; p.searched < start; p.searched++ {
		line := p.before[p.searched]
		if first, _ := utf8.DecodeRuneInString(line); unicode.IsLetter(first) || first == '$' || first == '_' {
			p.function = " " + strings.TrimSpace(line[:min(len(line), maxLength)])
		}
	}
	return p.function
}

func (p *printer) contextHunk(hunk []unified.Edit) {
	p.Print("***************" + p.functionAt(hunk[0].Start-p.context) + "\n")
	p.contextSide(hunk, p.before, "*** %s ****", "- ", removed)
	reversed := make([]unified.Edit, len(hunk))
	for i, e := range hunk {
		reversed[i] = unified.Edit{Start: e.ReplStart, End: e.ReplEnd, ReplStart: e.Start, ReplEnd: e.End}
	}
	p.contextSide(reversed, p.after, "--- %s ----", "+ ", added)
}

// contextSide prints the lines that a hunk starts from. mark is for those with no counterpart.
func (p *printer) contextSide(hunk []unified.Edit, lines []string, head, mark, color string) {
	at, end := max(hunk[0].Start-p.context, 0), min(hunk[len(hunk)-1].End+p.context, len(lines))
	p.printLine(numbers, fmt.Sprintf(head, lineRange(at, end)))
	if !slices.ContainsFunc(hunk, func(e unified.Edit) bool { return e.Start < e.End }) {
		return
	}
	for _, e := range hunk {
		p.lines(color, "  ", lines[at:e.Start])
		if e.ReplStart == e.ReplEnd {
			p.lines(color, mark, lines[e.Start:e.End])
		} else {
			p.lines(color, "! ", lines[e.Start:e.End])
		}
		at = e.End
	}
	p.lines(color, "  ", lines[at:end])
}
