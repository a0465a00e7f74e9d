package awk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
)

type entry struct {
	key
	*element
}

const sortedIn, unsorted = "sorted_in", "@unsorted"

// entries lists an array in one of the orders of PROCINFO["sorted_in"]. Unsorted is ascending if
// all subscripts are whole numbers, and else from the oldest.
func (m *machine) entries(a *array, order string) []entry {
	list := meter.Slice(&m.Meter, make([]entry, 0, a.size))
	for index, e := range a.dense {
		if e != nil {
			list = append(list, entry{key{index: index}, e})
		}
	}
	for index, e := range a.sparse {
		list = append(list, entry{key{index: index}, e})
	}
	for s, e := range a.byText {
		list = append(list, entry{key{s, -1}, e})
	}
	switch f := m.program.functions[order]; {
	case f != nil:
		slices.SortFunc(list, func(a, b entry) int {
			frame := m.newFrame(f)
			copy(frame, []cell{{value: text(a.String())}, a.cell, {value: text(b.String())}, b.cell})
			return cmp.Compare(m.invoke(f, frame).num(), 0)
		})
	case order != unsorted && order != "":
		m.sort(list, order)
	case len(a.byText) > 0:
		slices.SortFunc(list, func(a, b entry) int { return a.age - b.age })
	case len(a.sparse) > 0:
		slices.SortFunc(list, func(a, b entry) int { return a.index - b.index })
	}
	return list
}

// A rank is what an entry is sorted by, field by field, and then by its subscript.
type rank struct {
	class  kind // numbers come before texts, and arrays last
	number float64
	text   string
}

var rankings = map[string]func(m *machine, e entry) rank{
	"@ind_str": func(m *machine, e entry) rank { return rank{text: m.folded(e.String())} },
	"@ind_num": func(_ *machine, e entry) rank { return rank{number: text(e.String()).num()} },
	"@val_str": func(m *machine, e entry) rank { return rank{text: m.folded(m.str(e.value))} },
	"@val_num": func(m *machine, e entry) rank { return rank{number: e.num(), text: m.folded(m.str(e.value))} },
	"@val_type": func(m *machine, e entry) rank {
		if n, ok := e.asNumber(); ok {
			return rank{number: n}
		}
		return rank{class: textual, text: m.folded(e.value.text)}
	},
}

func (m *machine) sort(list []entry, order string) {
	by, descending := strings.CutSuffix(order, "_desc")
	by, ascending := strings.CutSuffix(by, "_asc")
	ranking := rankings[by]
	if ranking == nil || ascending == descending {
		meter.Halt(fmt.Errorf("%q is neither an order nor a function to sort by", order))
	}
	type ranked struct {
		rank
		*entry
	}
	byValue, original := strings.HasPrefix(by, "@val"), meter.Slice(&m.Meter, slices.Clone(list))
	rows := meter.Slice(&m.Meter, make([]ranked, len(list)))
	for i, e := range original {
		rows[i] = ranked{rank{class: anArray}, &original[i]}
		if !byValue || e.kind != anArray {
			rows[i].rank = ranking(m, e)
		}
	}
	slices.SortFunc(rows, func(a, b ranked) int {
		m.Step()
		switch x, y := &a.rank, &b.rank; {
		case x.class != y.class:
			return cmp.Compare(x.class, y.class)
		case x.number != y.number:
			return cmp.Compare(x.number, y.number)
		case x.text != y.text:
			return strings.Compare(x.text, y.text)
		}
		return strings.Compare(a.String(), b.String())
	})
	for i, row := range rows {
		list[i] = *row.entry
	}
	if descending {
		slices.Reverse(list)
	}
}

// sortInto is asort, or asorti if it takes the subscripts.
func (m *machine) sortInto(target, source *array, order string, subscripts bool) int {
	list := m.entries(source, order)
	target.clear()
	for i, e := range list {
		sorted := m.at(target, key{index: i + 1})
		if subscripts {
			sorted.value = text(e.String())
		} else {
			*sorted = e.cell
		}
	}
	return len(list)
}
