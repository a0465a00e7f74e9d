package content

import (
	"cmp"
	"iter"
	"slices"
	"sort"
)

// IDSet is a set of extent ids as runs, in order and apart. Files are stored under consecutive
// ids, so the extents of a whole tree are a few runs.
type IDSet []IDRun

// IDRun is the ids from First up to, but not including, End.
type IDRun struct{ First, End uint64 }

// Union makes a set of runs that may be unordered and overlap. It reuses their memory.
func Union(runs []IDRun) IDSet {
	slices.SortFunc(runs, func(a, b IDRun) int { return cmp.Compare(a.First, b.First) })
	set := IDSet(runs[:0])
	for _, r := range runs {
		set = set.Extend(r)
	}
	return set
}

// Extend adds a run, and keeps the set ordered if the run starts no earlier than the last.
func (s IDSet) Extend(r IDRun) IDSet {
	if last := len(s) - 1; last >= 0 && s[last].First <= r.First && r.First <= s[last].End {
		s[last].End = max(s[last].End, r.End)
		return s
	}
	return append(s, r)
}

// Add is Extend for one id.
func (s IDSet) Add(id uint64) IDSet { return s.Extend(IDRun{id, id + 1}) }

// Unite is Union for sets, which are in order already and mostly alike.
func Unite(sets ...IDSet) IDSet {
	var all, spare IDSet
	for _, b := range sets {
		a, merged := all, spare[:0]
		for len(a) > 0 || len(b) > 0 {
			if len(a) == 0 || len(b) > 0 && b[0].First < a[0].First {
				a, b = b, a
			}
			merged, a = merged.Extend(a[0]), a[1:]
		}
		all, spare = merged, all
	}
	return all
}

// Has reports whether id is in the set.
func (s IDSet) Has(id uint64) bool {
	i := sort.Search(len(s), func(i int) bool { return s[i].End > id })
	return i < len(s) && s[i].First <= id
}

// Without yields the ids of s that are not in other.
func (s IDSet) Without(other IDSet) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for _, r := range s {
			for id := r.First; id < r.End; id++ {
				if i := sort.Search(len(other), func(i int) bool { return other[i].End > id }); i < len(other) && other[i].First <= id {
					id = other[i].End - 1
				} else if !yield(id) {
					return
				}
			}
		}
	}
}

// Overlap returns the ids that are in more than one of the sets.
func Overlap(sets []IDSet) (shared IDSet) {
	runs := slices.Concat(sets...)
	slices.SortFunc(runs, func(a, b IDRun) int { return cmp.Compare(a.First, b.First) })
	var reach uint64
	for _, r := range runs {
		if r.First < reach {
			shared = shared.Extend(IDRun{r.First, min(r.End, reach)})
		}
		reach = max(reach, r.End)
	}
	return shared
}
