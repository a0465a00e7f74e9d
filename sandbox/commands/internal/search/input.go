package search

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// A BinaryRule says what becomes of a file from the first chunk that has a NUL.
type BinaryRule uint8

const (
	AsText   BinaryRule = iota
	Withhold            // each NUL ends a line, and no more lines are shown
	Quit
)

var errDone = errors.New("the search needs no more of the file")

// Stream searches what a reader gives, as it comes.
func (s *Searcher) Stream(r io.Reader) error {
	s.start(-1)
	return s.finish(tool.EachChunk(r, s.feed))
}

// Content searches a file where it lies in memory.
func (s *Searcher) Content(content memvfs.Content) error {
	s.start(content.Size())
	return s.finish(s.EachBlock(content, s.feed))
}

func (s *Searcher) finish(err error) error {
	switch {
	case errors.Is(err, errDone):
		return nil
	case err != nil || len(s.partial) == 0:
		return err
	}
	return s.scan(s.partial)
}

// feed searches the lines that a chunk completes.
func (s *Searcher) feed(chunk []byte) error {
	if s.findNUL(chunk) {
		if s.OnBinary == Quit {
			return errDone
		}
		chunk = s.endLinesAtNULs(chunk)
	}
	if len(s.partial) > 0 {
		rest := tool.FirstLine(chunk, s.End)
		if err := s.keep(rest); err != nil || rest[len(rest)-1] != s.End {
			return err
		}
		if err := s.scan(s.partial); err != nil {
			return err
		}
		s.partial, chunk = s.partial[:0], chunk[len(rest):]
	}
	whole := len(chunk)
	if s.at.Offset+int64(whole) != s.size {
		whole = bytes.LastIndexByte(chunk, s.End) + 1
	}
	if err := s.scan(chunk[:whole]); err != nil {
		return err
	}
	if s.done() {
		return errDone
	}
	return s.keep(chunk[whole:])
}

// keep adds to the line whose end has not come.
func (s *Searcher) keep(text []byte) error {
	length := len(s.partial) + len(tool.WithoutEnd(text, s.End))
	if length > tool.MaxLine {
		return tool.TooLarge("a line", tool.MaxLine)
	}
	if length >= cap(s.partial) {
		room := min(2*length, tool.MaxLine) + 1
		s.Reserve(room)
		s.partial = append(make([]byte, 0, room), s.partial...)
	}
	s.partial = append(s.partial, text...)
	return nil
}

// findNUL reports whether the next chunk is binary data.
func (s *Searcher) findNUL(chunk []byte) bool {
	if s.OnBinary == AsText || s.End == 0 {
		return false
	}
	at := bytes.IndexByte(chunk, 0)
	if at >= 0 && s.FirstNUL < 0 {
		s.FirstNUL = s.at.Offset + int64(len(s.partial)+at)
	}
	return at >= 0
}

func (s *Searcher) endLinesAtNULs(chunk []byte) []byte {
	s.converted = append(s.converted[:0], chunk...)
	converted, end := s.converted, uint32(s.End)
	for i, b := range converted {
		converted[i] = b | byte((uint32(b)-1)>>8&end) // a branch would often be mispredicted
	}
	return converted
}

// Across searches a whole file for matches that may span lines. Those that touch the same or
// neighboring lines are shown together.
func (s *Searcher) Across(text []byte, groups bool) error {
	s.start(int64(len(text)))
	if s.findNUL(text) && s.OnBinary == Quit {
		return nil
	}
	var start, end int // of the lines of the matches that have not been shown
	found := 0
	s.Matches = s.Matches[:0]
	for match, err := range s.Re.All(s.Ctx, text, groups) {
		if err != nil {
			return err
		}
		if found == s.MaxCount && !s.Invert {
			break
		}
		found++
		if match[0] >= end {
			next := end + bytes.LastIndexByte(text[end:match[0]], s.End) + 1
			if next > end {
				if err := s.takeUpTo(text, start, end); err != nil || s.done() {
					return err
				}
				start, end, s.Matches = next, next, s.Matches[:0]
			}
		}
		if s.Show != nil && match[0] < len(text) {
			s.Matches = append(s.Matches, slices.Clone(match))
			s.Reserve(len(text) + len(s.Matches)*len(match)*tool.LineOverhead/2)
		}
		if found%1024 == 0 && s.Stopped() {
			return s.Ctx.Err()
		}
		if last := max(match[1]-1, match[0]); last >= end {
			end = last + len(tool.FirstLine(text[last:], s.End))
		}
	}
	if err := s.takeUpTo(text, start, end); err != nil {
		return err
	}
	return s.takeUpTo(text, len(text), len(text))
}

// takeUpTo takes the lines before start, which do not match, and then those up to end, which do.
func (s *Searcher) takeUpTo(text []byte, start, end int) error {
	for skipped := false; int(s.at.Offset) < start && !s.done(); {
		if !skipped && !s.Invert && !s.Passthru && s.owed == 0 {
			s.skip(text[s.at.Offset:start], start-int(s.at.Offset))
			skipped = true
		} else if err := s.take(tool.FirstLine(text[s.at.Offset:], s.End), 1, s.Invert); err != nil {
			return err
		}
	}
	for int(s.at.Offset) < end && !s.done() {
		lines := text[s.at.Offset:end]
		if s.Invert {
			lines = tool.FirstLine(lines, s.End)
		}
		if err := s.take(lines, bytes.Count(lines, []byte{s.End}), !s.Invert); err != nil {
			return err
		}
	}
	return nil
}
