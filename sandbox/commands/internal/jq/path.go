package jq

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A path is how a filter got to a value. Filters pass on nil unless someone has asked for paths.
type path struct {
	parent     *path
	key, value any
}

// step extends the path to v, if there is one, by a key that leads to child.
func (m *machine) step(p *path, v, key, child any) (*path, error) {
	if p == nil {
		return nil, nil
	}
	if !p.leadsTo(v) {
		return nil, throw("Invalid path expression near attempt to access element %s of %s", m.excerpt(key), m.excerpt(v))
	}
	return meter.Allocated(&m.Meter, &path{p, key, child}, 64), nil
}

// leadsTo is false if a filter has made up v since it last followed a key.
func (p *path) leadsTo(v any) bool { return p.value == v || isNaN(v) && isNaN(p.value) }

// eachPath calls use with the keys that lead from v to each result of f.
func (m *machine) eachPath(f filter, e *env, v any, use func(keys []any) error) error {
	return f.many(e, v, &path{value: v}, func(result any, p *path) error {
		if !p.leadsTo(result) {
			return throw("Invalid path expression with result %s", m.excerpt(result))
		}
		return use(p.keys(m))
	})
}

func (p *path) keys(m *machine) []any {
	size := 0
	for at := p; at.parent != nil; at = at.parent {
		size++
	}
	keys := meter.Slice(&m.Meter, make([]any, size))
	for i := size - 1; i >= 0; i-- {
		keys[i], p = p.key, p.parent
	}
	return keys
}

// index is .[key]. A slice is a key too: an object with a start and an end.
func (m *machine) index(v, key any) (any, error) {
	switch key := key.(type) {
	case string:
		if o, ok := v.(*object); ok {
			return o.get(m, key), nil
		} else if v == nil {
			return nil, nil
		}
	case float64, *decimal:
		if a, ok := v.(*array); ok {
			items := a.view(m)
			if i := position(key, len(items)); i >= 0 && i < len(items) {
				return items[i], nil
			}
			return nil, nil
		} else if v == nil {
			return nil, nil
		}
	case *object:
		if t := typeOf(v); t == nullType || t == arrayType || t == stringType {
			return m.slice(v, key)
		}
	case *array:
		if a, ok := v.(*array); ok {
			return m.occurrences(a.view(m), key.view(m)), nil
		}
	}
	return nil, throw("Cannot index %s with %s", typeName(v), m.describe(key))
}

// position is the place that a number names in an array, which may lie outside it.
func position(key any, size int) int {
	n, _ := toNumber(key)
	if math.IsNaN(n) {
		return -1
	} else if i := toInt(n); i >= 0 {
		return i
	}
	return toInt(n) + size
}

func (m *machine) occurrences(items, part []any) *array {
	var found []any
	for i := 0; len(part) > 0 && i+len(part) <= len(items); i++ {
		m.Step()
		if slices.EqualFunc(items[i:i+len(part)], part, m.equal) {
			found = grow(m, found, any(float64(i)))
		}
	}
	return m.newArray(found)
}

func (m *machine) slice(v any, key *object) (any, error) {
	switch v := v.(type) {
	case *array:
		items := v.all(m)
		start, end, err := m.bounds(key, len(items))
		return meter.Allocated(&m.Meter, &array{list[any]{items: items[start:end]}}, 48), err
	case string:
		start, end, err := m.bounds(key, utf8.RuneCountInString(v))
		rest := v[byteOffset(v, start):]
		return rest[:byteOffset(rest, end-start)], err
	}
	return nil, nil
}

func byteOffset(s string, characters int) int {
	for offset := range s {
		if characters == 0 {
			return offset
		}
		characters--
	}
	return len(s)
}

func (m *machine) bounds(key *object, size int) (start, end int, err error) {
	limits := [2]float64{0, float64(size)}
	for i, name := range []string{"start", "end"} {
		v := key.get(m, name)
		n, ok := toNumber(v)
		switch {
		case !ok && v != nil || key.find(m, name) < 0:
			return 0, 0, throw("Array/string slice indices must be integers")
		case !ok || math.IsNaN(n):
		case n < 0:
			limits[i] = max(n+float64(size), 0)
		default:
			limits[i] = min(n, float64(size))
		}
	}
	start = int(limits[0])
	return start, max(start, int(math.Ceil(limits[1]))), nil
}

func (m *machine) getPath(v any, keys []any) (_ any, err error) {
	for _, key := range keys {
		v, err = m.index(v, key)
		if err != nil {
			return nil, err
		}
	}
	return v, nil
}

func (m *machine) setPath(v any, keys []any, leaf any) (any, error) {
	if len(keys) == 0 {
		return leaf, nil
	}
	m.Enter(1)
	defer m.Leave(1)
	child, err := m.index(v, keys[0])
	if err == nil {
		child, err = m.setPath(child, keys[1:], leaf)
	}
	if err != nil {
		return nil, err
	}
	return m.set(v, keys[0], child)
}

