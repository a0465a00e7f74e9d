package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

// A report prints each row as soon as it is measured. docs/performance.md has its first five columns.
type report struct {
	out    io.Writer
	lines  int
	ratios map[string]float64 // by row: the compared peer's figure over ours
}

func newReport(out io.Writer) *report {
	return &report{out: out, ratios: make(map[string]float64)}
}

type line struct{ workload, ours, against, ratio, target, others string }

func (p *report) print(l line) {
	p.lines++
	if p.lines == 1 {
		fmt.Fprintf(p.out, "| Workload | %s | Against | Ratio | Target | Others |\n|---|---|---|---|---|---|\n", ours)
	}
	fmt.Fprintf(p.out, "| %s | %s | %s | %s | %s | %s |\n", l.workload, l.ours, l.against, l.ratio, l.target, l.others)
}

func (p *report) add(row Row, results []result, err error) {
	l := line{workload: row.Name}
	switch {
	case errors.Is(err, errSkipped):
		l.ours = errors.Unwrap(err).Error()
	case err != nil:
		l.ours = "**failed**"
	default:
		l = p.compare(row, results[0], results[1:])
	}
	p.print(l)
}

func (p *report) compare(row Row, first result, peers []result) line {
	l := line{workload: row.Name, ours: first.format(row.Unit), against: "**no side to compare with**"}
	if first.Name != ours {
		l.ours = strings.TrimPrefix(first.Name, ours+", ") + " " + l.ours
	}
	compared := row.Target.choose(peers)
	var others []string
	for i, peer := range peers {
		figure, ratio := peer.Name+" "+peer.format(row.Unit), peer.value/first.value
		if i != compared {
			others = append(others, fmt.Sprintf("%s (%s)", figure, times(ratio)))
			continue
		}
		p.ratios[row.Name] = ratio
		l.against = figure
		l.ratio, l.target = row.Target.judge(ratio)
	}
	l.others = strings.Join(others, "; ")
	return l
}

func (p *report) addMeans() {
	for _, m := range means {
		product, count := 1.0, 0.0
		for _, row := range rows {
			if strings.HasPrefix(row.Name, m.prefix) {
				product *= p.ratios[row.Name]
				count++
			}
		}
		if product > 0 && count > 0 {
			l := line{workload: m.prefix + "geometric mean", against: "the best of each row"}
			l.ratio, l.target = m.target.judge(math.Pow(product, 1/count))
			p.print(l)
		}
	}
}

// choose returns the index of the peer to compare with, or -1.
func (t Target) choose(peers []result) int {
	if t.peer != "" {
		return slices.IndexFunc(peers, func(r result) bool { return r.Name == t.peer })
	}
	best := -1
	for i, r := range peers {
		if !r.Aside && (best < 0 || r.value < peers[best].value) {
			best = i
		}
	}
	return best
}

// judge sets a ratio in bold if it is short of the target.
func (t Target) judge(ratio float64) (shown, target string) {
	if ratio < t.ratio {
		return "**" + times(ratio) + "**", times(t.ratio)
	}
	return times(ratio), times(t.ratio)
}

// times keeps two decimals of a small ratio, and three digits of a large one.
func times(ratio float64) string {
	if ratio >= 100 {
		return fmt.Sprintf("%.0fx", ratio)
	}
	return fmt.Sprintf("%.3gx", math.Round(100*ratio)/100)
}

func (r result) format(unit string) string {
	text := quantity(r.value, unit)
	for _, extra := range r.extras {
		text += ", " + extra.name + " " + strings.TrimSpace(quantity(extra.value, extra.unit))
	}
	return text
}

// quantity rounds to about three digits, and scales nanoseconds and the unit "B".
func quantity(value float64, unit string) string {
	step, units := 1000.0, []string{unit}
	switch unit {
	case "":
		units = []string{"ns", "µs", "ms", "s"}
	case "B":
		step, units = 1024, []string{"B", "KiB", "MiB", "GiB"}
	}
	for value >= step && len(units) > 1 {
		value, units = value/step, units[1:]
	}
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, units[0])
	}
	return fmt.Sprintf("%.3g %s", value, units[0])
}
