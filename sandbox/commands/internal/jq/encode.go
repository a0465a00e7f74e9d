package jq

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// An encoder writes JSON as jq does.
type encoder struct {
	m        *machine
	out      []byte
	pretty   bool
	indent   string // of one level
	sortKeys bool
	ascii    bool
	palette  *palette
	// Once out is longer than limit, it is passed on if the encoder prints, and else cut off.
	limit  int
	prints bool
}

// A palette has the parameters of the terminal's colors for null, false, true, numbers, strings,
// arrays, objects and keys.
type palette [8]string

var defaultPalette = palette{"0;90", "0;39", "0;39", "0;39", "0;32", "1;39", "1;39", "1;34"}

const arrayColor, objectColor, keyColor = 5, 6, 7

func colorOf(v any) int {
	if v == nil || v == false {
		return typeOf(v)
	}
	return typeOf(v) + 1
}

func (e *encoder) paint(color int) {
	if e.palette != nil {
		e.out = append(e.out, "\x1b["+e.palette[color]+"m"...)
	}
}

func (e *encoder) reset() {
	if e.palette != nil {
		e.out = append(e.out, "\x1b[0m"...)
	}
}

// full makes room if it can, and reports whether the rest is to be left out.
func (e *encoder) full() bool {
	if len(e.out) > e.limit && e.prints {
		e.flush()
	}
	return len(e.out) > e.limit
}

func (e *encoder) flush() {
	e.m.call.PrintBytes(e.out)
	e.out = e.out[:0]
	e.m.Step()
}

func (e *encoder) value(v any, depth int) {
	switch v := v.(type) {
	case *array:
		e.array(v.view(e.m), depth)
	case *object:
		if e.sortKeys {
			e.object(e.m.sorted(v), depth)
		} else {
			e.object(v.view(e.m), depth)
		}
	default:
		e.scalar(v)
	}
}

func (e *encoder) scalar(v any) {
	if e.palette != nil {
		e.paint(colorOf(v))
	}
	switch v := v.(type) {
	case nil:
		e.out = append(e.out, "null"...)
	case bool:
		e.out = strconv.AppendBool(e.out, v)
	case float64:
		e.out = appendNumber(e.out, v)
	case *decimal:
		e.out = append(e.out, v.text...)
	case string:
		e.text(v)
	}
	e.reset()
}

func (e *encoder) array(items []any, depth int) {
	e.container("[]", arrayColor, len(items), depth, func(i int) any { return items[i] })
}

func (e *encoder) object(members []member, depth int) {
	e.container("{}", objectColor, len(members), depth, func(i int) any {
		e.paint(keyColor)
		e.text(members[i].key)
		e.reset()
		e.punctuate(":", objectColor)
		if e.pretty {
			e.out = append(e.out, ' ')
		}
		return members[i].value
	})
}

// container writes an array or an object. The function item writes what precedes a value, and returns that.
func (e *encoder) container(brackets string, color, size, depth int, item func(int) any) {
	if size == 0 {
		e.punctuate(brackets, color)
		return
	}
	e.m.Enter(2)
	e.punctuate(brackets[:1], color)
	for i := 0; i < size && !e.full(); i++ {
		if i > 0 {
			e.punctuate(",", color)
		}
		e.newline(depth + 1)
		e.value(item(i), depth+1)
	}
	e.newline(depth)
	e.punctuate(brackets[1:], color)
	e.full()
	e.m.Leave(2)
}

func (e *encoder) punctuate(text string, color int) {
	e.paint(color)
	e.out = append(e.out, text...)
	e.reset()
}

func (e *encoder) newline(depth int) {
	if e.pretty {
		e.out = append(e.out, '\n')
		for range depth {
			e.out = append(e.out, e.indent...)
		}
	}
}

func (e *encoder) text(s string) {
	e.out = append(e.out, '"')
	for s != "" && !e.full() {
		plain := 0
		for plain < len(s) && (isPlain[s[plain]] || s[plain] >= utf8.RuneSelf && !e.ascii) {
			plain++
		}
		e.out, s = append(e.out, s[:plain]...), s[plain:]
		if s != "" {
			r, size := utf8.DecodeRuneInString(s)
			e.out, s = appendEscape(e.out, r), s[size:]
		}
	}
	e.out = append(e.out, '"')
}

var isPlain = func() (plain [256]bool) {
	for b := ' '; b <= '~'; b++ {
		plain[b] = b != '"' && b != '\\'
	}
	return plain
}()

func appendEscape(out []byte, r rune) []byte {
	if i := strings.IndexRune("\"\\\b\f\n\r\t", r); i >= 0 {
		return append(out, '\\', `"\bfnrt`[i])
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		out = fmt.Appendf(out, `\u%04x`, unit)
	}
	return out
}

func (m *machine) toJSON(v any) string {
	e := encoder{m: m, limit: meter.MaxString}
	e.value(v, 0)
	meter.Fit(len(e.out))
	return m.String(string(e.out))
}

// toText is a string as it is, and anything else as JSON.
func (m *machine) toText(v any) string {
	if s, ok := v.(string); ok {
		return s
	}
	return m.toJSON(v)
}

// excerpt is the JSON of v, cut short for a message.
func (m *machine) excerpt(v any) string {
	const size = 29
	e := encoder{m: m, limit: size}
	e.value(v, 0)
	if len(e.out) <= size {
		return string(e.out)
	}
	end := "..." + map[byte]string{'"': `"`, '[': "]", '{': "}"}[e.out[0]]
	return strings.ToValidUTF8(string(e.out[:size-len(end)]), "") + end
}

// newPrinter returns the encoder of the results.
func (m *machine) newPrinter() (*encoder, error) {
	c := m.call
	e := &encoder{m: m, limit: tool.OutputBufferSize, prints: true, pretty: true, indent: "  ", sortKeys: c.Has("S"), ascii: c.Has("a")}
	switch layout := c.Last("c", "tab", "indent"); layout.Name {
	case "c":
		e.pretty = false
	case "tab":
		e.indent = "\t"
	case "indent":
		width, err := tool.ParseCount(layout.Value)
		if err != nil || width > 7 {
			return nil, tool.Problem("--indent takes a number from 0 to 7, not %s", layout.Value)
		}
		e.indent = strings.Repeat(" ", width)
	}
	if c.Has("C") && !c.Has("M") {
		e.palette = new(defaultPalette)
		if colors := c.Getenv("JQ_COLORS"); strings.Trim(colors, "0123456789;:") != "" {
			c.Note("JQ_COLORS is not a list of colors")
		} else if colors != "" {
			copy(e.palette[:], strings.Split(strings.TrimSuffix(colors, ":"), ":"))
		}
	}
	return e, nil
}

func isNaN(v any) bool {
	n, ok := v.(float64)
	return ok && math.IsNaN(n)
}
