package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

// A report prints each row as soon as it is measured.
type report struct {
	out      io.Writer
	verdicts bool
	lines    int
	speedups map[string]float64 // by row: the compared peer's figure over ours
}

func newReport(out io.Writer, verdicts bool) *report {
	return &report{out: out, verdicts: verdicts, speedups: make(map[string]float64)}
}

func (p *report) line(name, first, others, target, verdict string) {
	p.lines++
	if p.lines == 1 {
		fmt.Fprintf(p.out, "| Workload | %s | Others (their figure over ours) | Target | Result |\n|---|---|---|---|---|\n", ours)
	}
	fmt.Fprintf(p.out, "| %s | %s | %s | %s | %s |\n", name, first, others, target, verdict)
}

func (p *report) add(row Row, results []result, err error) {
	switch {
	case errors.Is(err, errSkipped):
		p.line(row.Name, "", "", "", errors.Unwrap(err).Error())
		return
	case err != nil:
		p.line(row.Name, "", "", "", "**failed**")
		return
	}
	first := results[0].format(row.Unit)
	if results[0].Name != ours {
		first = results[0].Name + " " + first
	}
	var others []string
	var peer *result
	for _, r := range results[1:] {
		others = append(others, fmt.Sprintf("%s %s (%.2fx)", r.Name, r.format(row.Unit), r.value/results[0].value))
		if r.Name == row.Target.peer || row.Target.peer == "" && !r.Aside && (peer == nil || r.value < peer.value) {
			peer = &r
		}
	}
	var target, verdict string
	if peer != nil {
		p.speedups[row.Name] = peer.value / results[0].value
		target, verdict = p.judge(row.Target, peer.Name, p.speedups[row.Name])
	} else if row.Target.factor != 0 {
		verdict = "**no side to compare with**"
	}
	p.line(row.Name, first, strings.Join(others, "; "), target, verdict)
}

func (p *report) addMeans() {
	for _, m := range means {
		product, count := 1.0, 0.0
		for _, row := range rows {
			if strings.HasPrefix(row.Name, m.prefix) {
				product, count = product*p.speedups[row.Name], count+1
			}
		}
		if product > 0 && count > 0 {
			target, verdict := p.judge(m.target, "the best peers", math.Pow(product, 1/count))
			p.line(m.prefix+" (geometric mean)", "", "", target, verdict)
		}
	}
}

func (p *report) judge(t Target, peer string, speedup float64) (target, verdict string) {
	target, ratio, met := fmt.Sprintf("%gx better than %s", t.factor, peer), speedup, speedup >= t.factor
	if t.atMost {
		target, ratio, met = fmt.Sprintf("at most %gx %s", t.factor, peer), 1/speedup, 1/speedup <= t.factor
	}
	switch {
	case t.factor == 0:
		return "", ""
	case !p.verdicts:
		return target, fmt.Sprintf("%.2fx, too few rounds", ratio)
	case met:
		return target, fmt.Sprintf("%.2fx, met", ratio)
	}
	return target, fmt.Sprintf("%.2fx, **missed**", ratio)
}

func (r result) format(unit string) string {
	text := quantity(r.value, unit)
	for _, extra := range r.extras {
		text += ", " + extra.name + " " + quantity(extra.value, extra.unit)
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
