package rg

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// style is how lines are printed.
type style struct {
	named, heading, nullAfterNames bool
	numbered, columns, offsets     bool
	only, perMatch, colored, trim  bool
	hasContext                     bool
	replaces                       bool
	replacement                    []byte
	maxColumns                     int  // 0 for no limit
	preview                        bool // of a line past that limit
	matchMark                      string
	gap                            string // the line between groups of context
	end                            byte
}

// The colors of --color=always.
const (
	matchColor  = "\x1b[1m\x1b[31m"
	nameColor   = "\x1b[35m"
	numberColor = "\x1b[32m"
	resetColor  = "\x1b[0m"
)

func newStyle(c *tool.Call) (s style, err error) {
	s = style{
		nullAfterNames: c.Has("0"), offsets: c.Has("b"), only: c.Has("o"), perMatch: c.Has("vimgrep"), trim: c.Has("trim"),
		replaces: c.Has("r"), replacement: []byte(c.Value("r", "")), maxColumns: c.Int("M", 0), preview: c.Has("max-columns-preview"),
		matchMark: unescape(c.Value("field-match-separator", ":")), end: '\n',
	}
	if c.Has("null-data") {
		s.end = 0
	}
	if c.Last("context-separator", "no-context-separator").Name != "no-context-separator" {
		s.gap = unescape(c.Value("context-separator", "--")) + string(s.end)
	}
	s.heading = c.Has("heading", "p") && c.Last("heading", "p", "no-heading").Name != "no-heading" && !s.perMatch
	s.columns = c.Has("column", "vimgrep") && c.Last("column", "no-column").Name != "no-column"
	s.numbered = c.Has("n", "p", "column", "vimgrep") && c.Last("n", "p", "N").Name != "N"
	s.colored, err = c.Colored()
	s.colored = s.colored || c.Last("p", "color").Name == "p"
	return s, err
}

func unescape(text string) string {
	var out []byte
	for text != "" {
		var b byte
		b, text = tool.Unescape(text)
		out = append(out, b)
	}
	return string(out)
}

// fileSeparator is what stands between the lines of two files.
func (q *query) fileSeparator() string {
	switch {
	case q.mode != printLines:
	case q.style.heading:
		return string(q.style.end)
	case q.style.hasContext:
		return q.style.gap
	}
	return ""
}

func (w *worker) put(text string) {
	w.written += int64(len(text))
	w.Print(text)
}

func (w *worker) putBytes(text []byte) {
	w.written += int64(len(text))
	w.PrintBytes(text)
}

func (w *worker) putColored(color string, text []byte) {
	if w.style.colored {
		w.Print(resetColor + color)
		w.putBytes(text)
		w.Print(resetColor)
	} else {
		w.putBytes(text)
	}
}

func (w *worker) printName(mark string) {
	if w.style.colored {
		w.putColored(nameColor, []byte(w.name))
	} else {
		w.put(w.name)
	}
	if w.style.nullAfterNames {
		mark = "\x00"
	}
	w.put(mark)
}

// begin prints what comes before the first line of a file.
func (w *worker) begin() {
	w.begun = true
	w.Print(w.fileSeparator())
	if w.style.heading && w.style.named {
		w.printName(string(w.End))
	}
}

func (w *worker) printLine(l search.Line) error {
	if !w.begun {
		w.begin()
	} else if l.AfterGap && w.style.hasContext {
		w.put(w.style.gap)
	}
	w.spans = w.spans[:0]
	if w.needsSpans() {
		if err := w.findSpans(l); err != nil {
			return err
		}
	}
	if w.style.replaces && len(w.spans) > 0 {
		l.Text = w.replace(l.Text)
	}
	switch {
	case len(w.spans) == 0 || !w.style.only && !w.style.perMatch:
		w.printRows(l, 0, len(l.Text), w.spans)
	case w.style.only:
		w.eachSpan(l, func(l search.Line, found span) { w.printRows(l, found.start, found.end, []span{found}) })
	default:
		number, length := -1, 0 // of the last line, which may be long and have many matches
		w.eachSpan(l, func(l search.Line, found span) {
			if l.Lines != number {
				number, length = l.Lines, len(tool.FirstLine(l.Text, w.End))
			}
			w.printRows(l, 0, length, []span{found})
		})
	}
	return nil
}

// eachSpan passes on each match with the text from the line that it starts in.
func (w *worker) eachSpan(l search.Line, use func(search.Line, span)) {
	passed, seen := 0, 0
	for _, found := range w.spans {
		for ; w.across && seen < found.start; seen++ {
			if l.Text[seen-passed] == w.End {
				l.Lines++
				l.Offset += int64(seen + 1 - passed)
				l.Text, passed = l.Text[seen+1-passed:], seen+1
			}
		}
		if w.Stopped() {
			return
		}
		use(l, span{start: found.start - passed, end: found.end - passed})
	}
}

