package jq

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A decimal is a number whose digits a float64 would change, such as 1.10 or a 64-bit id. It keeps
// them until it is computed with.
type decimal struct {
	nearest float64
	text    string
}

// parseNumber reads a number, as loosely as jq does: 01, .5, +1, nan and infinity are numbers too.
func (m *machine) parseNumber(token []byte) (any, bool) {
	if n, ok := parsePlain(token); ok {
		return n, true
	}
	text := strings.ToLower(string(token))
	unsigned, sign := strings.TrimPrefix(text, "+"), ""
	if strings.HasPrefix(text, "-") {
		unsigned, sign = text[1:], "-"
	}
	mantissa, power, hasPower := strings.Cut(unsigned, "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits := whole + fraction
	exponent, err := strconv.ParseInt(power, 10, 31)
	n, _ := strconv.ParseFloat(text, 64) // out of range, it is infinite
	switch {
	case unsigned == "nan":
		return math.NaN(), true
	case unsigned == "inf" || unsigned == "infinity":
		return n, true
	case digits == "" || tool.LeadingDigits(digits) != digits || hasPower && err != nil && exponent == 0:
		return nil, false
	case hasPower && err != nil:
		return n, true
	}
	text = sign + scientific(digits, int(exponent)-len(fraction))
	var buf [32]byte
	if len(digits) <= 15 && text == string(appendNumber(buf[:0], n)) {
		return n, true
	}
	return meter.Allocated(&m.Meter, &decimal{n, text}, 32+len(text)), true
}

// parsePlain reads most of the numbers that print as they were written, and that are exact in
// their digits and their power of ten.
func parsePlain(token []byte) (float64, bool) {
	unsigned := bytes.TrimPrefix(token, []byte("-"))
	if len(unsigned) == 0 || len(unsigned) > 15 {
		return 0, false
	}
	var digits int64
	point := 0
	for i, b := range unsigned {
		if tool.IsDigit(b) {
			digits = digits*10 + int64(b-'0')
		} else if b == '.' && point == 0 && i > 0 {
			point = i
		} else {
			return 0, false
		}
	}
	n := float64(digits)
	if point > 0 {
		n /= math.Pow10(len(unsigned) - point - 1)
		if digits%10 == 0 || n < 0.001 {
			return 0, false
		}
	}
	if len(unsigned) < len(token) {
		n = -n
	}
	return n, true
}

// scientific writes digits times a power of ten as the General Decimal Arithmetic does, and so jq.
func scientific(digits string, exponent int) string {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	point := len(digits) + exponent
	switch {
	case exponent == 0:
		return digits
	case exponent < 0 && point > 0:
		return digits[:point] + "." + digits[point:]
	case exponent < 0 && point > -6:
		return "0." + strings.Repeat("0", -point) + digits
	case len(digits) > 1:
		digits = digits[:1] + "." + digits[1:]
	}
	if point > 0 {
		return digits + "E+" + strconv.Itoa(point-1)
	}
	return digits + "E" + strconv.Itoa(point-1)
}

// appendNumber appends the shortest digits that read back as n.
func appendNumber(out []byte, n float64) []byte {
	size := math.Abs(n)
	switch {
	case math.IsNaN(n):
		return append(out, "null"...)
	case size >= 1 && size < 1e15 && n == float64(int64(n)):
		return strconv.AppendInt(out, int64(n), 10)
	case size == 0 || size >= 1e-4 && size < 1e16:
		return strconv.AppendFloat(out, n, 'f', -1, 64)
	}
	n = max(min(n, math.MaxFloat64), -math.MaxFloat64)
	text := strconv.FormatFloat(n, 'e', -1, 64)
	mantissa, power, _ := strings.Cut(strings.TrimPrefix(text, "-"), "e")
	exponent, _ := strconv.Atoi(power)
	if exponent > 0 && exponent < max(len(mantissa)-1, 1)+15 { // at most 15 zeros are written out
		return strconv.AppendFloat(out, n, 'f', -1, 64)
	}
	return append(out, text...)
}
