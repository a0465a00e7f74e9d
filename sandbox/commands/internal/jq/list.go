package jq

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

// A list holds the items of an array or an object, and looks immutable. Yet a filter that changes
// a long one again and again, as reduce does, must not copy it each time. So a new version takes
// over the items and changes them in place, and the old one keeps only how to undo that. It gets
// items of its own again if it is ever read.
type list[T any] struct {
	items []T
	// spare is how many more versions may take over the items. It bounds the chain of undos that
	// an old version keeps alive, and it is 0 once others may hold the slice.
	spare int
	undo  *undo[T]
}

type undo[T any] struct {
	newer       *list[T]
	size, index int
	old         T // what was at the index, unless that lay past the end
}

// shortList is the length up to which a copy costs less than an undo.
const shortList = 8

// view returns the items, for use until the next change to any version.
func (l *list[T]) view(m *machine) []T {
	if l.undo != nil {
		l.restore(m)
	}
	return l.items
}

// all returns the items, for use at any time.
func (l *list[T]) all(m *machine) []T {
	l.spare = 0
	return l.view(m)
}

func (l *list[T]) restore(m *machine) {
	var chain []*undo[T]
	newest := l
	for ; newest.undo != nil; newest = newest.undo.newer {
		chain = append(chain, newest.undo)
	}
	items := meter.Slice(&m.Meter, slices.Clone(newest.items[:l.undo.size]))
	for _, u := range slices.Backward(chain) {
		if u.index < min(u.size, len(items)) {
			items[u.index] = u.old
		}
	}
	l.items, l.undo = items, nil
}

// derive makes next a version of l that has at least size items, in which the one at index and
// those that are new may be set. It reports whether next took over the items.
func (l *list[T]) derive(m *machine, next *list[T], index, size int) (took bool) {
	items := l.view(m)
	size = max(size, len(items))
	checkLength(size)
	if l.spare == 0 || size > cap(items) || len(items) <= shortList {
		room := size
		if l.spare > 0 && size > shortList {
			room += size / 2
		}
		next.items, next.spare = meter.Slice(&m.Meter, make([]T, size, room)), size
		copy(next.items, items)
		return false
	}
	u := meter.Allocated(&m.Meter, &undo[T]{newer: next, size: len(items), index: index}, 64)
	if index < len(items) {
		u.old = items[index]
	}
	next.items, next.spare = items[:size], l.spare-1
	*l = list[T]{undo: u}
	return true
}

// grow is append that reports its memory.
func grow[T any](m *machine, items []T, item T) []T {
	if len(items) < cap(items) {
		return append(items, item)
	}
	checkLength(len(items) + 1)
	return meter.Slice(&m.Meter, append(items, item))
}

type array struct{ list[any] }

// boxBytes is what a number or the head of a string takes once it is an item.
const boxBytes = 16

// newArray makes an array of items that nothing will change, and whose slice was reported.
func (m *machine) newArray(items []any) *array {
	return meter.Allocated(&m.Meter, &array{list[any]{items: items}}, 48+boxBytes*len(items))
}

// arrayOf is newArray for a slice that was not reported.
func (m *machine) arrayOf(items ...any) *array { return m.newArray(meter.Slice(&m.Meter, items)) }

// withItem returns a with an item replaced or added. Nulls fill a gap.
func (m *machine) withItem(a *array, index int, v any) *array {
	next := m.newArray(nil)
	a.derive(m, &next.list, index, index+1)
	next.items[index] = v
	return next
}

func (m *machine) withItems(a *array, more []any) *array {
	next, size := m.newArray(nil), len(a.view(m))
	a.derive(m, &next.list, size, size+len(more))
	copy(next.items[size:], more)
	return next
}

// An object keeps its members in the order in which they were added.
type object struct {
	list[member]
	index    map[string]int // made once a long list has been searched a few times
	searches int
}

type member struct {
	key   string
	value any
}

const (
	shortObject = 32
	indexBytes  = 48
)

// newObject is newArray for members whose keys all differ.
func (m *machine) newObject(members []member) *object {
	return meter.Allocated(&m.Meter, &object{list: list[member]{items: members}}, 64+boxBytes*len(members))
}

// objectOf makes an object of members, in which the last value of a key takes the place of the first.
func (m *machine) objectOf(members ...member) *object {
	o := m.newObject(meter.Slice(&m.Meter, members)[:0])
	for _, item := range members {
		if i := o.find(m, item.key); i >= 0 {
			o.items[i] = item
			continue
		}
		o.items = append(o.items, item)
		o.indexLast(m)
	}
	return o
}

func (o *object) indexLast(m *machine) {
	if last := len(o.items) - 1; o.index != nil {
		o.index[o.items[last].key] = last
		meter.Allocated(&m.Meter, &o.items[0], indexBytes)
	}
}

// find returns the place of a key, or -1.
func (o *object) find(m *machine, key string) int {
	members := o.view(m)
	if len(members) > shortObject && o.index == nil {
		o.searches++
		if o.searches > 4 {
			o.makeIndex(m)
		}
	}
	if o.index != nil {
		if i, ok := o.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range members {
		if members[i].key == key {
			return i
		}
	}
	return -1
}

func (o *object) makeIndex(m *machine) {
	meter.Allocated(&m.Meter, &o.items[0], indexBytes*len(o.items))
	o.index = make(map[string]int, len(o.items))
	for i, item := range o.items {
		o.index[item.key] = i
	}
}

// get returns the value of a key, or null.
func (o *object) get(m *machine, key string) any {
	if i := o.find(m, key); i >= 0 {
		return o.items[i].value
	}
	return nil
}

func (m *machine) withMember(o *object, key string, v any) *object {
	next, i := m.newObject(nil), o.find(m, key)
	isNew := i < 0
	if isNew {
		i = len(o.items)
	}
	if o.derive(m, &next.list, i, i+1) {
		next.index, next.searches, o.index = o.index, o.searches, nil
	}
	next.items[i] = member{key, v}
	if isNew {
		next.indexLast(m)
	}
	return next
}
