package rg

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/search"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// A worker searches one file at a time, and prints what it finds.
type worker struct {
	search.Searcher
	*query
	across   bool           // matches may span lines
	expander *regexp.Regexp // has the groups of the pattern, to fill them into the replacement

	name      string
	begun     bool   // something of this file has been printed
	whole     []byte // the file, in a search across lines
	gathered  []byte // holds it, if it is not in one piece
	matches   int
	written   int64 // bytes of this file's output
	spans     []span
	spanBytes int
	digits    []byte
	changed   []byte // the last line, after replacement
}

// A span is where a match lies in the text that is shown.
type span struct {
	start, end  int
	replacement []byte
}

func newWorker(c *tool.Call, q *query) (w *worker, err error) {
	w = &worker{Searcher: q.searcher, query: q}
	w.Call = c
	syntax := q.syntax
	syntax.Budget, syntax.AnyMatch = c.Patterns, !q.needsSpans()
	w.Re, err = posixre.Compile(q.patterns, syntax)
	if err != nil {
		return nil, err
	}
	if w.Re.Newlines() == posixre.LiteralNewline && !syntax.Multiline && syntax.Syntax == posixre.Rust {
		return nil, errors.New(`a pattern with \n needs the option -U`)
	}
	w.across = c.Has("U") && w.Re.Newlines() != posixre.NoNewline
	switch {
	case q.mode == printJSON && !c.Has("q"):
		w.Show = w.printJSONLine
	case q.mode == printLines:
		w.Show = w.printLine
	case q.needsSpans() || q.mode == countLines && w.across:
		w.Show = w.findSpans
	}
	if q.style.replaces {
		groups := ""
		for _, name := range w.Re.Names() {
			if name != "" {
				name = "?P<" + name + ">"
			}
			groups += "(" + name + ")"
		}
		w.expander, err = regexp.Compile(groups)
	}
	return w, err
}

// needsSpans reports whether it matters where in a line the matches are.
func (q *query) needsSpans() bool {
	s := &q.style
	return q.stats || q.mode == printJSON || q.mode == countMatches || s.only || s.columns || s.perMatch || s.replaces || s.colored
}

// isStream reports whether a file has to be opened and read, as a pipe does.
func isStream(n *tool.Node) bool { return n.Name == "-" || !n.Mode.IsRegular() }

func (w *worker) searchBatch(b *batch) {
	defer func() {
		if fault := recover(); fault != nil { // on a worker's goroutine, it would end the host
			b.errors = append(b.errors, fmt.Errorf("internal error: %v", fault))
		}
	}()
	started := time.Now()
	for i := 0; i < len(b.files) && !w.Stopped(); i++ {
		n := &b.files[i]
		if err := w.searchFile(n); err != nil {
			b.errors = append(b.errors, tool.About(n.Name, err))
			continue
		}
		b.stats.add(w.summarize())
	}
	b.stats.Elapsed = duration(time.Since(started))
	w.Flush()
}

func (w *worker) searchFile(n *tool.Node) error {
	w.name, w.begun, w.matches, w.written = n.Name, false, 0, 0
	w.OnBinary = w.foundBinary
	if n.Depth == 0 {
		w.OnBinary = w.namedBinary
	}
	if n.Name == "-" {
		w.name = "<stdin>"
	}
	if isStream(n) {
		return w.WithInput(n.Name, func(in *tool.Input) error { return w.searchStream(in) })
	}
	var start [3]byte
	length, _ := n.Content.ReadAt(start[:], 0) // the search meets any error again
	switch {
	case w.output != nil && memvfs.SameFile(n.Info(n.Name), w.output):
		return w.Content(memvfs.Content{})
	case hasByteOrderMark(start[:length]):
		return w.searchStream(&tool.Input{Call: w.Call, Reader: io.NewSectionReader(n.Content, 0, n.Size())})
	case w.across && 0 < n.Size() && n.Size() <= tool.ReadBufferSize:
		return w.EachBlock(n.Content, w.searchWhole)
	case w.across:
		return w.searchAcross(func(use func([]byte) error) error { return w.EachBlock(n.Content, use) })
	}
	return w.Content(n.Content)
}

