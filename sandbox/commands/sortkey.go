package commands

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/posixre"
)

// sortKey is a part of a line and how to compare it.
type sortKey struct {
	from, to         keyBound
	separator        string // empty for the edge between a non-blank and a blank
	order            func(a, b string) int
	reverse          bool
	fold, dictionary bool
}

// keyBound counts from 1. Field 0 is the end of the line, and char 0 the end of the field.
type keyBound struct {
	field, char int
	skipBlanks  bool
}

const (
	blanks      = " \t\n"
	keyModifier = "bdfghMnrV"
)

var (
	keySyntax = regexp.MustCompile(`^(\d+)(?:\.(\d+))?([a-zA-Z]*)(?:,(\d+)(?:\.(\d+))?([a-zA-Z]*))?$`)
	keyOrders = map[rune]func(a, b string) int{
		'g': compareFloats, 'h': compareSizes, 'M': compareMonths, 'n': compareNumbers, 'V': compareVersions,
	}
)

// sortKeys returns at least one key.
func sortKeys(c *call) (keys []sortKey, err error) {
	separator := strings.Replace(c.value("t", ""), `\0`, "\x00", 1)
	if c.has("t") && len(separator) != 1 {
		return nil, problem("the separator %s is not one byte", separator)
	}
	global := ""
	for _, letter := range keyModifier {
		global += c.last(string(letter)).name
	}
	specs := c.values("k")
	if specs == nil {
		specs = []string{"1"}
	}
	keys = make([]sortKey, len(specs))
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i].separator = separator
		err = keys[i].parse(specs[i], global)
	}
	return keys, err
}

// parse reads the value of -k. A key with no modifier of its own has the global ones.
func (k *sortKey) parse(spec, global string) error {
	m := keySyntax.FindStringSubmatch(spec)
	if m == nil {
		return problem("invalid key %s", spec)
	}
	if m[3]+m[6] == "" {
		m[3], m[6] = global, global
	}
	bound := func(field, char, modifiers string) (b keyBound) {
		b.field, _ = parseCount(field)
		b.char, _ = parseCount(char)
		b.skipBlanks = strings.Contains(modifiers, "b")
		return b
	}
	k.from, k.to = bound(m[1], cmp.Or(m[2], "1"), m[3]), bound(m[4], m[5], m[6])
	if k.from.field == 0 || k.from.char == 0 || m[4] != "" && k.to.field == 0 {
		return problem("invalid key %s: counting starts at 1", spec)
	}
	k.order = strings.Compare
	var chosen rune
	for _, letter := range m[3] + m[6] {
		k.reverse, k.fold, k.dictionary = k.reverse || letter == 'r', k.fold || letter == 'f', k.dictionary || letter == 'd'
		switch order := keyOrders[letter]; {
		case !strings.ContainsRune(keyModifier, letter):
			return problem("unsupported key modifier %s", string(letter))
		case order != nil && chosen != 0 && chosen != letter:
			return problem("options %s are incompatible", "-"+string(chosen)+string(letter))
		case order != nil:
			k.order, chosen = order, letter
		}
	}
	return nil
}

func (k *sortKey) compare(a, b string) int { return reverseIf(k.reverse, k.order(a, b)) }

// of returns the key of a line.
func (k *sortKey) of(line string) string {
	start, end := k.locate(line, k.from, k.from.char-1), len(line)
	if k.to.char > 0 {
		end = k.locate(line, k.to, k.to.char)
	} else if k.to.field > 0 {
		end = k.fieldEnd(line, k.locate(line, keyBound{field: k.to.field}, 0))
	}
	key := line[start:max(start, end)]
	if !k.fold && !k.dictionary {
		return key
	}
	kept := make([]byte, 0, len(key))
	for _, b := range []byte(key) {
		if k.fold {
			b = posixre.Upper(b)
		}
		if !k.dictionary || posixre.Class("alnum").Has(b) || isBlank(b) {
			kept = append(kept, b)
		}
	}
	return string(kept)
}

// locate returns the offset that lies chars bytes into a bound's field.
func (k *sortKey) locate(line string, b keyBound, chars int) (at int) {
	for field := 1; field < b.field && at < len(line); field++ {
		at = min(k.fieldEnd(line, at)+len(k.separator), len(line))
	}
	for b.skipBlanks && at < len(line) && isBlank(line[at]) {
		at++
	}
	return min(at+chars, len(line))
}

func (k *sortKey) fieldEnd(line string, start int) int {
	if k.separator == "" {
		return start + blankFieldLen(line[start:])
	}
	field, _, _ := strings.Cut(line[start:], k.separator)
	return start + len(field)
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

// blankFieldLen is the length of the blanks that start text and of the word after them.
func blankFieldLen[T string | []byte](text T) (n int) {
	for n < len(text) && isBlank(text[n]) {
		n++
	}
	for n < len(text) && !isBlank(text[n]) {
		n++
	}
	return n
}

// decimal is a number of any length, without the zeros that do not count.
type decimal struct {
	sign                  int
	whole, fraction, rest string
}

func parseDecimal(text string) (d decimal) {
	for text != "" && isBlank(text[0]) {
		text = text[1:]
	}
	text, negative := strings.CutPrefix(text, "-")
	d.whole = leadingDigits(text)
	if d.rest = text[len(d.whole):]; strings.HasPrefix(d.rest, ".") {
		d.fraction = leadingDigits(d.rest[1:])
		d.rest = d.rest[1+len(d.fraction):]
	}
	if d.whole, d.fraction = strings.TrimLeft(d.whole, "0"), strings.TrimRight(d.fraction, "0"); d.whole != "" || d.fraction != "" {
		d.sign = reverseIf(negative, 1)
	}
	return d
}

func compareNumbers(a, b string) int {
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

var floatPrefix = regexp.MustCompile(`^[-+]?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:inf))`)

func compareFloats(a, b string) int {
	value := func(text string) float64 {
		if text = floatPrefix.FindString(strings.TrimLeft(text, blanks)); text == "" {
			return math.NaN() // which sorts first
		}
		f, _ := strconv.ParseFloat(text, 64) // out of range is infinite
		return f
	}
	return cmp.Compare(value(a), value(b))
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
		if name[i] == '.' && i+1 < end && !isDigit(name[i+1]) {
			end = i
		} else if !alnum.Has(name[i]) && name[i] != '~' {
			break
		}
	}
	return name[:end]
}

// compareVersions orders names as sort -V does: hidden ones first, and suffixes only to break a tie.
func compareVersions(a, b string) int {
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
		case text == "" || isDigit(text[0]):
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
		x, y := leadingDigits(a), leadingDigits(b)
		if order := compareDigits(strings.TrimLeft(x, "0"), strings.TrimLeft(y, "0")); order != 0 {
			return order
		}
		a, b = a[len(x):], b[len(y):]
	}
	return 0
}
