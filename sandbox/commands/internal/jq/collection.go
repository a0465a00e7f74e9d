package jq

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

var collectionBuiltins = map[string]native{
	"type/0":   simple(func(_ *machine, v any) any { return typeName(v) }),
	"not/0":    simple(func(_ *machine, v any) any { return !isTrue(v) }),
	"error/0":  func(_ *machine, v any, _ []any) (any, error) { return nil, &thrown{v} },
	"length/0": length,
	"has/1":    has,
	"contains/1": func(m *machine, v any, args []any) (any, error) {
		if part := args[0]; typeOf(v) != typeOf(part) || typeOf(v) == booleanType && v != part {
			return nil, m.pairError(v, part, "cannot have their containment checked")
		}
		return m.contains(v, args[0]), nil
	},
	"indices/1": indices,
	"keys/0": func(m *machine, v any, _ []any) (any, error) {
		if o, ok := v.(*object); ok {
			v = m.newObject(m.sorted(o))
		}
		return m.mapChildren(v, func(key, _ any) any { return key })
	},
	"keys_unsorted/0": func(m *machine, v any, _ []any) (any, error) {
		return m.mapChildren(v, func(key, _ any) any { return key })
	},
	"to_entries/0": func(m *machine, v any, _ []any) (any, error) {
		return m.mapChildren(v, func(key, value any) any { return m.objectOf(member{"key", key}, member{"value", value}) })
	},
	"from_entries/0": fromEntries,
	"reverse/0":      reverse,
	"flatten/1":      flatten,
	"bsearch/1": on("cannot be searched from", func(m *machine, a *array, args []any) (any, error) {
		items := a.all(m)
		low, high := 0, len(items)
		for low < high { // as jq searches, which decides among equal items
			middle := (low + high) / 2
			switch order := m.compare(items[middle], args[0]); {
			case order == 0:
				return float64(middle), nil
			case order < 0:
				low = middle + 1
			default:
				high = middle
			}
		}
		return float64(-1 - low), nil
	}),
	"setpath/2": func(m *machine, v any, args []any) (any, error) {
		keys, err := m.keysOfPath(args[0])
		if err != nil {
			return nil, err
		}
		return m.setPath(v, keys, args[1])
	},
	"delpaths/1": deletePaths,

	"_sort_by/1": sorting(func(m *machine, rows []row) any { return arrayFrom(m, rows, row.itself) }),
	"_group_by/1": sorting(func(m *machine, rows []row) any {
		return arrayFrom(m, m.groups(rows), func(group []row) any { return arrayFrom(m, group, row.itself) })
	}),
	"_unique_by/1": sorting(func(m *machine, rows []row) any {
		return arrayFrom(m, m.groups(rows), func(group []row) any { return group[0].item })
	}),
	"_min_by/1": extreme(func(order int) bool { return order < 0 }),
	"_max_by/1": extreme(func(order int) bool { return order >= 0 }),
}

func length(m *machine, v any, _ []any) (any, error) {
	switch v := v.(type) {
	case nil:
		return 0.0, nil
	case bool:
		return nil, m.typeError(v, "has no length")
	case string:
		return float64(utf8.RuneCountInString(v)), nil
	case *array:
		return float64(len(v.view(m))), nil
	case *object:
		return float64(len(v.view(m))), nil
	}
	if n, _ := toNumber(v); math.Signbit(n) {
		return m.negate(v)
	}
	return v, nil
}

func has(m *machine, v any, args []any) (any, error) {
	switch v := v.(type) {
	case nil:
		return false, nil
	case *object:
		if key, ok := args[0].(string); ok {
			return v.find(m, key) >= 0, nil
		}
	case *array:
		if n, ok := toNumber(args[0]); ok {
			return n > -1 && n < float64(len(v.view(m))), nil
		}
	}
	return nil, throw("Cannot check whether %s has a %s key", typeName(v), typeName(args[0]))
}

func indices(m *machine, v any, args []any) (any, error) {
	part := args[0]
	if s, wanted, ok := pair[string](v, part); ok {
		return m.offsets(s, wanted), nil
	}
	if typeOf(v) == arrayType && typeOf(part) != arrayType {
		part = m.arrayOf(part)
	}
	return m.index(v, part)
}

// mapChildren makes an array of what convert makes of each key and value.
func (m *machine) mapChildren(v any, convert func(key, value any) any) (any, error) {
	switch v := v.(type) {
	case *object:
		return arrayFrom(m, v.all(m), func(item member) any { return convert(item.key, item.value) }), nil
	case *array:
		i := -1.0
		return arrayFrom(m, v.all(m), func(item any) any {
			i++
			return convert(i, item)
		}), nil
	}
	return nil, m.typeError(v, "has no keys")
}

