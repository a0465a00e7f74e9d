package posixre

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A CharClass is a named set of characters, such as "alpha".
type CharClass struct {
	ascii  [256]bool
	bounds string                // of its ASCII ranges, in pairs
	tables []*unicode.RangeTable // its members beyond ASCII
	// text is the class, or its complement, as the inside of brackets for package regexp.
	text map[classForm]func() string
}

type classForm struct{ asciiOnly, negated bool }

func table(bounds ...uint16) *unicode.RangeTable {
	t := new(unicode.RangeTable)
	for ; len(bounds) > 0; bounds = bounds[2:] {
		t.R16 = append(t.R16, unicode.Range16{Lo: bounds[0], Hi: bounds[1], Stride: 1})
	}
	return t
}

// The tables follow glibc's C.UTF-8, in which other scripts' digits are letters, and a space that
// does not break is no space.
var (
	letters        = []*unicode.RangeTable{unicode.L, unicode.Nd, unicode.Nl, unicode.Other_Alphabetic}
	blanks         = table(0x1680, 0x1680, 0x2000, 0x2006, 0x2008, 0x200a, 0x205f, 0x205f, 0x3000, 0x3000)
	noBreakSpaces  = table(0xa0, 0xa0, 0x2007, 0x2007, 0x202f, 0x202f)
	lineSeparators = table(0x2028, 0x2029)
	accents        = table(0x300, 0x344, 0x346, 0x362, 0xfe00, 0xfe0f)

	classes = map[string]*CharClass{
		"alnum": newClass("09AZaz", letters...),
		"alpha": newClass("AZaz", letters...),
		"blank": newClass("\t\t  ", blanks),
		"cntrl": newClass("\x00\x1f\x7f\x7f", unicode.Cc, lineSeparators),
		"digit": newClass("09"),
		"graph": newClass("!~", unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co, noBreakSpaces),
		"lower": newClass("az", unicode.Ll, unicode.Other_Lowercase),
		"print": newClass(" ~", unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co, unicode.Zs),
		"punct": newClass("!/:@[`{~", unicode.P, unicode.S, unicode.No, unicode.Me, unicode.Cf, unicode.Co, noBreakSpaces, accents),
		"space": newClass("\t\r  ", blanks, lineSeparators),
		"upper": newClass("AZ", unicode.Lu, unicode.Lt, unicode.Other_Uppercase),
		"word":  posixWords,

		"xdigit": newClass("09AFaf"),
	}
	posixWords    = newClass("09AZ__az", letters...)
	unicodeWords  = newClass("09AZ__az", append([]*unicode.RangeTable{unicode.M, unicode.Pc}, letters...)...)
	unicodeDigits = newClass("09", unicode.Nd)
	unicodeSpaces = newClass("\t\r  ", unicode.White_Space)
)

func newClass(bounds string, tables ...*unicode.RangeTable) *CharClass {
	c := &CharClass{bounds: bounds, tables: tables, text: map[classForm]func() string{}}
	for ; bounds != ""; bounds = bounds[2:] {
		for b := bounds[0]; b <= bounds[1]; b++ {
			c.ascii[b] = true
		}
	}
	for _, form := range []classForm{{false, false}, {false, true}, {true, false}, {true, true}} {
		c.text[form] = sync.OnceValue(func() string { return c.format(form) })
	}
	return c
}

// Class returns a named class, or nil.
func Class(name string) *CharClass { return classes[name] }

// Has reports whether b is an ASCII member.
func (c *CharClass) Has(b byte) bool { return c.ascii[b] }

// HasRune reports whether r is a member in UTF-8.
func (c *CharClass) HasRune(r rune) bool {
	if r < utf8.RuneSelf {
		return c.ascii[byte(r)]
	}
	return unicode.In(r, c.tables...)
}

func (c *CharClass) format(form classForm) string {
	var ranges strings.Builder
	add := func(from, to, stride rune) {
		if stride == 1 {
			ranges.WriteString(rangeText(from, to))
			return
		}
		for r := from; r <= to; r += stride {
			ranges.WriteString(runeText(r))
		}
	}
	for i := 0; i < len(c.bounds); i += 2 {
		add(rune(c.bounds[i]), rune(c.bounds[i+1]), 1)
	}
	for i := 0; i < len(c.tables) && !form.asciiOnly; i++ {
		for _, r := range c.tables[i].R16 {
			if r.Hi >= utf8.RuneSelf {
				add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
			}
		}
		for _, r := range c.tables[i].R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	opening := "["
	if form.negated {
		opening = "[^"
	}
	// The parser sorts, joins and negates the ranges, and is quicker on its own result.
	tree, err := syntax.Parse(opening+ranges.String()+"]", syntax.Perl)
	if err != nil {
		panic(err)
	}
	ranges.Reset()
	for i := 0; i < len(tree.Rune); i += 2 {
		add(tree.Rune[i], tree.Rune[i+1], 1)
	}
	return ranges.String()
}

func rangeText(from, to rune) string {
	if from == to {
		return runeText(from)
	}
	return runeText(from) + "-" + runeText(to)
}

// runeText is a character for package regexp, inside brackets or out.
func runeText(r rune) string {
	if syntax.IsWordChar(r) || r >= utf8.RuneSelf && utf8.ValidRune(r) {
		return string(r)
	}
	return fmt.Sprintf(`\x{%x}`, r)
}
