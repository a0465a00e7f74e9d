// Package search selects the lines of a file that match, and their context, for grep and rg.
package search

import (
	"bytes"
	"errors"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// A Searcher takes one file at a time.
type Searcher struct {
	*tool.Call
	Re            *posixre.Regexp
	Before, After int
	MaxCount      int  // of the lines to select in a file
	MarksLate     bool // a line that matches in the context of the last is shown as selected too
	Invert        bool
	Numbered      bool // positions have line numbers
	CRLF          bool // a carriage return at the end of a line is no part of it
	Passthru      bool // every other line is context
	End           byte
	OnBinary      BinaryRule
	// Show is given each line that is selected or is context. If it is nil, lines are only counted.
	Show func(Line) error

	Result
	// Matches are those in the lines that Across shows, by their offsets in the file.
	Matches [][]int

	size      int64    // of the file, or -1 if that is not known
	at        Position // of the next line
	lastShown int64    // the offset just past the last line shown
	owed      int      // lines of context to show after the last match
	held      []Line   // that will be context if a match comes soon
	heldBytes int
	partial   []byte // the start of a line whose end has not come
	converted []byte // the last chunk of binary data, with line ends for its NULs
}

// Result is what the search of a file found.
type Result struct {
	Count    int   // of the lines selected
	FirstNUL int64 // -1 unless the file has turned out to be binary
	Withheld bool  // a line was selected but not shown, as the file is binary
}

type Position struct {
	Lines  int // before it
	Offset int64
}

// A Line is one line or, in a search across lines, all that a match touches.
type Line struct {
	Position
	Text     []byte // with its end, if it has one
	Selected bool
	AfterGap bool // it does not follow a line that was shown
}

// start forgets the last file.
func (s *Searcher) start(size int64) {
	s.Result = Result{FirstNUL: -1}
	s.size, s.at, s.lastShown, s.owed = size, Position{}, -1, 0
	s.held, s.heldBytes, s.partial = s.held[:0], 0, s.partial[:0]
}

func (s *Searcher) done() bool { return s.Count >= s.MaxCount && s.owed == 0 || s.Withheld }

// Searched is how many bytes of the file have been searched.
func (s *Searcher) Searched() int64 { return s.at.Offset }

// Subject is the part of a line that patterns see.
func (s *Searcher) Subject(text []byte) []byte {
	text = tool.WithoutEnd(text, s.End)
	if s.CRLF {
		return tool.WithoutEnd(text, '\r')
	}
	return text
}

// scan searches whole lines.
func (s *Searcher) scan(lines []byte) error {
	skipper := s.Re.Skipper(lines)
	reached := 0 // the last candidate that was skipped to
	for from, candidate := 0, -1; from < len(lines) && !s.done(); {
		if candidate < from {
			candidate = skipper.Next(from)
		}
		if candidate > max(from, reached) && !s.Invert && !s.Passthru && s.owed == 0 {
			from += s.skip(lines[from:], candidate-from)
			reached = candidate
			if from == len(lines) {
				break
			}
		}
		text := tool.FirstLine(lines[from:], s.End)
		from += len(text)
		var matches bool
		if candidate < from {
			var err error
			matches, err = s.Re.Match(s.Ctx, s.Subject(text))
			if err != nil {
				return err
			}
		}
		if matches == s.Invert && s.Before == 0 && s.owed == 0 && !s.Passthru { // as most lines are
			s.at = Position{s.at.Lines + 1, s.at.Offset + int64(len(text))}
		} else if err := s.take(text, 1, matches != s.Invert); err != nil {
			return err
		}
	}
	return nil
}

// skip passes over the lines before the one at the offset candidate, but for those that could be
// its context, and returns their length.
func (s *Searcher) skip(lines []byte, candidate int) int {
	if s.at.Offset+int64(candidate) == s.size { // the file has no more to show
		s.at.Offset = s.size
		return candidate
	}
	length := candidate
	if candidate < len(lines) {
		length = bytes.LastIndexByte(lines[:candidate], s.End) + 1
	}
	if s.Before > 0 {
		for n := 0; n < s.Before && length > 0; n++ {
			length = bytes.LastIndexByte(lines[:length-1], s.End) + 1
		}
		if length > 0 {
			s.held, s.heldBytes = s.held[:0], 0
		}
	}
	if s.Numbered {
		s.at.Lines += bytes.Count(lines[:length], []byte{s.End})
	}
	s.at.Offset += int64(length)
	return length
}

// take deals with the next line, or with a match of several lines.
func (s *Searcher) take(text []byte, lines int, matches bool) error {
	l := Line{Position: s.at, Text: text, Selected: matches && s.Count < s.MaxCount}
	s.at = Position{s.at.Lines + lines, s.at.Offset + int64(len(text))}
	if l.Selected {
		s.Count++
	}
	switch {
	case s.Show == nil:
		s.owed = 0
	case s.FirstNUL >= 0:
		s.owed, s.Withheld = 0, l.Selected
	case l.Selected:
		for _, earlier := range s.held {
			if err := s.emit(earlier); err != nil {
				return err
			}
		}
		s.held, s.heldBytes, s.owed = s.held[:0], 0, s.After
		return s.emit(l)
	case s.owed > 0 || s.Passthru:
		s.owed = max(s.owed-1, 0)
		l.Selected = matches && s.MarksLate
		return s.emit(l)
	case s.Before > 0:
		return s.hold(l)
	}
	return nil
}

// DropContext keeps the lines after the one being shown from being its context.
func (s *Searcher) DropContext() { s.owed = 0 }

func (s *Searcher) emit(l Line) error {
	l.AfterGap = l.Offset != s.lastShown
	s.lastShown = l.Offset + int64(len(l.Text))
	return s.Show(l)
}

func (s *Searcher) hold(l Line) error {
	if len(s.held) == s.Before {
		s.heldBytes -= len(s.held[0].Text) + tool.LineOverhead
		s.held = s.held[1:]
	}
	l.Text = bytes.Clone(l.Text)
	s.held = append(s.held, l)
	s.heldBytes += len(l.Text) + tool.LineOverhead
	s.Reserve(s.heldBytes)
	if s.heldBytes > tool.MaxBuffered {
		return tool.TooLarge("the context", tool.MaxBuffered)
	}
	return nil
}

// ReadPatterns returns those of -e and -f, or else takes the first operand.
func ReadPatterns(c *tool.Call) (patterns []string, err error) {
	if !c.Has("e", "f") {
		if len(c.Operands) == 0 {
			return nil, errors.New("missing pattern")
		}
		patterns, c.Operands = []string{c.Operands[0]}, c.Operands[1:]
	}
	for _, name := range c.Values("f") {
		text, err := c.ReadAll(name, posixre.MaxPatternBytes)
		if err != nil {
			return nil, err
		}
		if len(text) > 0 {
			patterns = append(patterns, strings.Split(string(tool.WithoutEnd(text, '\n')), "\n")...)
		}
	}
	return append(c.Values("e"), patterns...), nil
}
