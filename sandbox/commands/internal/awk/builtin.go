package awk

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A builtin is a function of the language. It compiles a call from its arguments, among which those
// that were left out are nil, unless it takes any number.
type builtin struct {
	least, most int
	compile     func(c *compiler, args []*node) func() value
}

const anyNumber = math.MaxInt

// The names of POSIX's builtins are reserved. A program may use those of gawk's extensions for its own.
var builtins, extensions map[string]builtin

func init() { // as they refer to the compiler, which refers to them
	builtins = map[string]builtin{
		"atan2": {2, 2, eager(func(_ *machine, v []value) value { return number(math.Atan2(v[0].num(), v[1].num())) })},
		"cos":   {1, 1, mathematical(math.Cos)},
		"exp":   {1, 1, partial(math.Exp, "exp result out of range")},
		"int":   {1, 1, mathematical(math.Trunc)},
		"log":   {1, 1, partial(math.Log, "log argument out of domain")},
		"sin":   {1, 1, mathematical(math.Sin)},
		"sqrt":  {1, 1, partial(math.Sqrt, "sqrt argument out of domain")},
		"rand":  {0, 0, eager(func(m *machine, _ []value) value { return number(m.random.Float64()) })},
		"srand": {0, 1, eager(srand)},

		"gsub":    {2, 3, compileSub(everyMatch)},
		"index":   {2, 2, compileIndex},
		"length":  {0, 1, compileLength},
		"match":   {2, 3, compileMatch},
		"split":   {2, 4, compileSplit},
		"sprintf": {1, anyNumber, eager(sprintf)},
		"sub":     {2, 3, compileSub(1)},
		"substr":  {2, 3, eager(substr)},
		"tolower": {1, 1, eager(func(m *machine, v []value) value { return text(m.toLower(m.str(v[0]))) })},
		"toupper": {1, 1, eager(func(m *machine, v []value) value { return text(m.mapCase(m.str(v[0]), unicode.ToUpper)) })},

		"close":  {1, 1, eager(func(m *machine, v []value) value { return number(float64(m.closeNamed(m.str(v[0])))) })},
		"fflush": {0, 1, eager(fflush)},
		"system": {1, 1, eager(system)},
	}
	extensions = map[string]builtin{
		"and":      {2, anyNumber, bitwise(func(a, b uint64) uint64 { return a & b })},
		"or":       {2, anyNumber, bitwise(func(a, b uint64) uint64 { return a | b })},
		"xor":      {2, anyNumber, bitwise(func(a, b uint64) uint64 { return a ^ b })},
		"lshift":   {2, 2, bitwise(func(a, b uint64) uint64 { return a << b })},
		"rshift":   {2, 2, bitwise(func(a, b uint64) uint64 { return a >> b })},
		"compl":    {1, 1, eager(func(_ *machine, v []value) value { return number(float64(^bits(v[0]) & (1<<53 - 1))) })},
		"asort":    {1, 3, compileSort(false, "@val_type_asc")},
		"asorti":   {1, 3, compileSort(true, "@ind_str_asc")},
		"gensub":   {3, 4, compileGensub},
		"patsplit": {2, 4, compilePatsplit},
		"isarray":  {1, 1, inspect(func(c *cell) value { return number(oneIf(c.isArray())) })},
		"typeof":   {1, 1, inspect(typeOf)},
		"strtonum": {1, 1, eager(strtonum)},
		"mktime":   {1, 2, eager(mktime)},
		"strftime": {0, 3, eager(strftime)},
		"systime":  {0, 0, eager(func(*machine, []value) value { return now() })},
	}
}

func (c *compiler) builtinCall(n *node, b builtin) func() value {
	if len(n.args) < b.least {
		c.fail(n, "the function has too few arguments: %s takes at least %d", n.text, b.least)
	}
	if len(n.args) > b.most {
		c.fail(n, "the function has too many arguments: %s takes at most %d", n.text, b.most)
	}
	args := n.args
	for b.most != anyNumber && len(args) < b.most {
		args = append(args, nil)
	}
	return b.compile(c, args)
}

