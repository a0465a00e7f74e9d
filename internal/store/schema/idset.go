package schema

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sort"
)

// idSet is a set of extent ids as runs, in order and apart. Files are stored under consecutive
// ids, so the extents of a whole tree are a few runs.
type idSet []idRun

// idRun is the ids from first up to, but not including, end.
type idRun struct{ first, end uint64 }

// union makes a set of runs that may be unordered and overlap. It reuses their memory.
func union(runs []idRun) idSet {
	slices.SortFunc(runs, func(a, b idRun) int { return cmp.Compare(a.first, b.first) })
	set := idSet(runs[:0])
	for _, r := range runs {
		set = set.extend(r)
	}
	return set
}

// extend adds a run, and keeps the set ordered if the run starts no earlier than the last.
func (s idSet) extend(r idRun) idSet {
	if last := len(s) - 1; last >= 0 && s[last].first <= r.first && r.first <= s[last].end {
		s[last].end = max(s[last].end, r.end)
		return s
	}
	return append(s, r)
}

// unite is union for sets, which are in order already and mostly alike.
func unite(sets ...idSet) idSet {
	var all, spare idSet
	for _, b := range sets {
		a, merged := all, spare[:0]
		for len(a) > 0 || len(b) > 0 {
			if len(a) == 0 || len(b) > 0 && b[0].first < a[0].first {
				a, b = b, a
			}
			merged, a = merged.extend(a[0]), a[1:]
		}
		all, spare = merged, all
	}
	return all
}

func (s idSet) has(id uint64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].end > id })
	return i < len(s) && s[i].first <= id
}

// without yields the ids of s that are not in other.
func (s idSet) without(other idSet) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, r := range s {
			for id := r.first; id < r.end; id++ {
				if i := sort.Search(len(other), func(i int) bool { return other[i].end > id }); i < len(other) && other[i].first <= id {
					id = other[i].end - 1
				} else if !yield(id) {
					return
				}
			}
		}
	}
}

// overlap returns the ids that are in more than one of the sets.
func overlap(sets []idSet) (shared idSet) {
	runs := slices.Concat(sets...)
	slices.SortFunc(runs, func(a, b idRun) int { return cmp.Compare(a.first, b.first) })
	var reach uint64
	for _, r := range runs {
		if r.first < reach {
			shared = shared.extend(idRun{r.first, min(r.end, reach)})
		}
		reach = max(reach, r.end)
	}
	return shared
}

func (e *encoder) idSet(s idSet) {
	e.count(len(s))
	var at uint64
	for _, r := range s {
		e.uint(r.first - at)
		e.uint(r.end - r.first)
		at = r.end
	}
}

// idSet reads a set whose ids are all below limit.
func (d *decoder) idSet(limit uint64) idSet {
	s := make(idSet, d.count())
	var at uint64
	limit = min(limit, math.MaxInt64)
	for i := range s {
		first := at + uint64(d.size(int64(limit-at)))
		at = first + uint64(d.size(int64(limit-first)))
		s[i] = idRun{first, at}
	}
	return s
}
