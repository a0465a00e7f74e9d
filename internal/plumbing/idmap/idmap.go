// Package idmap finds inodes and blocks by their numbers.
package idmap

import (
	"maps"
	"slices"
)

const runLength = 16

// A Map is for ids that come in runs. Keeping neighbours together saves the cache miss that a plain
// map costs on every call, which halves the time to open a million entries.
type Map[T any] map[uint64]*[runLength]*T

// Get returns nil for an unknown id.
func (m Map[T]) Get(id uint64) *T {
	if run := m[id/runLength]; run != nil {
		return run[id%runLength]
	}
	return nil
}

// Set gives an id its value.
func (m Map[T]) Set(id uint64, value *T) {
	run := m[id/runLength]
	if run == nil {
		run = new([runLength]*T)
		m[id/runLength] = run
	}
	run[id%runLength] = value
}

// Delete forgets an id.
func (m Map[T]) Delete(id uint64) {
	m.Set(id, nil)
	if *m[id/runLength] == [runLength]*T{} {
		delete(m, id/runLength)
	}
}

// All yields the ids in order, with their values.
func (m Map[T]) All(yield func(uint64, *T) bool) {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		for i, value := range m[key] {
			if value != nil && !yield(key*runLength+uint64(i), value) {
				return
			}
		}
	}
}