// eager makes a builtin of a function of the values of the arguments that were given.
func eager(f func(m *machine, args []value) value) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		for len(args) > 0 && args[len(args)-1] == nil {
			args = args[:len(args)-1]
		}
		m, values := c.machine, each(args, c.value)
		return func() value {
			base := m.push(values)
			result := f(m, m.stack[base:])
			m.pop(base)
			return result
		}
	}
}

func mathematical(f func(float64) float64) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		operand := c.number(args[0])
		return func() value { return number(f(operand())) }
	}
}

// partial is mathematical for a function that has no result for some numbers. It warns of those, as gawk does.
func partial(f func(float64) float64, warning string) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		m, operand := c.machine, c.number(args[0])
		return func() value {
			x := operand()
			result := f(x)
			if math.IsNaN(result) && !math.IsNaN(x) || math.IsInf(result, 1) && !math.IsInf(x, 1) {
				m.call.Note("warning: %v", m.locate(fmt.Errorf("%s: %g", warning, x)))
			}
			return number(result)
		}
	}
}

func bitwise(f func(a, b uint64) uint64) func(*compiler, []*node) func() value {
	return eager(func(_ *machine, args []value) value {
		result := bits(args[0])
		for _, v := range args[1:] {
			result = f(result, bits(v))
		}
		return number(float64(result))
	})
}

func bits(v value) uint64 {
	n := v.num()
	if n < 0 {
		meter.Halt(errors.New("the bit functions do not take negative numbers"))
	}
	return uint64(n)
}

// inspect makes a builtin of a function of one thing that may be an array.
func inspect(f func(*cell) value) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		if hasCell(args[0]) {
			place := c.cell(args[0])
			return func() value { return f(place()) }
		}
		source := c.value(args[0])
		var temporary cell
		return func() value {
			temporary.value = source()
			return f(&temporary)
		}
	}
}

func typeOf(c *cell) value {
	if c.isArray() {
		return text("array")
	}
	if _, isNumber := c.asNumber(); !isNumber {
		return text("string")
	}
	return text([...]string{unset: "untyped", numeric: "number", input: "strnum"}[c.kind])
}

func compileLength(c *compiler, args []*node) func() value {
	m := c.machine
	return inspect(func(subject *cell) value {
		if subject.isArray() {
			return number(float64(subject.array.size))
		}
		return number(float64(m.length(m.str(subject.value))))
	})(c, []*node{orRecord(args[0])})
}

func compileSort(subscripts bool, usual string) func(*compiler, []*node) func() value {
	return func(c *compiler, args []*node) func() value {
		m, source := c.machine, c.array(args[0])
		target, order := source, func() string { return usual }
		if args[1] != nil {
			target = c.array(args[1])
		}
		if args[2] != nil {
			order = c.text(args[2])
		}
		return func() value { return number(float64(m.sortInto(target(), source(), order(), subscripts))) }
	}
}

// length counts the characters of s. A byte that is not valid UTF-8 counts as one.
func (m *machine) length(s string) int {
	if m.call.Bytes || m.isASCII(s) {
		return len(s)
	}
	return utf8.RuneCountInString(s)
}

// isASCII remembers the last long text that was, so that a loop over its characters takes linear time.
func (m *machine) isASCII(s string) bool {
	if len(s) > 32 && s == m.ascii {
		return true
	}
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	if len(s) > 32 {
		m.ascii = s
	}
	return true
}

// offset returns the bytes that the first characters of s take.
func (m *machine) offset(s string, characters int) int {
	if m.call.Bytes || characters >= len(s) {
		return min(characters, len(s))
	}
	for offset := range s {
		if characters == 0 {
			return offset
		}
		characters--
	}
	return len(s)
}

// A cursor is the place in a text at which substr last started.
type cursor struct {
	text               string
	characters, offset int
}