func hasByteOrderMark(start []byte) bool {
	return slices.ContainsFunc([]string{"\ufeff", "\xff\xfe", "\xfe\xff"}, func(mark string) bool {
		return bytes.HasPrefix(start, []byte(mark))
	})
}

// searchStream drops a byte order mark, and reads UTF-16 if that says so.
func (w *worker) searchStream(in io.Reader) error {
	buffered := bufio.NewReaderSize(in, tool.ReadBufferSize)
	if _, err := buffered.Peek(1); tool.UnlessEOF(err) != nil {
		return err
	}
	in = buffered
	if start, _ := buffered.Peek(buffered.Buffered()); hasByteOrderMark(start) {
		in = transform.NewReader(in, unicode.BOMOverride(transform.Nop))
	}
	if w.across {
		return w.searchAcross(func(use func([]byte) error) error { return tool.EachChunk(in, use) })
	}
	return w.Stream(in)
}

var errBinary = errors.New("binary data")

func (w *worker) searchAcross(eachChunk func(use func([]byte) error) error) error {
	w.gathered = w.gathered[:0]
	err := eachChunk(func(chunk []byte) error {
		if len(w.gathered)+len(chunk) > tool.MaxBuffered {
			return tool.TooLarge("a file searched with -U", tool.MaxBuffered)
		}
		w.Reserve(len(w.gathered) + len(chunk))
		w.gathered = append(w.gathered, chunk...)
		if w.OnBinary == search.Quit && w.End != 0 && bytes.IndexByte(chunk, 0) >= 0 {
			return errBinary // the rest would not be searched
		}
		return nil
	})
	if err != nil && !errors.Is(err, errBinary) {
		return err
	}
	return w.searchWhole(w.gathered)
}

func (w *worker) searchWhole(text []byte) error {
	w.whole = text
	return w.Across(text, w.style.replaces)
}

// findSpans finds the matches in a line that is shown, and counts them.
func (w *worker) findSpans(l search.Line) error {
	w.spans, w.spanBytes = w.spans[:0], 0
	if l.Selected == w.Invert {
		return nil
	}
	if w.across {
		for i := 0; i < len(w.Matches) && l.Selected; i++ {
			w.addSpan(w.whole, int(l.Offset), w.Matches[i])
		}
	} else {
		subject := w.Subject(l.Text)
		for match, err := range w.Re.All(w.Ctx, subject, w.style.replaces) {
			if err != nil {
				return err
			}
			w.addSpan(subject, 0, match)
		}
	}
	if l.Selected {
		w.matches += len(w.spans)
	}
	return w.Ctx.Err()
}

// addSpan adds a match in a subject, of which the text that is shown starts at base.
func (w *worker) addSpan(subject []byte, base int, match []int) {
	if w.Stopped() { // as when the spans take too much memory
		return
	}
	found := span{start: match[0] - base, end: match[1] - base}
	if w.style.replaces {
		found.replacement = w.expander.Expand(nil, w.style.replacement, subject, match)
	}
	w.spans = append(w.spans, found)
	w.spanBytes += tool.LineOverhead + 2*len(found.replacement)
	w.Reserve(w.spanBytes)
}

// summarize prints what follows the lines of a file, or stands for them.
func (w *worker) summarize() stats {
	skipped := w.FirstNUL >= 0 && w.OnBinary == search.Quit && !w.begun
	if skipped {
		w.Count, w.matches = 0, 0
	}
	written, count := w.written, w.Count
	if w.mode == countMatches || w.across && !w.Invert {
		count = w.matches
	}
	switch w.mode {
	case printLines:
		w.printBinaryNote()
	case countLines, countMatches:
		if count > 0 || w.includeZero && !skipped {
			if w.style.named {
				w.printName(":")
			}
			w.put(strconv.Itoa(count) + "\n")
		}
	case listMatching, listOthers:
		if (w.Count > 0) == (w.mode == listMatching) && !skipped {
			w.printName("\n")
		}
	}
	s := stats{
		Searches: 1, SearchesWithMatch: min(w.Count, 1), BytesSearched: w.Searched(), BytesPrinted: written,
		MatchedLines: w.Count, Matches: w.matches,
	}
	if w.mode == printJSON && w.begun {
		w.printJSONEnd(s)
	}
	return s
}
