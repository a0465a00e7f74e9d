package rg

import (
	"encoding/json"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// stats are those of one file, or the sums of several.
type stats struct {
	Elapsed           duration `json:"elapsed"`
	Searches          int      `json:"searches"`
	SearchesWithMatch int      `json:"searches_with_match"`
	BytesSearched     int64    `json:"bytes_searched"`
	BytesPrinted      int64    `json:"bytes_printed"`
	MatchedLines      int      `json:"matched_lines"`
	Matches           int      `json:"matches"`
}

func (s *stats) add(other stats) {
	s.Elapsed += other.Elapsed
	s.Searches += other.Searches
	s.SearchesWithMatch += other.SearchesWithMatch
	s.BytesSearched += other.BytesSearched
	s.BytesPrinted += other.BytesPrinted
	s.MatchedLines += other.MatchedLines
	s.Matches += other.Matches
}

func printStats(c *tool.Call, s stats, elapsed time.Duration) {
	c.Printf("\n%d matches\n%d matched lines\n%d files contained matches\n%d files searched\n", s.Matches, s.MatchedLines, s.SearchesWithMatch, s.Searches)
	c.Printf("%d bytes printed\n%d bytes searched\n", s.BytesPrinted, s.BytesSearched)
	c.Printf("%.6f seconds spent searching\n%.6f seconds total\n", time.Duration(s.Elapsed).Seconds(), elapsed.Seconds())
}

type duration time.Duration

func (d duration) MarshalJSON() ([]byte, error) {
	t := time.Duration(d)
	return fmt.Appendf(nil, `{"secs":%d,"nanos":%d,"human":"%.6fs"}`, t/time.Second, t%time.Second, t.Seconds()), nil
}

// jsonText is text if it is UTF-8, and otherwise bytes.
type jsonText struct {
	Text  *string `json:"text,omitempty"`
	Bytes []byte  `json:"bytes,omitempty"`
}

func textOf(data []byte) jsonText {
	if utf8.Valid(data) {
		return jsonText{Text: new(string(data))}
	}
	return jsonText{Bytes: data}
}

type jsonLine struct {
	Path       jsonText    `json:"path"`
	Lines      jsonText    `json:"lines"`
	Number     *int        `json:"line_number"`
	Offset     int64       `json:"absolute_offset"`
	Submatches []jsonMatch `json:"submatches"`
}

type jsonMatch struct {
	Match       jsonText `json:"match"`
	Replacement jsonText `json:"replacement,omitzero"`
	Start       int      `json:"start"`
	End         int      `json:"end"`
}

type jsonEnd struct {
	Path         jsonText `json:"path"`
	BinaryOffset *int64   `json:"binary_offset"`
	Stats        stats    `json:"stats"`
}

// Write lets an encoder print.
func (w *worker) Write(data []byte) (int, error) {
	w.putBytes(data)
	return len(data), nil
}

func printMessage(w io.Writer, kind string, data any) {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(struct { // a write that fails stops the call
		Type string `json:"type"`
		Data any    `json:"data"`
	}{kind, data})
}

func (w *worker) beginJSON() {
	if !w.begun {
		w.begun = true
		printMessage(w, "begin", map[string]jsonText{"path": textOf([]byte(w.name))})
	}
}

func (w *worker) printJSONLine(l search.Line) error {
	if err := w.findSpans(l); err != nil {
		return err
	}
	w.beginJSON()
	line := jsonLine{Path: textOf([]byte(w.name)), Lines: textOf(l.Text), Offset: l.Offset, Submatches: []jsonMatch{}}
	if w.Last("n", "N").Name != "N" {
		line.Number = new(l.Lines + 1)
	}
	for _, found := range w.spans {
		match := jsonMatch{Match: textOf(l.Text[found.start:found.end]), Start: found.start, End: found.end}
		if w.style.replaces {
			match.Replacement = textOf(found.replacement)
		}
		line.Submatches = append(line.Submatches, match)
	}
	kind := "context"
	if l.Selected {
		kind = "match"
	}
	printMessage(w, kind, line)
	return nil
}

func (w *worker) printJSONEnd(s stats) {
	end := jsonEnd{Path: textOf([]byte(w.name)), Stats: s}
	if w.FirstNUL >= 0 {
		end.BinaryOffset = &w.FirstNUL
	}
	printMessage(w, "end", end)
}

func printJSONSummary(c *tool.Call, total stats, elapsed time.Duration) {
	printMessage(c.Out, "summary", map[string]any{"elapsed_total": duration(elapsed), "stats": total})
}