// seek is offset for a loop that moves through one long text.
func (m *machine) seek(s string, characters int) int {
	if m.call.Bytes || characters < 32 {
		return m.offset(s, characters)
	}
	at := &m.cursor
	if at.text != s {
		*at = cursor{text: s}
	}
	for at.characters > characters {
		_, size := utf8.DecodeLastRuneInString(s[:at.offset])
		at.characters, at.offset = at.characters-1, at.offset-size
	}
	for at.characters < characters && at.offset < len(s) {
		_, size := utf8.DecodeRuneInString(s[at.offset:])
		at.characters, at.offset = at.characters+1, at.offset+size
	}
	return at.offset
}

func substr(m *machine, args []value) value {
	s := m.str(args[0])
	s = s[m.seek(s, max(toInt(args[1].num()), 1)-1):]
	if len(args) > 2 {
		s = s[:m.offset(s, max(toInt(args[2].num()), 0))]
	}
	return text(s)
}

func compileIndex(c *compiler, args []*node) func() value {
	if args[1].kind == tRegexp {
		c.fail(args[1], "index does not take a regular expression; use match")
	}
	return eager(index)(c, args)
}

func index(m *machine, args []value) value {
	s := m.folded(m.str(args[0]))
	before, _, found := strings.Cut(s, m.folded(m.str(args[1])))
	if !found {
		return number(0)
	}
	return number(float64(m.length(before) + 1))
}

func (m *machine) toLower(s string) string { return m.mapCase(s, unicode.ToLower) }

// mapCase keeps the bytes that are no characters.
func (m *machine) mapCase(s string, change func(rune) rune) string {
	var small [64]byte
	out := small[:0]
	for i, r := range s {
		if r < utf8.RuneSelf {
			out = append(out, byte(change(r)))
			continue
		}
		_, size := utf8.DecodeRuneInString(s[i:])
		if m.call.Bytes || size == 1 {
			out = append(out, s[i:i+size]...)
		} else {
			out = utf8.AppendRune(out, change(r))
		}
	}
	return m.String(string(out))
}

func sprintf(m *machine, args []value) value {
	out := m.format(m.scratch[:0], m.str(args[0]), args[1:])
	m.keepScratch(out)
	return text(m.String(string(out)))
}

func strtonum(m *machine, args []value) value {
	if args[0].kind == numeric {
		return args[0]
	}
	return number(parseLiteral(strings.TrimSpace(m.str(args[0]))))
}

func srand(m *machine, args []value) value {
	previous := m.seed
	if len(args) == 0 {
		args = []value{now()}
	}
	m.reseed(math.Trunc(args[0].num()))
	return number(previous)
}

func (m *machine) reseed(seed float64) {
	m.seed, m.random = seed, rand.New(rand.NewPCG(math.Float64bits(seed), 0))
}

func fflush(m *machine, args []value) value {
	name := ""
	if len(args) > 0 {
		name = m.str(args[0])
	}
	return number(float64(m.flushNamed(name)))
}

func system(m *machine, args []value) value {
	status := m.call.RunChild(m.call.Ctx, m.shell(m.str(args[0])))
	meter.Check(m.call.Ctx.Err())
	return number(float64(status))
}

func now() value { return number(float64(time.Now().Unix())) }

// checkZone halts if the program needs a time zone other than UTC. It does not if the argument at utc is true.
func (m *machine) checkZone(args []value, utc int) {
	if len(args) <= utc || !args[utc].isTrue() {
		meter.Check(m.call.CheckZone())
	}
}

func strftime(m *machine, args []value) value {
	m.checkZone(args, 2)
	format, when := "%a %b %e %H:%M:%S %Z %Y", now()
	if len(args) > 0 {
		format = m.str(args[0])
	}
	if len(args) > 1 {
		when = args[1]
	}
	return text(m.FormatTime(time.Unix(int64(when.num()), 0), format))
}

func mktime(m *machine, args []value) value {
	m.checkZone(args, 1)
	words := strings.Fields(m.str(args[0]))
	var parts [6]int
	if len(words) < len(parts) {
		return number(-1)
	}
	for i := range parts {
		part, err := strconv.Atoi(words[i])
		if err != nil {
			return number(-1)
		}
		parts[i] = part
	}
	return number(float64(time.Date(parts[0], time.Month(parts[1]), parts[2], parts[3], parts[4], parts[5], 0, time.UTC).Unix()))
}
