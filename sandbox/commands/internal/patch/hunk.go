package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
)

// A hunk is one change with its context, whatever format it came in.
type hunk struct {
	old, new span
	heading  string
	lines    []line
}

// A span is some lines of a file. If there are none, first is the one behind the gap.
type span struct{ first, count int }

// A line is kept (' '), removed ('-') or added ('+'). Its text has its newline, if it has one.
type line struct {
	op   byte
	text string
}

func (h *hunk) reverse() {
	h.old, h.new = h.new, h.old
	for i, l := range h.lines {
		switch l.op {
		case '-':
			h.lines[i].op = '+'
		case '+':
			h.lines[i].op = '-'
		}
	}
}

// context counts the lines that are kept at the start and at the end.
func (h *hunk) context() (before, after int) {
	for before < len(h.lines) && h.lines[before].op == ' ' {
		before++
	}
	for after < len(h.lines)-before && h.lines[len(h.lines)-1-after].op == ' ' {
		after++
	}
	return before, after
}

// writeTo writes the hunk in the unified format, moved by some lines.
func (h *hunk) writeTo(out *strings.Builder, shift int) {
	fmt.Fprintf(out, "@@ -%s +%s @@%s\n", h.old.text(shift), h.new.text(shift), h.heading)
	for rest := slices.Clone(h.lines); len(rest) > 0; {
		size := 1
		for size < len(rest) && rest[0].op != ' ' && rest[size].op != ' ' {
			size++
		}
		slices.SortStableFunc(rest[:size], func(a, b line) int { return int(b.op) - int(a.op) }) // removals first
		for _, l := range rest[:size] {
			out.WriteByte(l.op)
			out.WriteString(l.text)
			if !strings.HasSuffix(l.text, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
		rest = rest[size:]
	}
}

func (s span) text(shift int) string {
	switch s.count {
	case 0:
		return fmt.Sprintf("%d,0", s.first+shift-1)
	case 1:
		return strconv.Itoa(s.first + shift)
	}
	return fmt.Sprintf("%d,%d", s.first+shift, s.count)
}

const (
	numbers     = `(\d{1,9})(?:,(\d{1,9}))?`
	contextRule = "********"
	// maxChopped is how many blank lines of context an editor may have cut from the end of a patch.
	maxChopped = 3
)

var (
	unifiedHeader = lazy.Regexp(`^@@ -` + numbers + ` ?\+` + numbers + ` ?@@?(.*?)\r?\n`)
	normalHeader  = lazy.Regexp(`^` + numbers + `([acd])` + numbers + `\s*$`)
	contextHeader = lazy.Regexp(`^(?:\*\*\*|---) ` + numbers + ` [-*]{4}`)
)

func numberOr(digits string, fallback int) int {
	n, err := strconv.Atoi(digits)
	if err != nil {
		return fallback
	}
	return n
}

// spanOf makes a span from the number that a header gives, which for an empty one is that of the line before.
func spanOf(number string, count int) span {
	if count == 0 {
		return span{numberOr(number, 0) + 1, 0}
	}
	return span{numberOr(number, 0), count}
}

// take moves past a line of a hunk, and returns its text behind a prefix of some width.
func (p *parser) take(width int) string {
	text := p.peek(0)
	text = text[min(width, len(text)-1):]
	p.next++
	if strings.HasPrefix(p.peek(0), `\`) { // No newline at end of file
		p.next++
		return strings.TrimSuffix(text, "\n")
	}
	return text
}

// Each reader of a format returns nil if no hunk of it starts at the current line.

func (p *parser) unified() (*hunk, error) {
	if !strings.HasPrefix(p.peek(0), "@@") {
		return nil, nil
	}
	m := unifiedHeader().FindStringSubmatch(p.peek(0))
	if m == nil {
		return nil, p.malformed("expected @@ -LINE,COUNT +LINE,COUNT @@")
	}
	p.next++
	h := &hunk{old: spanOf(m[1], numberOr(m[2], 1)), new: spanOf(m[3], numberOr(m[4], 1)), heading: m[5]}
	for old, new := h.old.count, h.new.count; old+new > 0; {
		var l line
		switch text := p.peek(0); {
		case text == "" && old == new && old <= maxChopped:
			l = line{' ', "\n"}
		case text == "\n" || text == "\r\n" || strings.HasPrefix(text, "\t"): // the space was trimmed
			l = line{' ', p.take(0)}
		case text != "" && strings.IndexByte(" -+", text[0]) >= 0:
			l = line{text[0], p.take(1)}
		default:
			return nil, p.malformed("the hunk has fewer lines than its header counts")
		}
		if l.op != '+' {
			old--
		}
		if l.op != '-' {
			new--
		}
		if old < 0 || new < 0 {
			p.next--
			return nil, p.malformed("the lines of the hunk do not agree with the counts in its header")
		}
		h.lines = append(h.lines, l)
	}
	if before, _ := h.context(); before == len(h.lines) {
		return nil, p.malformed("the hunk changes nothing")
	}
	return h, p.skipSurplus()
}

// skipSurplus passes over context that the header did not count. A change there would be lost, so it is an error.
func (p *parser) skipSurplus() error {
	for ahead := 0; ; ahead++ {
		text := p.peek(ahead)
		switch trimmed := strings.TrimRight(text, " \r\n"); {
		case strings.HasPrefix(text, "@@"):
			p.next += ahead
			return nil
		case text == "", trimmed == "--", trimmed == "---", strings.HasPrefix(text, "--- ") && strings.HasPrefix(p.peek(ahead+1), "+++ "):
			return nil // the signature of a mail, or the next file
		case text[0] == '+' || text[0] == '-':
			p.next += ahead
			return p.malformed("the hunk has more lines than its header counts")
		case text[0] != ' ' && trimmed != "":
			return nil
		}
	}
}

func (p *parser) atNormal() bool {
	following := p.peek(1)
	return (strings.HasPrefix(following, "<") || strings.HasPrefix(following, ">")) && normalHeader().MatchString(p.peek(0))
}

func (p *parser) normal() (*hunk, error) {
	if !p.atNormal() {
		return nil, nil
	}
	m, h := normalHeader().FindStringSubmatch(p.peek(0)), new(hunk)
	p.next++
	read := func(first, last, marker string, op byte, present bool) (span, error) {
		count := 0
		for present && strings.HasPrefix(p.peek(0), marker) {
			h.lines = append(h.lines, line{op, p.take(2)})
			count++
		}
		if start := numberOr(first, 0); present && (count == 0 || count != numberOr(last, start)-start+1) {
			return span{}, p.malformed("the lines of the hunk do not agree with the range in its header")
		}
		return spanOf(first, count), nil
	}
	var err error
	h.old, err = read(m[1], m[2], "<", '-', m[3] != "a")
	if err != nil {
		return nil, err
	}
	if m[3] == "c" && strings.HasPrefix(p.peek(0), "---") {
		p.next++
	}
	h.new, err = read(m[4], m[5], ">", '+', m[3] != "d")
	return h, err
}

// A half is the old or the new lines of a hunk in the context format, with their markers. They are
// left out if none of them changes.
type half struct {
	first string
	count int
	lines []line
}

func (p *parser) half(markers string) (half, error) {
	m := contextHeader().FindStringSubmatch(p.peek(0))
	if m == nil {
		return half{}, p.malformed("expected the range of a context diff")
	}
	p.next++
	first := numberOr(m[1], 0)
	h := half{first: m[1], count: numberOr(m[2], first) - first + 1}
	for len(h.lines) < h.count {
		text := p.peek(0)
		if text == "\n" && len(h.lines) > 0 {
			text = "  "
		}
		if len(text) < 2 || strings.IndexByte(markers, text[0]) < 0 || strings.IndexByte(" \t\n", text[1]) < 0 {
			break
		}
		h.lines = append(h.lines, line{text[0], p.take(2)})
	}
	if len(h.lines) > 0 && len(h.lines) < h.count {
		return h, p.malformed("the hunk has fewer lines than its header counts")
	}
	return h, nil
}

func (p *parser) context() (*hunk, error) {
	if !strings.HasPrefix(p.peek(0), contextRule) {
		return nil, nil
	}
	h := &hunk{heading: strings.TrimRight(strings.TrimLeft(p.peek(0), "*"), "\r\n")}
	p.next++
	old, err := p.half(" -!")
	if err != nil {
		return nil, err
	}
	new, err := p.half(" +!")
	if err != nil {
		return nil, err
	}
	a, b, oldCount, newCount := old.lines, new.lines, 0, 0
	for len(a)+len(b) > 0 {
		switch {
		case len(a) > 0 && a[0].op != ' ':
			h.lines, a = append(h.lines, line{'-', a[0].text}), a[1:]
			oldCount++
		case len(b) > 0 && b[0].op != ' ':
			h.lines, b = append(h.lines, line{'+', b[0].text}), b[1:]
			newCount++
		default:
			h.lines = append(h.lines, slices.Concat(a[:min(len(a), 1)], b[:min(len(b), 1)])[0])
			a, b = a[min(len(a), 1):], b[min(len(b), 1):]
			oldCount, newCount = oldCount+1, newCount+1
		}
	}
	if before, _ := h.context(); before == len(h.lines) {
		return nil, p.malformed("the hunk changes nothing")
	}
	h.old, h.new = spanOf(old.first, oldCount), spanOf(new.first, newCount)
	return h, nil
}
