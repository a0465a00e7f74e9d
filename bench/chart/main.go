// Command chart draws the tables of docs/performance.md, so that the figures are written down once.
//
//	go run ./chart < ../docs/performance.md > ../docs/performance.svg
package main

import (
	"fmt"
	"html"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

func main() {
	page, err := io.ReadAll(os.Stdin)
	if err == nil {
		_, err = os.Stdout.WriteString(draw(parse(string(page))))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chart:", err)
		os.Exit(1)
	}
}

// A bar is one workload against the best peer that does the same work.
type bar struct {
	name, peer    string
	ratio, target float64
}

// The groups are the workload, the peer, the ratio and the target.
var row = regexp.MustCompile(`^\| ([^|]+) \|[^|]+\| ([^|]+?) [\d.]+ (?:ns|µs|ms|s)\b[^|]*\| \**([\d.]+)x\** \| ([\d.]+)x \|$`)

// parse keeps the rows that time us against another product. The rest compare with a budget, a limit or
// ourselves, and so have a target below 1x, or are sizes.
func parse(page string) (bars []bar) {
	number := func(digits string) float64 {
		value, _ := strconv.ParseFloat(digits, 64)
		return value
	}
	for _, line := range strings.Split(page, "\n") {
		m := row.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		b := bar{name: m[1], peer: m[2], ratio: number(m[3]), target: number(m[4])}
		if b.peer == "ext4" || b.peer != "budget" && b.target >= 1 {
			bars = append(bars, b)
		}
	}
	return bars
}

const (
	width, top, rowHeight = 930, 56, 16
	level, decade         = 510, 110 // where 1x is, and how far 10x is from there
	least, most           = 0.1, 100 // longer bars are cut
)

func position(ratio float64) float64 { return level + decade*math.Log10(min(max(ratio, least), most)) }

func (b bar) colour() string {
	switch {
	case b.ratio < 1:
		return "#c4432b"
	case b.ratio < b.target:
		return "#d9a021"
	}
	return "#2f7d5b"
}

func draw(bars []bar) string {
	var svg strings.Builder
	add := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	text := func(x float64, y int, anchor, content string) {
		add(`<text x="%.1f" y="%d" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(content))
	}
	bottom := top + len(bars)*rowHeight
	add(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="11" fill="#222">`, width, bottom+12)
	add(`<rect width="100%%" height="100%%" fill="#fff"/>`)
	text(width/2, 20, "middle", "Speed against the best peer. Green meets the target (the black tick), amber is ahead but short of it, red is behind.")
	for _, ratio := range []float64{least, 1, 10, most} {
		add(`<path d="M%.1f %dV%d" stroke="#ccc"/>`, position(ratio), top-4, bottom)
		text(position(ratio), top-10, "middle", fmt.Sprintf("%gx", ratio))
	}
	for i, b := range bars {
		y, end := top+i*rowHeight, position(b.ratio)
		text(position(least)-10, y+11, "end", b.name)
		add(`<rect x="%.1f" y="%d" width="%.1f" height="11" fill="%s"/>`, min(level, end), y+2, math.Abs(end-level), b.colour())
		add(`<path d="M%.1f %dv15" stroke="#000"/>`, position(b.target), y)
		text(max(level, end, position(b.target))+6, y+11, "start", fmt.Sprintf("%gx %s", b.ratio, b.peer))
	}
	add(`</svg>`)
	return svg.String()
}
