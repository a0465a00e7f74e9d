package sort

import (
	"cmp"
	"math"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// sortKey is a part of a line and how to compare it.
type sortKey struct {
	from, to         keyBound
	separator        string // empty for the edge between a non-blank and a blank
	order            order
	reverse          bool
	fold, dictionary bool
}

// keyBound counts from 1. Field 0 is the end of the line, and char 0 the end of the field.
type keyBound struct {
	field, char int
	skipBlanks  bool
}

var lineStart = keyBound{field: 1, char: 1}

const (
	blanks      = " \t\n"
	keyModifier = "bdfghMnrV"
)

var keySyntax = lazy.Regexp(`^(\d+)(?:\.(\d+))?([a-zA-Z]*)(?:,(\d+)(?:\.(\d+))?([a-zA-Z]*))?$`)

// sortKeys returns at least one key. The last resort is the whole line, unless that is the key already.
func sortKeys(c *tool.Call) (keys []sortKey, err error) {
	separator := strings.Replace(c.Value("t", ""), `\0`, "\x00", 1)
	if c.Has("t") && len(separator) != 1 {
		return nil, tool.Problem("the separator %s is not one byte", separator)
	}
	global := ""
	for _, letter := range keyModifier {
		global += c.Last(string(letter)).Name
	}
	specs := c.Values("k")
	if specs == nil {
		specs = []string{"1"}
	}
	keys = make([]sortKey, len(specs))
	for i := 0; i < len(keys) && err == nil; i++ {
		keys[i].separator = separator
		err = keys[i].parse(specs[i], global)
	}
	if !c.Has("u", "s") && (c.Has("k") || strings.Trim(global, "r") != "") {
		keys = append(keys, sortKey{from: lineStart, order: byteOrder, reverse: c.Has("r")})
	}
	return keys, err
}

// parse reads the value of -k. A key with no modifier of its own has the global ones.
func (k *sortKey) parse(spec, global string) error {
	m := keySyntax().FindStringSubmatch(spec)
	if m == nil {
		return tool.Problem("invalid key %s", spec)
	}
	if m[3]+m[6] == "" {
		m[3], m[6] = global, global
	}
	bound := func(field, char, modifiers string) (b keyBound) {
		b.field, _ = tool.ParseCount(field)
		b.char, _ = tool.ParseCount(char)
		b.skipBlanks = strings.Contains(modifiers, "b")
		return b
	}
	k.from, k.to = bound(m[1], cmp.Or(m[2], "1"), m[3]), bound(m[4], m[5], m[6])
	if k.from.field == 0 || k.from.char == 0 || m[4] != "" && k.to.field == 0 {
		return tool.Problem("invalid key %s: counting starts at 1", spec)
	}
	k.order = byteOrder
	var chosen rune
	for _, letter := range m[3] + m[6] {
		k.reverse, k.fold, k.dictionary = k.reverse || letter == 'r', k.fold || letter == 'f', k.dictionary || letter == 'd'
		switch order, ok := keyOrders[letter]; {
		case !strings.ContainsRune(keyModifier, letter):
			return tool.Problem("unsupported key modifier %s", string(letter))
		case ok && chosen != 0 && chosen != letter:
			return tool.Problem("options %s are incompatible", "-"+string(chosen)+string(letter))
		case ok:
			k.order, chosen = order, letter
		}
	}
	return nil
}

func (k *sortKey) compare(a, b string) int { return tool.ReverseIf(k.reverse, k.order.compare(a, b)) }

func (k *sortKey) rankOf(key string) uint64 {
	if k.reverse {
		return math.MaxUint64 - inexact - k.order.rank(key) // which is as exact as it was
	}
	return k.order.rank(key)
}

// of returns the key of a line.
func (k *sortKey) of(line string) string {
	start, end := 0, len(line)
	if k.from != lineStart {
		start = k.locate(line, k.from, k.from.char-1)
	}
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
		if !k.dictionary || posixre.Class("alnum").Has(b) || tool.IsBlank(b) {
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
	for b.skipBlanks && at < len(line) && tool.IsBlank(line[at]) {
		at++
	}
	return min(at+chars, len(line))
}

func (k *sortKey) fieldEnd(line string, start int) int {
	if k.separator == "" {
		return start + tool.BlankFieldLen(line[start:])
	}
	field, _, _ := strings.Cut(line[start:], k.separator)
	return start + len(field)
}