// replace returns text with the replacements in it, and moves the spans to those.
func (w *worker) replace(text []byte) []byte {
	w.changed = w.changed[:0]
	copied := 0
	for i, found := range w.spans {
		w.changed = append(w.changed, text[copied:found.start]...)
		w.spans[i].start = len(w.changed)
		w.changed = append(w.changed, found.replacement...)
		w.spans[i].end = len(w.changed)
		copied = found.end
	}
	w.changed = append(w.changed, text[copied:]...)
	return w.changed
}

// printRows prints a part of a line, which in a search across lines may take several rows.
func (w *worker) printRows(l search.Line, start, end int, spans []span) {
	column := 0
	if len(spans) > 0 {
		column = spans[0].start + 1
	}
	for number := l.Lines + 1; ; number++ {
		row := l.Text[start:end]
		if w.across {
			row = tool.FirstLine(row, w.End)
		}
		offset := l.Offset + int64(start)
		if column > 0 && (w.style.perMatch || w.style.only) {
			offset = l.Offset + int64(column-1)
		}
		w.printHead(number, column, offset, l.Selected)
		w.printRow(l, start, start+len(row), spans)
		start += len(row)
		if start == end {
			return
		}
		for len(spans) > 0 && spans[0].end <= start {
			spans = spans[1:]
		}
	}
}

func (w *worker) printHead(number, column int, offset int64, selected bool) {
	mark := "-"
	if selected {
		mark = w.style.matchMark
	}
	if w.style.named && !w.style.heading {
		w.printName(mark)
	}
	if w.style.numbered {
		w.printNumber(numberColor, int64(number), mark)
	}
	if w.style.columns && column > 0 {
		w.printNumber("", int64(column), mark)
	}
	if w.style.offsets {
		w.printNumber("", offset, mark)
	}
}

func (w *worker) printNumber(color string, n int64, mark string) {
	w.digits = strconv.AppendInt(w.digits[:0], n, 10)
	w.putColored(color, w.digits)
	w.put(mark)
}

// printRow prints the text of one row, and its end.
func (w *worker) printRow(l search.Line, start, end int, spans []span) {
	if w.style.trim {
		start = end - len(bytes.TrimLeft(l.Text[start:end], " \t\v\f\r"))
	}
	remark := ""
	tooLong := w.style.maxColumns > 0 && end-start > w.style.maxColumns
	text := tool.WithoutEnd(l.Text[start:end], w.End)
	lacksEnd := len(text) == end-start
	end = start + len(text)
	switch {
	case tooLong && w.style.preview:
		end = start + w.previewLen(l.Text[start:end])
		remark = w.omittedEnd(end, spans)
	case tooLong:
		end, remark = start, w.omitted(l)
	}
	for i := 0; i < len(spans) && w.style.colored && spans[i].start < end; i++ {
		from, to := max(spans[i].start, start), min(spans[i].end, end)
		for ; i+1 < len(spans) && spans[i+1].start == to && to < end; i++ { // neighbors share their color
			to = min(spans[i+1].end, end)
		}
		if from < to {
			w.putBytes(l.Text[start:from])
			w.putColored(matchColor, l.Text[from:to])
			start = to
		}
	}
	w.putBytes(l.Text[start:end])
	w.put(remark)
	if w.CRLF && (lacksEnd || tooLong) {
		w.put("\r")
	}
	w.written++
	w.PrintByte(w.End)
}

// previewLen is the length of as many characters as there may be columns.
func (w *worker) previewLen(text []byte) (length int) {
	for n := 0; n < w.style.maxColumns && length < len(text); n++ {
		_, size := utf8.DecodeRune(text[length:])
		length += size
	}
	return length
}

func (w *worker) omitted(l search.Line) string {
	switch {
	case len(w.spans) > 0 && !w.style.only:
		return fmt.Sprintf("[Omitted long line with %d matches]", len(w.spans))
	case l.Selected:
		return "[Omitted long matching line]"
	}
	return "[Omitted long context line]"
}

func (w *worker) omittedEnd(end int, spans []span) string {
	if len(spans) == 0 {
		return " [... omitted end of long line]"
	}
	more := 0
	if first := slices.IndexFunc(spans, func(s span) bool { return s.start >= end }); first >= 0 {
		more = len(spans) - first
	}
	if more == 1 {
		return " [... 1 more match]"
	}
	return fmt.Sprintf(" [... %d more matches]", more)
}

// printBinaryNote says why some lines that match are not shown.
func (w *worker) printBinaryNote() {
	if w.FirstNUL < 0 || w.Count == 0 {
		return
	}
	if !w.begun {
		w.Print(w.fileSeparator())
	}
	if w.style.named {
		w.put(w.name + ": ")
	}
	note := "binary file matches"
	if w.OnBinary == search.Quit {
		note = "WARNING: stopped searching binary file after match"
	}
	w.put(fmt.Sprintf("%s (found \"\\0\" byte around offset %d)\n", note, w.FirstNUL))
}
