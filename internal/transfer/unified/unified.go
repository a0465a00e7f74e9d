// Package unified compares texts line by line and prints the differences as diff -u does.
// Texts are bytes in any encoding.
package unified

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// MaxBytes is the largest text that callers should compare. A comparison takes about 100 bytes
// for each line, beside the texts.
const MaxBytes = 64 << 20

// Diff returns the differences between two texts with three lines of context, or nothing if they
// are equal. The labels are printed as they are. If either text is binary, one line says so.
func Diff(ctx context.Context, oldLabel, newLabel string, before, after []byte) ([]byte, error) {
	switch {
	case bytes.Equal(before, after):
		return nil, nil
	case IsBinary(before) || IsBinary(after):
		return fmt.Appendf(nil, "Binary files %s and %s differ\n", oldLabel, newLabel), nil
	}
	a, b := Lines(before), Lines(after)
	edits, err := Edits(ctx, a, b)
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(fmt.Appendf(nil, "--- %s\n+++ %s\n", oldLabel, newLabel))
	for _, hunk := range Hunks(edits, 3) {
		WriteHunk(out, a, b, hunk, 3)
	}
	return out.Bytes(), nil
}

// IsBinary reports whether a text has a NUL near its start.
func IsBinary(text []byte) bool { return bytes.IndexByte(text[:min(len(text), 4096)], 0) >= 0 }

// Lines splits a text after each newline.
func Lines(text []byte) []string { return slices.Collect(strings.Lines(string(text))) }

// Hunks groups the edits whose lines of context would touch.
func Hunks(edits []Edit, context int) (hunks [][]Edit) {
	for start, i := 0, 1; i <= len(edits); i++ {
		if i == len(edits) || edits[i].Start-edits[i-1].End > 2*context {
			hunks, start = append(hunks, edits[start:i]), i
		}
	}
	return hunks
}

// WriteHunk prints one of the hunks that turn a into b. w must remember its own errors, as a
// bufio.Writer does.
func WriteHunk(w io.Writer, a, b []string, hunk []Edit, context int) {
	first, last := hunk[0], hunk[len(hunk)-1]
	lead, trail := min(context, first.Start), min(context, len(a)-last.End)
	fmt.Fprintf(w, "@@ -%s +%s @@\n", span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
	done := first.Start - lead
	for _, e := range hunk {
		WriteLines(w, " ", a[done:e.Start])
		WriteLines(w, "-", a[e.Start:e.End])
		WriteLines(w, "+", b[e.ReplStart:e.ReplEnd])
		done = e.End
	}
	WriteLines(w, " ", a[done:done+trail])
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(end)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

// WriteLines prints lines behind a prefix, and points out one that has no newline.
func WriteLines(w io.Writer, prefix string, lines []string) {
	for _, line := range lines {
		if !strings.HasSuffix(line, "\n") {
			line += "\n\\ No newline at end of file\n"
		}
		fmt.Fprint(w, prefix, line)
	}
}
