package commands

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/transfer/unified"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

func (d *differ) lines(text []byte) []string {
	if d.Has("strip-trailing-cr") {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	return unified.Lines(text)
}

func (d *differ) hunks(before, after []string) ([][]unified.Edit, error) {
	before, after = d.keys(before), d.keys(after)
	edits, err := unified.Edits(d.Ctx, before, after)
	context := d.context
	if !d.Has("u", "U") {
		context = 0
	}
	return slices.DeleteFunc(unified.Hunks(edits, context), func(hunk []unified.Edit) bool {
		return d.Has("B") && !slices.ContainsFunc(hunk, func(e unified.Edit) bool {
			return slices.ContainsFunc(slices.Concat(before[e.Start:e.End], after[e.ReplStart:e.ReplEnd]),
				func(line string) bool { return line != "" && line != "\n" })
		})
	}), err
}

// keys returns the lines without what the options say to ignore.
func (d *differ) keys(lines []string) []string {
	fold, all, amount, trailing := d.Has("i"), d.Has("w"), d.Has("b"), d.Has("b", "w", "Z")
	if !fold && !trailing {
		return lines
	}
	keys, space := make([]string, len(lines)), posixre.Class("space")
	for i, line := range lines {
		if trailing {
			line = strings.TrimRight(line, " \t\n\v\f\r")
		}
		var key []byte
		for j, b := range []byte(line) {
			switch {
			case space.Has(b) && (all || amount && space.Has(line[j+1])):
			case space.Has(b) && amount:
				key = append(key, ' ')
			case fold:
				key = append(key, posixre.Upper(b))
			default:
				key = append(key, b)
			}
		}
		keys[i] = string(key)
	}
	return keys
}

func (d *differ) printNormal(before, after []string, e unified.Edit) {
	span := func(start, end int) string {
		if end-start <= 1 {
			return strconv.Itoa(end)
		}
		return fmt.Sprintf("%d,%d", start+1, end)
	}
	op, rule := "c", "---\n"
	if e.Start == e.End {
		op, rule = "a", ""
	} else if e.ReplStart == e.ReplEnd {
		op, rule = "d", ""
	}
	d.Print(span(e.Start, e.End) + op + span(e.ReplStart, e.ReplEnd) + "\n")
	unified.WriteLines(d.Out, "< ", before[e.Start:e.End])
	d.Print(rule)
	unified.WriteLines(d.Out, "> ", after[e.ReplStart:e.ReplEnd])
}
