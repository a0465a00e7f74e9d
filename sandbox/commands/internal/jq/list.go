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
// those that are new may be set.
func (l *list[T]) derive(m *machine, next *list[T], index, size int) {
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
		return
	}
	u := meter.Allocated(&m.Meter, &undo[T]{newer: next, size: len(items), index: index}, 64)
	if index < len(items) {
		u.old = items[index]
	}
	next.items, next.spare = items[:size], l.spare-1
	*l = list[T]{undo: u}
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
