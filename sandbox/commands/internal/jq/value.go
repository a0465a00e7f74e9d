package jq

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A value is nil, a bool, a float64, a *decimal, a string of valid UTF-8, an *array or an *object.

const maxLength = 1 << 25

var errLongList = fmt.Errorf("an array or object exceeds the limit of %d items", maxLength)

func checkLength(length int) {
	if length > maxLength {
		meter.Halt(errLongList)
	}
}

// The types, in their order.
const (
	nullType = iota
	booleanType
	numberType
	stringType
	arrayType
	objectType
)

func typeOf(v any) int {
	switch v.(type) {
	case nil:
		return nullType
	case bool:
		return booleanType
	case string:
		return stringType
	case *array:
		return arrayType
	case *object:
		return objectType
	}
	return numberType
}

var typeNames = [...]any{"null", "boolean", "number", "string", "array", "object"}

func typeName(v any) any { return typeNames[typeOf(v)] }

func isTrue(v any) bool { return v != nil && v != false }

func toNumber(v any) (float64, bool) {
	switch v := v.(type) {
	case float64:
		return v, true
	case *decimal:
		return v.nearest, true
	}
	return 0, false
}

// toInt cuts off the fraction of n, and brings it into a range in which sums cannot overflow.
func toInt(n float64) int {
	if math.IsNaN(n) {
		return 0
	}
	return int(max(min(n, 1<<29), -1<<29))
}

// validText replaces what is not UTF-8.
func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return string([]rune(s))
}

// A thrown is an error that try can catch.
type thrown struct{ value any }

func (t *thrown) Error() string { return fmt.Sprint(t.value) }

func throw(format string, args ...any) error { return &thrown{fmt.Sprintf(format, args...)} }

// typeError is an error about a value, which it shows in front of the complaint.
func (m *machine) typeError(v any, complaint string) error {
	return throw("%s %s", m.describe(v), complaint)
}

func (m *machine) pairError(a, b any, complaint string) error {
	return throw("%s and %s %s", m.describe(a), m.describe(b), complaint)
}

func (m *machine) describe(v any) string {
	return fmt.Sprintf("%s (%s)", typeName(v), m.excerpt(v))
}

// compare orders two values. NaN is less than any number, itself included.
func (m *machine) compare(a, b any) int {
	if order := typeOf(a) - typeOf(b); order != 0 {
		return order
	}
	switch a := a.(type) {
	case nil:
		return 0
	case bool:
		if a == b {
			return 0
		} else if a {
			return 1
		}
		return -1
	case string:
		return strings.Compare(a, b.(string))
	case *array:
		m.Enter(2)
		defer m.Leave(2)
		return slices.CompareFunc(a.view(m), b.(*array).view(m), m.compare)
	case *object:
		m.Enter(2)
		defer m.Leave(2)
		x, y := m.sorted(a), m.sorted(b.(*object))
		if order := slices.CompareFunc(x, y, byKey); order != 0 {
			return order
		}
		return slices.CompareFunc(x, y, func(a, b member) int { return m.compare(a.value, b.value) })
	}
	return compareNumbers(a, b)
}

func compareNumbers(a, b any) int {
	x, _ := toNumber(a)
	y, _ := toNumber(b)
	if math.IsNaN(x) {
		return -1
	}
	exactA, _ := a.(*decimal)
	exactB, _ := b.(*decimal)
	if x == y && exactA != nil && exactB != nil && exactA.text != exactB.text {
		return exactA.precise().Cmp(exactB.precise())
	}
	return cmp.Compare(x, y)
}

// precise tells apart numbers of up to 300 digits.
func (d *decimal) precise() *big.Float {
	if len(d.text) <= 300 {
		if f, ok := new(big.Float).SetPrec(1024).SetString(d.text); ok {
			return f
		}
	}
	return big.NewFloat(d.nearest)
}

func byKey(a, b member) int { return strings.Compare(a.key, b.key) }

// sorted returns the members in the order of their keys.
func (m *machine) sorted(o *object) []member {
	members := o.all(m)
	if !slices.IsSortedFunc(members, byKey) {
		members = meter.Slice(&m.Meter, slices.Clone(members))
		slices.SortFunc(members, byKey)
	}
	return members
}

func (m *machine) equal(a, b any) bool {
	if s, ok := a.(string); ok {
		return s == b
	}
	return m.compare(a, b) == 0
}

// contains is the builtin, for values that may be of different types.
func (m *machine) contains(a, b any) bool {
	if typeOf(a) != typeOf(b) {
		return false
	}
	m.Enter(2)
	defer m.Leave(2)
	switch a := a.(type) {
	case string:
		return strings.Contains(a, b.(string))
	case *array:
		return !slices.ContainsFunc(b.(*array).view(m), func(wanted any) bool {
			m.Step()
			return !slices.ContainsFunc(a.view(m), func(item any) bool { return m.contains(item, wanted) })
		})
	case *object:
		return !slices.ContainsFunc(b.(*object).view(m), func(wanted member) bool {
			i := a.find(m, wanted.key)
			return i < 0 || !m.contains(a.items[i].value, wanted.value)
		})
	}
	return m.equal(a, b)
}
