package sort

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// An order is a way to compare keys. Where the ranks of two keys differ they decide, which spares
// most comparisons a look at the text.
type order struct {
	compare func(a, b string) int
	rank    func(string) uint64 // may be nil
	stride  int                 // if set, keys of one inexact rank agree in so many bytes, and the rest decides
}

// inexact is set in a rank that keys may share although they are not equal.
const inexact = 1

const rankedBytes = 7

var (
	byteOrder = order{strings.Compare, rankBytes, rankedBytes}
	keyOrders = map[rune]order{
		'g': {compare: compareFloats, rank: rankFloat}, 'n': {compare: compareNumbers, rank: rankNumber},
		'h': {compare: compareSizes}, 'M': {compare: compareMonths}, 'V': {compare: CompareVersions},
	}
)

// rankBytes has the first bytes of a key, and then how many they are.
func rankBytes(key string) uint64 {
	if len(key) > rankedBytes {
		return binary.BigEndian.Uint64([]byte(key[:8]))&^0xff | 2*rankedBytes | inexact
	}
	first := [8]byte{rankedBytes: byte(2 * len(key))}
	copy(first[:], key)
	return binary.BigEndian.Uint64(first[:])
}

func rankNumber(key string) uint64 {
	const maxDigits = 18
	d, size := parseDecimal(key), int64(0)
	if len(d.whole) > maxDigits {
		size = 1<<62 | inexact
	} else {
		for _, digit := range []byte(d.whole) {
			size = 10*size + 2*int64(digit-'0')
		}
	}
	if d.fraction != "" {
		size |= inexact
	}
	return uint64(size*int64(d.sign)) ^ 1<<63
}

func rankFloat(key string) uint64 {
	switch f := parseFloat(leadingFloat(key)); {
	case math.IsNaN(f):
		return inexact
	case f < 0:
		return ^math.Float64bits(f) | inexact
	default:
		return math.Float64bits(f) | 1<<63 | inexact // -0 too
	}
}

// decimal is a number of any length, without the zeros that do not count.
type decimal struct {
	sign                  int
	whole, fraction, rest string
}

func parseDecimal(text string) (d decimal) {
	for text != "" && tool.IsBlank(text[0]) {
		text = text[1:]
	}
	text, negative := strings.CutPrefix(text, "-")
	d.whole = tool.LeadingDigits(text)
	d.rest = text[len(d.whole):]
	if strings.HasPrefix(d.rest, ".") {
		d.fraction = tool.LeadingDigits(d.rest[1:])
		d.rest = d.rest[1+len(d.fraction):]
	}
	d.whole, d.fraction = strings.TrimLeft(d.whole, "0"), strings.TrimRight(d.fraction, "0")
	if d.whole != "" || d.fraction != "" {
		d.sign = tool.ReverseIf(negative, 1)
	}
	return d
}

func compareNumbers(a, b string) int {
	if a == b {
		return 0
	}
	x, y := parseDecimal(a), parseDecimal(b)
	return cmp.Or(x.sign-y.sign, x.sign*cmp.Or(compareDigits(x.whole, y.whole), strings.Compare(x.fraction, y.fraction)))
}

// compareDigits compares whole numbers that have no leading zeros.
func compareDigits(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }

func compareSizes(a, b string) int {
	magnitude := func(text string) int {
		d := parseDecimal(text)
		if d.rest == "" {
			return 0
		}
		return d.sign * max(strings.IndexByte("kKMGTPEZY", d.rest[0]), strings.IndexByte(" k", d.rest[0]), 0)
	}
	return cmp.Or(magnitude(a)-magnitude(b), compareNumbers(a, b))
}

var floatPrefix = lazy.Regexp(`(?i)^[-+]?(0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)`)

// maxLongFloat bounds the text given to package big, whose time is quadratic in it.
const maxLongFloat = 100

func compareFloats(a, b string) int {
	if a == b {
		return 0
	}
	a, b = leadingFloat(a), leadingFloat(b)
	x, y := parseFloat(a), parseFloat(b)
	if order := cmp.Compare(x, y); order != 0 || a == b {
		return order
	} else if math.IsNaN(x) {
		return min(len(a), 1) - min(len(b), 1) // no number comes before "nan"
	}
	return parseLongFloat(a).Cmp(parseLongFloat(b))
}

// leadingFloat returns the number that text starts with, as Go spells it, or "".
func leadingFloat(text string) string {
	text = floatPrefix().FindString(strings.TrimLeft(text, blanks))
	if strings.ContainsAny(text, "xX") && !strings.ContainsAny(text, "pP") {
		text += "p0"
	}
	return text
}

func parseFloat(number string) float64 {
	if number == "" || strings.ContainsAny(number[len(number)-1:], "nN") {
		return math.NaN() // which sorts first
	}
	f, _ := strconv.ParseFloat(number, 64) // out of range is infinite
	return f
}

// parseLongFloat has the 64 bits of the long double that GNU compares, which tell nanosecond times apart.
func parseLongFloat(number string) *big.Float {
	if len(number) <= maxLongFloat {
		if f, ok := new(big.Float).SetPrec(64).SetString(number); ok {
			return f
		}
	}
	return big.NewFloat(parseFloat(number))
}

func compareMonths(a, b string) int {
	month := func(text string) int {
		text = strings.TrimLeft(text, blanks) + "..."
		return strings.Index(" JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC", " "+strings.ToUpper(text[:3]))
	}
	return month(a) - month(b)
}

// stem is a name without suffixes such as ".tar.gz".
func stem(name string) string {
	end, alnum := len(name), posixre.Class("alnum")
	for i := end - 1; i >= 0; i-- {
		if name[i] == '.' && i+1 < end && !tool.IsDigit(name[i+1]) {
			end = i
		} else if !alnum.Has(name[i]) && name[i] != '~' {
			break
		}
	}
	return name[:end]
}

// CompareVersions orders names as sort -V does: hidden ones first, and suffixes only to break a tie.
func CompareVersions(a, b string) int {
	class := func(name string) int {
		if strings.HasPrefix("..", name) {
			return len(name)
		}
		if name[0] == '.' {
			return 3
		}
		return 4
	}
	if order := cmp.Or(class(a)-class(b), compareRuns(stem(a), stem(b))); order != 0 {
		return order
	}
	return compareRuns(a, b)
}

// compareRuns compares runs of digits as numbers, and other bytes with "~" first and letters next.
func compareRuns(a, b string) int {
	weight := func(text string) int {
		switch {
		case text == "" || tool.IsDigit(text[0]):
			return 0
		case text[0] == '~':
			return -1
		case posixre.Upper(text[0])-'A' < 26:
			return int(text[0])
		}
		return int(text[0]) + 256
	}
	for a != "" || b != "" {
		if x, y := weight(a), weight(b); x != y {
			return x - y
		} else if x != 0 {
			a, b = a[1:], b[1:]
			continue
		}
		x, y := tool.LeadingDigits(a), tool.LeadingDigits(b)
		if order := compareDigits(strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")); order != 0 {
			return order
		}
		a, b = a[len(x):], b[len(y):]
	}
	return 0
}
