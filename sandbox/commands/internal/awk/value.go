package awk

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

type kind uint8

const (
	unset kind = iota
	numeric
	textual
	input // text from outside, which counts as a number if it looks like one
	anArray
)

// A value has a number or a text, as its kind says.
type value struct {
	text   string
	number float64
	kind   kind
}

func number(n float64) value { return value{number: n, kind: numeric} }
func text(s string) value    { return value{text: s, kind: textual} }
func fromInput(s string) value {
	return value{text: s, kind: input}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// A cell is a variable or an element of an array.
type cell struct {
	value
	// An unset variable gets an array when it is passed to a function, which may or may not use it.
	array *array
}

var (
	errNotScalar = errors.New("attempt to use an array as a scalar")
	errNotArray  = errors.New("attempt to use a scalar as an array")
)

func (c *cell) set(v value) {
	if c.kind == anArray || v.kind == anArray {
		meter.Halt(errNotScalar)
	}
	c.value = v
}

func (c *cell) setNumber(n float64) {
	if c.kind != numeric {
		c.set(number(n))
	}
	c.number = n
}

func (c *cell) isArray() bool {
	return c.kind == anArray || c.kind == unset && c.array != nil && c.array.used
}

func (v value) num() float64 {
	if v.kind == numeric {
		return v.number
	}
	return v.convert()
}

func (v value) convert() float64 {
	if v.kind == anArray {
		meter.Halt(errNotScalar)
	}
	n, _ := parseNumber(v.text)
	return n
}

// asNumber returns the number that v is in a comparison, if it is one.
func (v value) asNumber() (float64, bool) {
	switch v.kind {
	case input:
		return parseNumber(v.text)
	case anArray:
		meter.Halt(errNotScalar)
	}
	return v.number, v.kind != textual
}

func (v value) isTrue() bool {
	if n, ok := v.asNumber(); ok {
		return n != 0
	}
	return v.text != ""
}

// str returns v as a text.
func (m *machine) str(v value) string {
	if v.kind == textual || v.kind == input {
		return v.text
	}
	return m.convert(v)
}

func (m *machine) convert(v value) string {
	var buf [32]byte
	return m.String(string(m.appendValue(buf[:0], v, m.convfmt)))
}

// appendValue appends v as a text. The format is for numbers that are not whole.
func (m *machine) appendValue(out []byte, v value, format *cell) []byte {
	switch n := v.number; {
	case v.kind == anArray:
		meter.Halt(errNotScalar)
	case v.kind != numeric:
	case math.Abs(n) < 1<<63 && n == float64(int64(n)):
		return strconv.AppendInt(out, int64(n), 10)
	case math.IsNaN(n) || math.IsInf(n, 0):
		return append(out, nonFinite(n)...)
	case n == math.Trunc(n):
		return strconv.AppendFloat(out, n, 'f', 0, 64)
	case format.text == defaultFormat || m.converting:
		return strconv.AppendFloat(out, n, 'g', 6, 64)
	default:
		m.converting = true // a format of "%s" would lead back here
		formatted := m.format(nil, format.text, []value{v})
		m.converting = false
		return append(out, formatted...)
	}
	return append(out, v.text...)
}

const defaultFormat = "%.6g"

func nonFinite(n float64) string {
	sign := "+"
	if math.Signbit(n) {
		sign = "-"
	}
	if math.IsNaN(n) {
		return sign + "nan"
	}
	return sign + "inf"
}

// toInt cuts off the fraction of n, and brings it into a range in which sums cannot overflow.
func toInt(n float64) int {
	const most = math.MaxInt / 4
	switch {
	case n > most:
		return most
	case n > -most:
		return int(n)
	}
	return -most
}

func isSpace(b byte) bool { return b == ' ' || b-'\t' < 5 }

// parseNumber returns the number that s starts with, or 0, and whether s is nothing else.
func parseNumber(s string) (n float64, whole bool) {
	// Up to 15 digits and their power of ten are exact, so their quotient is rounded correctly.
	var digits int64
	point := -1
	for i := 0; i < len(s) && len(s) <= 15; i++ {
		if tool.IsDigit(s[i]) {
			digits = digits*10 + int64(s[i]-'0')
		} else if s[i] == '.' && point < 0 && i > 0 {
			point = i
		} else {
			break
		}
		if i == len(s)-1 && point < 0 {
			return float64(digits), true
		} else if i == len(s)-1 {
			return float64(digits) / math.Pow10(i-point), true
		}
	}
	return parseAnyNumber(s)
}

func parseAnyNumber(s string) (n float64, whole bool) {
	for s != "" && isSpace(s[0]) {
		s = s[1:]
	}
	for s != "" && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	sign := signLength(s)
	if length := decimalLength(s[sign:]); length > 0 {
		n, _ = strconv.ParseFloat(s[:sign+length], 64) // out of range, it is infinite
		return n, sign+length == len(s)
	}
	switch {
	case sign == 0:
		return 0, false
	case strings.EqualFold(s[1:], "inf"):
		n = math.Inf(1)
	case strings.EqualFold(s[1:], "nan"):
		n = math.NaN()
	default:
		return 0, false
	}
	if s[0] == '-' {
		n = math.Copysign(n, -1)
	}
	return n, true
}

func signLength(s string) int {
	if s != "" && (s[0] == '+' || s[0] == '-') {
		return 1
	}
	return 0
}

// decimalLength measures the number without a sign that s starts with.
func decimalLength(s string) int {
	end := len(tool.LeadingDigits(s))
	if strings.HasPrefix(s[end:], ".") {
		end += 1 + len(tool.LeadingDigits(s[end+1:]))
	}
	if end == 0 || s[:end] == "." {
		return 0
	}
	if end < len(s) && s[end]|0x20 == 'e' {
		start := end + 1 + signLength(s[end+1:])
		if digits := tool.LeadingDigits(s[start:]); digits != "" {
			end = start + len(digits)
		}
	}
	return end
}

// literalLength measures the number in a program that s starts with.
func literalLength(s string) int {
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		if rest := strings.TrimLeft(s[2:], "0123456789abcdefABCDEF"); len(rest) < len(s)-2 {
			return len(s) - len(rest)
		}
	}
	return decimalLength(s)
}

// parseLiteral is parseNumber with the prefixes 0 for octal and 0x for hexadecimal.
func parseLiteral(s string) float64 {
	literal := s[:literalLength(s)]
	if strings.ContainsAny(literal, "xX") {
		n, _ := strconv.ParseFloat(literal+"p0", 64)
		return n
	}
	if n, err := strconv.ParseUint(literal, 0, 64); err == nil {
		return float64(n)
	}
	n, _ := parseNumber(s)
	return n
}

// operands returns two numbers that compare as a and b do.
func (m *machine) operands(a, b value) (float64, float64) {
	if a.kind != textual && b.kind != textual {
		x, ok := a.asNumber()
		y, both := b.asNumber()
		if ok && both {
			return x, y
		}
	}
	return float64(strings.Compare(m.folded(m.str(a)), m.folded(m.str(b)))), 0
}

func (m *machine) ignoresCase() bool { return m.ignoreCase.kind != unset && m.ignoreCase.isTrue() }

// folded is s in lower case if IGNORECASE is set.
func (m *machine) folded(s string) string {
	if m.ignoresCase() {
		return m.toLower(s)
	}
	return s
}