func fromEntries(m *machine, v any, _ []any) (any, error) {
	var members []member
	err := m.eachChild(v, nil, func(item any, _ *path) error {
		entry, ok := item.(*object)
		if !ok {
			if _, err := m.index(item, "key"); err != nil {
				return err
			}
			return m.keyError(nil)
		}
		var key any
		for _, name := range []string{"key", "Key", "name", "Name"} {
			if !isTrue(key) {
				key = entry.get(m, name)
			}
		}
		name, ok := key.(string)
		if !ok {
			return m.keyError(key)
		}
		value := entry.get(m, "Value")
		if entry.find(m, "value") >= 0 {
			value = entry.get(m, "value")
		}
		members = grow(m, members, member{name, value})
		return nil
	})
	return m.objectOf(members...), err
}

func reverse(m *machine, v any, _ []any) (any, error) {
	if a, ok := v.(*array); ok {
		items := slices.Clone(a.view(m))
		slices.Reverse(items)
		return m.arrayOf(items...), nil
	}
	size, err := length(m, v, nil)
	if err == nil && size != 0.0 {
		_, err = m.index(v, 0.0)
	}
	return m.newArray(nil), err
}

func flatten(m *machine, v any, args []any) (any, error) {
	depth, ok := toNumber(args[0])
	if !ok || depth < 0 {
		return nil, throw("flatten depth must not be negative")
	}
	var flat []any
	var add emit
	add = func(item any, _ *path) error {
		if typeOf(item) != arrayType || depth == 0 {
			flat = grow(m, flat, item)
			return nil
		}
		m.Enter(2)
		depth--
		err := m.eachChild(item, nil, add)
		depth++
		m.Leave(2)
		return err
	}
	err := m.eachChild(v, nil, add)
	return m.newArray(flat), err
}

func deletePaths(m *machine, v any, args []any) (any, error) {
	list, ok := args[0].(*array)
	if !ok {
		return nil, throw("Paths must be specified as an array")
	}
	var paths [][]any
	for _, item := range list.all(m) {
		keys, ok := item.(*array)
		if !ok {
			return nil, throw("Path must be specified as array, not %s", typeName(item))
		}
		paths = grow(m, paths, keys.all(m))
	}
	return m.deletePaths(v, paths)
}

// A row is an item with what it is sorted by.
type row struct {
	key, item any
	place     int
}

func (r row) itself() any { return r.item }

// rows pairs each item with its key. Keys that are all arrays of one item are replaced by that,
// which compares the same, and faster.
func (m *machine) rows(items, keys *array) []row {
	rows := meter.Slice(&m.Meter, make([]row, len(items.view(m))))
	wrapped := !slices.ContainsFunc(keys.view(m), func(key any) bool {
		a, ok := key.(*array)
		return !ok || len(a.view(m)) != 1
	})
	for i, key := range keys.view(m)[:len(rows)] {
		if wrapped {
			key = key.(*array).items[0]
		}
		rows[i] = row{key, items.items[i], i}
	}
	return rows
}

func (m *machine) keyed(v, keys any) ([]row, bool) {
	items, by, ok := pair[*array](v, keys)
	if !ok || len(items.view(m)) != len(by.view(m)) {
		return nil, false
	}
	return m.rows(items, by), true
}

// sorting makes a native of a function of the sorted rows. Its argument is the keys.
func sorting(finish func(m *machine, rows []row) any) native {
	return func(m *machine, v any, args []any) (any, error) {
		rows, ok := m.keyed(v, args[0])
		if !ok {
			return nil, m.typeError(v, "cannot be sorted, as it is not an array")
		}
		slices.SortFunc(rows, func(a, b row) int {
			if order := m.compareInLoop(a.key, b.key); order != 0 {
				return order
			}
			return a.place - b.place
		})
		return finish(m, rows), nil
	}
}

// groups cuts sorted rows where the key changes.
func (m *machine) groups(rows []row) (groups [][]row) {
	for len(rows) > 0 {
		size := 1
		for size < len(rows) && m.equal(rows[0].key, rows[size].key) {
			size++
		}
		groups, rows = grow(m, groups, rows[:size]), rows[size:]
	}
	return groups
}

// extreme makes min_by or max_by of a test of how a key compares with the best so far.
func extreme(better func(order int) bool) native {
	return func(m *machine, v any, args []any) (any, error) {
		rows, ok := m.keyed(v, args[0])
		if !ok {
			return nil, m.pairError(v, args[0], "cannot be iterated over")
		}
		var best row
		for i, r := range rows {
			if i == 0 || better(m.compareInLoop(r.key, best.key)) {
				best = r
			}
		}
		return best.item, nil
	}
}