// set returns v with a child replaced. The key must be one that index accepts for v.
func (m *machine) set(v, key, child any) (any, error) {
	if name, ok := key.(string); ok {
		o, _ := v.(*object)
		if o == nil {
			return m.objectOf(member{name, child}), nil
		}
		return m.withMember(o, name, child), nil
	}
	if v == nil {
		v = m.newArray(nil)
	}
	a, ok := v.(*array)
	switch {
	case !ok:
		return nil, throw("Cannot update string slices")
	case typeOf(key) == arrayType:
		return nil, throw("Cannot update field at array index of array")
	case typeOf(key) == objectType:
		return m.setSlice(a.view(m), key.(*object), child)
	case isNaN(key):
		return nil, throw("Cannot set array element at NaN index")
	}
	i := position(key, len(a.view(m)))
	if i < 0 {
		return nil, throw("Out of bounds negative array index")
	} else if i >= maxLength {
		return nil, throw("Array index too large")
	}
	return m.withItem(a, i, child), nil
}

func (m *machine) setSlice(items []any, key *object, child any) (any, error) {
	start, end, err := m.bounds(key, len(items))
	part, ok := child.(*array)
	if err != nil {
		return nil, err
	} else if !ok {
		return nil, throw("A slice of an array can only be assigned another array")
	}
	checkLength(len(items) - (end - start) + len(part.view(m)))
	return m.arrayOf(slices.Concat(items[:start], part.view(m), items[end:])...), nil
}

// deletePaths removes what all the paths lead to in v, as if at once.
func (m *machine) deletePaths(v any, paths [][]any) (any, error) {
	slices.SortFunc(paths, func(a, b []any) int {
		m.Step()
		return slices.CompareFunc(a, b, m.compare)
	})
	if len(paths) > 0 && len(paths[0]) == 0 {
		return nil, nil
	}
	return m.deleteBeneath(v, paths, 0)
}

// deleteBeneath takes sorted paths, whose first keys, as many as depth, lead to v and are not their last.
func (m *machine) deleteBeneath(v any, paths [][]any, depth int) (any, error) {
	m.Enter(2)
	defer m.Leave(2)
	var keys []any
	for len(paths) > 0 {
		key, size := paths[0][depth], 1
		for size < len(paths) && m.equal(paths[size][depth], key) {
			size++
		}
		group := paths[:size]
		paths = paths[size:]
		if len(group[0]) == depth+1 {
			keys = append(keys, key)
			continue
		}
		child, err := m.index(v, key)
		if err == nil && child == nil {
			continue
		}
		if err == nil {
			child, err = m.deleteBeneath(child, group, depth+1)
		}
		if err == nil {
			v, err = m.set(v, key, child)
		}
		if err != nil {
			return nil, err
		}
	}
	return m.deleteKeys(v, keys)
}

func (m *machine) deleteKeys(v any, keys []any) (any, error) {
	if v == nil || len(keys) == 0 {
		return v, nil
	}
	switch v := v.(type) {
	case *object:
		gone := make([]bool, len(v.view(m)))
		for _, key := range keys {
			name, ok := key.(string)
			if !ok {
				return nil, throw("Cannot delete %s field of object", typeName(key))
			} else if i := v.find(m, name); i >= 0 {
				gone[i] = true
			}
		}
		return m.newObject(without(m, v.items, gone)), nil
	case *array:
		gone := make([]bool, len(v.view(m)))
		for _, key := range keys {
			start, end, err := m.deletedRange(key, len(gone))
			if err != nil {
				return nil, err
			}
			for i := max(start, 0); i < min(end, len(gone)); i++ {
				gone[i] = true
			}
			m.Step()
		}
		return m.newArray(without(m, v.items, gone)), nil
	}
	return nil, throw("Cannot delete fields from %s", typeName(v))
}

func (m *machine) deletedRange(key any, size int) (start, end int, err error) {
	if slice, ok := key.(*object); ok {
		return m.bounds(slice, size)
	} else if typeOf(key) != numberType {
		return 0, 0, throw("Cannot delete %s element of array", typeName(key))
	}
	start = position(key, size)
	return start, start + 1, nil
}

func without[T any](m *machine, items []T, gone []bool) []T {
	kept := meter.Slice(&m.Meter, make([]T, 0, len(items)))
	for i, item := range items {
		if !gone[i] {
			kept = append(kept, item)
		}
	}
	return kept
}

// An edit makes the new value of an old one, unless that is to be deleted.
type edit func(old any) (_ any, keep bool, _ error)

// updateOne is update for the one path of a route.
func (m *machine) updateOne(route []filter, e *env, v any, change edit) (_ any, err error) {
	keys := make([]any, len(route))
	for i, key := range slices.Backward(route) {
		keys[i], err = key.one(e, v)
		if err != nil {
			return nil, err
		}
	}
	old, err := m.getPath(v, keys)
	if err != nil {
		return nil, err
	}
	changed, keep, err := change(old)
	if err != nil {
		return nil, err
	} else if !keep {
		return m.deletePaths(v, [][]any{keys})
	}
	return m.setPath(v, keys, changed)
}

// update replaces each value that target leads to by what change makes of it.
func (m *machine) update(target filter, e *env, v any, change edit) (any, error) {
	if target.route != nil {
		return m.updateOne(*target.route, e, v, change)
	}
	var deleted [][]any
	result := v
	err := m.eachPath(target, e, v, func(keys []any) error {
		old, err := m.getPath(result, keys)
		if err != nil {
			return err
		}
		changed, keep, err := change(old)
		if err == nil && keep {
			result, err = m.setPath(result, keys, changed)
		} else if err == nil {
			deleted = grow(m, deleted, keys)
		}
		return err
	})
	if err != nil || deleted == nil {
		return result, err
	}
	return m.deletePaths(result, deleted)
}
