package diff

import (
	"bytes"
	"slices"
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

func (d *differ) hunks(before, after []string) (hunks [][]unified.Edit, err error) {
	beforeKeys, afterKeys := d.keys(before), d.keys(after)
	edits, err := unified.Edits(d.Ctx, beforeKeys, afterKeys)
	if err != nil {
		return nil, err
	}
	for _, hunk := range unified.Hunks(edits, d.context) {
		matters := slices.ContainsFunc(hunk, func(e unified.Edit) bool {
			return d.matter(before[e.Start:e.End], beforeKeys[e.Start:e.End]) ||
				d.matter(after[e.ReplStart:e.ReplEnd], afterKeys[e.ReplStart:e.ReplEnd])
		})
		if matters {
			hunks = append(hunks, hunk)
		}
	}
	return hunks, nil
}

// matter reports whether one of some changed lines is not to be ignored under -B or -I.
func (d *differ) matter(lines, keys []string) bool {
	for i, line := range lines {
		if d.Has("B") && (keys[i] == "" || keys[i] == "\n") {
			continue
		}
		if d.ignored == nil {
			return true
		}
		ignored, err := d.ignored.Match(d.Ctx, []byte(strings.TrimSuffix(line, "\n")))
		d.Report(err)
		if !ignored {
			return true
		}
	}
	return false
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
