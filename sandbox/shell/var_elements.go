package shell

import (
	"cmp"
	"iter"
	"slices"
)

type element struct {
	index int64
	value string
}

// maxRun bounds what one insertion or removal moves.
const maxRun = 512

// elements are those of an indexed array, sorted and cut into runs, of which none is empty.
type elements struct {
	runs  [][]element
	count int
}

// locate returns where index is or belongs. There must be a run.
func (l *elements) locate(index int64) (run, at int, found bool) {
	run, _ = slices.BinarySearchFunc(l.runs[:len(l.runs)-1], index, func(r []element, index int64) int {
		return cmp.Compare(r[len(r)-1].index, index)
	})
	at, found = slices.BinarySearchFunc(l.runs[run], index, func(e element, index int64) int { return cmp.Compare(e.index, index) })
	return run, at, found
}

// find returns the element with this index, or nil.
func (l *elements) find(index int64) *element {
	if l.count > 0 && index <= l.end()-1 {
		if run, at, found := l.locate(index); found {
			return &l.runs[run][at]
		}
	}
	return nil
}

// insert adds an element whose index is new.
func (l *elements) insert(e element) {
	l.count++
	if l.count == 1 {
		l.runs = [][]element{{e}}
		return
	}
	if last := &l.runs[len(l.runs)-1]; e.index > l.end()-1 { // as most do
		if len(*last) < maxRun/2 {
			*last = append(*last, e)
		} else {
			l.runs = append(l.runs, append(make([]element, 0, maxRun/2), e))
		}
		return
	}
	run, at, _ := l.locate(e.index)
	r := slices.Insert(l.runs[run], at, e)
	l.runs[run] = r
	if len(r) == maxRun {
		l.runs = slices.Replace(l.runs, run, run+1, slices.Clone(r[:maxRun/2]), slices.Clone(r[maxRun/2:]))
	}
}

// remove takes out an element that is there.
func (l *elements) remove(index int64) {
	run, at, _ := l.locate(index)
	l.runs[run] = slices.Delete(l.runs[run], at, at+1)
	if len(l.runs[run]) == 0 {
		l.runs = slices.Delete(l.runs, run, run+1)
	}
	l.count--
}

// from yields the elements from an index on.
func (l *elements) from(index int64) iter.Seq[element] {
	return func(yield func(element) bool) {
		if l.count == 0 {
			return
		}
		for run, at, _ := l.locate(index); run < len(l.runs); run, at = run+1, 0 {
			for _, e := range l.runs[run][at:] {
				if !yield(e) {
					return
				}
			}
		}
	}
}

// texts returns what convert makes of each element.
func (l *elements) texts(convert func(element) string) []string {
	out := make([]string, 0, l.count)
	for e := range l.from(0) {
		out = append(out, convert(e))
	}
	return out
}

// end is the index after the last one.
func (l *elements) end() int64 {
	if l.count == 0 {
		return 0
	}
	last := l.runs[len(l.runs)-1]
	return last[len(last)-1].index + 1
}

func (l *elements) clone() elements {
	c := elements{slices.Clone(l.runs), l.count}
	for i, r := range c.runs {
		c.runs[i] = slices.Clone(r)
	}
	return c
}
