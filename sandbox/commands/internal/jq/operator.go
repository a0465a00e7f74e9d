package jq

import (
	"math"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

type operation func(m *machine, a, b any) (any, error)

var operations = map[gojq.Operator]operation{
	gojq.OpAdd: (*machine).add, gojq.OpSub: (*machine).subtract, gojq.OpMul: (*machine).multiply,
	gojq.OpDiv: (*machine).divide, gojq.OpMod: (*machine).remainder,
	gojq.OpEq: func(m *machine, a, b any) (any, error) { return m.equal(a, b), nil },
	gojq.OpNe: func(m *machine, a, b any) (any, error) { return !m.equal(a, b), nil },
	gojq.OpLt: func(m *machine, a, b any) (any, error) { return m.compare(a, b) < 0, nil },
	gojq.OpLe: func(m *machine, a, b any) (any, error) { return m.compare(a, b) <= 0, nil },
	gojq.OpGt: func(m *machine, a, b any) (any, error) { return m.compare(a, b) > 0, nil },
	gojq.OpGe: func(m *machine, a, b any) (any, error) { return m.compare(a, b) >= 0, nil },
}

// updates are what the assignments make of the old value and their right side.
var updates = map[gojq.Operator]operation{
	gojq.OpUpdateAdd: (*machine).add, gojq.OpUpdateSub: (*machine).subtract, gojq.OpUpdateMul: (*machine).multiply,
	gojq.OpUpdateDiv: (*machine).divide, gojq.OpUpdateMod: (*machine).remainder,
	gojq.OpAssign: func(_ *machine, _, b any) (any, error) { return b, nil },
	gojq.OpUpdateAlt: func(_ *machine, a, b any) (any, error) {
		if isTrue(a) {
			return a, nil
		}
		return b, nil
	},
}

func numbers(a, b any) (x, y float64, ok bool) {
	x, ok = toNumber(a)
	y, both := toNumber(b)
	return x, y, ok && both
}

func pair[T any](a, b any) (x, y T, ok bool) {
	x, ok = a.(T)
	y, both := b.(T)
	return x, y, ok && both
}

func (m *machine) add(a, b any) (any, error) {
	if x, y, ok := numbers(a, b); ok {
		return x + y, nil
	}
	if x, y, ok := pair[string](a, b); ok {
		return m.Concat(x, y), nil
	}
	if x, y, ok := pair[*array](a, b); ok {
		return m.withItems(x, y.all(m)), nil
	}
	if x, y, ok := pair[*object](a, b); ok {
		return m.merge(x, y, false), nil
	}
	if a == nil {
		return b, nil
	} else if b == nil {
		return a, nil
	}
	return nil, m.pairError(a, b, "cannot be added")
}

// merge adds the members of b to a. If deep, it merges two objects under one key too.
func (m *machine) merge(a, b *object, deep bool) *object {
	m.Enter(1)
	defer m.Leave(1)
	for _, item := range b.all(m) {
		if deep {
			if x, y, ok := pair[*object](a.get(m, item.key), item.value); ok {
				item.value = m.merge(x, y, true)
			}
		}
		a = m.withMember(a, item.key, item.value)
	}
	return a
}

func (m *machine) subtract(a, b any) (any, error) {
	if x, y, ok := numbers(a, b); ok {
		return x - y, nil
	}
	x, y, ok := pair[*array](a, b)
	if !ok {
		return nil, m.pairError(a, b, "cannot be subtracted")
	}
	unwanted := slices.Clone(y.view(m))
	slices.SortFunc(unwanted, m.compareInLoop)
	kept := slices.DeleteFunc(slices.Clone(x.view(m)), func(item any) bool {
		_, found := slices.BinarySearchFunc(unwanted, item, m.compareInLoop)
		return found
	})
	return m.arrayOf(kept...), nil
}

func (m *machine) compareInLoop(a, b any) int {
	m.Step()
	return m.compare(a, b)
}

func (m *machine) multiply(a, b any) (any, error) {
	if x, y, ok := numbers(a, b); ok {
		return x * y, nil
	}
	if x, y, ok := pair[*object](a, b); ok {
		return m.merge(x, y, true), nil
	}
	text, times := a, b
	if typeOf(a) == numberType {
		text, times = b, a
	}
	s, isString := text.(string)
	n, isNumber := toNumber(times)
	switch {
	case !isString || !isNumber:
		return nil, m.pairError(a, b, "cannot be multiplied")
	case n < 0 || math.IsNaN(n):
		return nil, nil
	}
	meter.Fit(toInt(float64(toInt(n)) * float64(len(s))))
	return m.String(strings.Repeat(s, toInt(n))), nil
}

func (m *machine) divide(a, b any) (any, error) {
	if x, y, ok := pair[string](a, b); ok {
		return m.split(x, y), nil
	}
	x, y, ok := numbers(a, b)
	if !ok {
		return nil, m.pairError(a, b, "cannot be divided")
	} else if y == 0 {
		return nil, m.pairError(a, b, "cannot be divided because the divisor is zero")
	}
	return x / y, nil
}

func (m *machine) split(s, separator string) *array {
	var parts []any
	if s != "" {
		for part := range strings.SplitSeq(s, separator) {
			parts = grow(m, parts, any(part))
		}
	}
	return m.newArray(parts)
}

func (m *machine) remainder(a, b any) (any, error) {
	x, y, ok := numbers(a, b)
	switch {
	case !ok:
		return nil, m.pairError(a, b, "cannot be divided (remainder)")
	case math.IsNaN(x) || math.IsNaN(y):
		return math.NaN(), nil
	case toInt64(y) == 0:
		return nil, m.pairError(a, b, "cannot be divided (remainder) because the divisor is zero")
	}
	return float64(toInt64(x) % toInt64(y)), nil
}

func toInt64(n float64) int64 {
	if n >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(max(n, math.MinInt64))
}
