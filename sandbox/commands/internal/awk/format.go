package awk

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A directive is one conversion of printf.
type directive struct {
	left, plus, space, alternate, zero bool
	width, precision                   int // the precision is negative if there is none
	verb                               byte
}

// arguments are those of printf that follow the format.
type arguments struct {
	values []value
	next   int
}

func (a *arguments) take() value {
	if a.next >= len(a.values) {
		meter.Halt(errors.New("not enough arguments for the format of printf"))
	}
	a.next++
	return a.values[a.next-1]
}

// format appends what printf prints.
func (m *machine) format(out []byte, format string, values []value) []byte {
	args := arguments{values: values}
	for {
		start := strings.IndexByte(format, '%')
		if start < 0 {
			return append(out, format...)
		}
		out = append(out, format[:start]...)
		d, rest := parseDirective(format[start+1:], &args)
		switch d.verb {
		case '%':
			out = append(out, '%')
		case 'c', 's':
			out = m.formatText(out, d, args.take())
		case 'd', 'i', 'o', 'u', 'x', 'X', 'a', 'A', 'e', 'E', 'f', 'F', 'g', 'G':
			out = d.formatNumber(out, args.take().num())
		default:
			out = append(out, format[start:len(format)-len(rest)]...)
		}
		meter.Fit(len(out))
		format = rest
	}
}

func parseDirective(s string, args *arguments) (d directive, rest string) {
	if digits := tool.LeadingDigits(s); digits != "" && strings.HasPrefix(s[len(digits):], "$") {
		position, _ := strconv.Atoi(digits)
		args.next, s = max(position, 1)-1, s[len(digits)+1:]
	}
	for ; s != "" && strings.IndexByte("-+ #0'", s[0]) >= 0; s = s[1:] {
		d.left = d.left || s[0] == '-'
		d.plus = d.plus || s[0] == '+'
		d.space = d.space || s[0] == ' '
		d.alternate = d.alternate || s[0] == '#'
		d.zero = d.zero || s[0] == '0'
	}
	d.width, s = parseCount(s, args)
	if d.width < 0 {
		d.left, d.width = true, -d.width
	}
	meter.Fit(d.width)
	d.precision = -1
	if strings.HasPrefix(s, ".") {
		d.precision, s = parseCount(s[1:], args)
	}
	for s != "" && strings.IndexByte("hlLjzt", s[0]) >= 0 {
		s = s[1:]
	}
	if s == "" {
		return d, ""
	}
	d.verb = s[0]
	return d, s[1:]
}

func parseCount(s string, args *arguments) (count int, rest string) {
	if strings.HasPrefix(s, "*") {
		return toInt(args.take().num()), s[1:]
	}
	digits := tool.LeadingDigits(s)
	n, _ := parseNumber(digits)
	return toInt(n), s[len(digits):]
}

func (m *machine) formatText(out []byte, d directive, v value) []byte {
	var s string
	if d.verb == 'c' {
		s = m.character(v)
	} else {
		s = m.str(v)
		if d.precision >= 0 {
			s = s[:m.offset(s, d.precision)]
		}
	}
	if d.width == 0 {
		return append(out, s...)
	}
	return d.pad(append(out, s...), len(out), m.length(s))
}

// character is what %c prints.
func (m *machine) character(v value) string {
	code, isNumber := v.asNumber()
	switch {
	case !isNumber && v.text != "":
		return v.text[:m.offset(v.text, 1)]
	case !m.call.Bytes && code >= 0 && code <= utf8.MaxRune:
		return string(rune(code))
	}
	return string([]byte{byte(toInt(code))})
}

// pad brings to the width the text that out has from start on, which has this many characters.
func (d directive) pad(out []byte, start, length int) []byte {
	if d.left {
		start = len(out)
	}
	return insert(out, start, ' ', d.width-length)
}

func insert(out []byte, at int, filler byte, count int) []byte {
	if count <= 0 {
		return out
	}
	out = slices.Grow(out, count)[:len(out)+count]
	copy(out[at+count:], out[at:])
	for i := range count {
		out[at+i] = filler
	}
	return out
}

func (d directive) formatNumber(out []byte, n float64) []byte {
	meter.Fit(d.precision)
	start, lower := len(out), d.verb|0x20
	switch {
	case math.IsNaN(n) || math.IsInf(n, 0):
		out = append(out, nonFinite(n)...)
	case lower == 'd' || lower == 'i':
		n = math.Trunc(n)
		out = d.appendInteger(d.appendSign(out, n < 0), start, math.Abs(n), 10)
	case lower != 'o' && lower != 'u' && lower != 'x':
		out = d.appendFloat(d.appendSign(out, math.Signbit(n)), start, math.Abs(n))
	case n < -1<<63 || n >= 1<<64:
		d.verb = 'g'
		return d.formatNumber(out, n)
	case lower == 'o':
		out = d.appendInteger(out, start, n, 8)
	case lower == 'u':
		out = d.appendInteger(out, start, n, 10)
	default:
		if d.alternate && math.Abs(n) >= 1 {
			out = append(out, "0x"...)
		}
		out = d.appendInteger(out, start, n, 16)
	}
	if lower != d.verb {
		copy(out[start:], bytes.ToUpper(out[start:]))
	}
	return d.pad(out, start, len(out)-start)
}

func (d directive) appendSign(out []byte, negative bool) []byte {
	switch {
	case negative:
		return append(out, '-')
	case d.plus:
		return append(out, '+')
	case d.space:
		return append(out, ' ')
	}
	return out
}

// appendInteger appends the digits of a number whose sign or prefix lies behind start.
func (d directive) appendInteger(out []byte, start int, n float64, base int) []byte {
	first := len(out)
	switch {
	case n >= 1<<64:
		out = strconv.AppendFloat(out, n, 'f', 0, 64)
	case n <= -1:
		out = strconv.AppendUint(out, uint64(int64(n)), base)
	case n >= 1 || d.precision != 0:
		out = strconv.AppendUint(out, uint64(max(n, 0)), base)
	}
	zeros := d.precision - (len(out) - first)
	if d.precision < 0 && d.zero && !d.left {
		zeros = d.width - (len(out) - start)
	}
	if base == 8 && d.alternate && !bytes.HasPrefix(out[first:], []byte("0")) {
		zeros = max(zeros, 1)
	}
	return insert(out, first, '0', zeros)
}

func (d directive) appendFloat(out []byte, start int, n float64) []byte {
	first, verb, precision := len(out), d.verb|0x20, d.precision
	if precision < 0 {
		precision = 6
	}
	switch {
	case verb == 'a':
		mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(n, 'x', d.precision, 64), "p")
		power, _ := strconv.Atoi(exponent)
		out, first = fmt.Appendf(out, "%sp%+d", mantissa, power), first+len("0x")
	case d.alternate:
		out = fmt.Appendf(out, "%#.*"+string(verb), min(precision, 1e6), n)
	default:
		out = strconv.AppendFloat(out, n, verb, precision, 64)
	}
	if d.zero && !d.left {
		out = insert(out, first, '0', d.width-(len(out)-start))
	}
	return out
}
