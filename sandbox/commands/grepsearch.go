package commands

import (
	"bytes"
	"strconv"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// fileSearch is the state of grep in one file.
type fileSearch struct {
	*grepper
	in       *tool.Input
	name     string
	isBinary bool
	count    int // of the lines selected

	at        position // of the next line
	lastShown int64    // the offset just past the last line printed
	owed      int      // lines of context to print after the last match
	held      []heldLine
	heldBytes int
}

type position struct {
	lines  int
	offset int64
}

// heldLine is a line that will be context if a match comes soon.
type heldLine struct {
	position
	text []byte
}

func (s *fileSearch) done() bool { return s.count >= s.limit() && s.owed == 0 }

// limit is the number of selected lines after which the rest of the file cannot matter.
func (s *fileSearch) limit() int {
	if s.summary == "" || s.summary == "c" {
		return s.maxCount
	}
	return min(s.maxCount, 1)
}

// Read notices binary data and, as GNU grep does, ends a line at each NUL from then on.
func (s *fileSearch) Read(buf []byte) (int, error) {
	n, err := s.in.Read(buf)
	if first := bytes.IndexByte(buf[:n], 0); first >= 0 && s.end != 0 && s.binary != "text" {
		s.isBinary = true
		rest, end := buf[first:n], uint32(s.end)
		for i, b := range rest {
			rest[i] = b | byte((uint32(b)-1)>>8&end) // a branch would often be mispredicted
		}
	}
	return n, err
}

func (s *fileSearch) run() error {
	reader := s.NewLineReader(s, s.end)
	defer reader.Release()
	for !s.done() {
		lines, err := reader.Lines()
		if err != nil {
			return tool.UnlessEOF(err)
		}
		if s.isBinary && s.binary == "without-match" {
			s.count = 0
			return nil
		}
		earlier := s.count
		if err := s.scan(lines); err != nil {
			return err
		}
		if s.isBinary && s.summary == "" && s.count > earlier {
			s.Note("%s: binary file matches", s.name)
			return nil
		}
	}
	return nil
}

// scan searches whole lines.
func (s *fileSearch) scan(lines []byte) error {
	skipper := s.re.Skipper(lines)
	for from, candidate := 0, -1; from < len(lines) && !s.done(); {
		if candidate < from && !s.invert && s.owed == 0 {
			candidate = skipper.Next(from)
			from += s.skip(lines[from:], candidate-from)
			if from == len(lines) {
				break
			}
		}
		line := tool.FirstLine(lines[from:], s.end)
		possible := skipper.Next(from) < from+len(line)
		from += len(line)
		var matches bool
		if possible {
			var err error
			matches, err = s.re.Match(s.Ctx, tool.WithoutEnd(line, s.end))
			if err != nil {
				return err
			}
		}
		if err := s.take(line, matches != s.invert && s.count < s.maxCount); err != nil {
			return err
		}
		s.at = position{s.at.lines + 1, s.at.offset + int64(len(line))}
	}
	return nil
}

// skip passes over the lines before the one at the offset candidate, but for those that could be
// its context, and returns their length.
func (s *fileSearch) skip(lines []byte, candidate int) int {
	length := candidate
	if candidate < len(lines) {
		length = bytes.LastIndexByte(lines[:candidate], s.end) + 1
	}
	if s.before > 0 {
		for n := 0; n < s.before && length > 0; n++ {
			length = bytes.LastIndexByte(lines[:length-1], s.end) + 1
		}
		if length > 0 {
			s.held, s.heldBytes = s.held[:0], 0
		}
	}
	if s.numbered {
		s.at.lines += bytes.Count(lines[:length], []byte{s.end})
	}
	s.at.offset += int64(length)
	return length
}

// take deals with one line.
func (s *fileSearch) take(line []byte, selected bool) error {
	if selected {
		s.count++
	}
	switch {
	case s.summary != "" || s.isBinary:
		s.owed = 0
	case selected:
		for _, h := range s.held {
			if err := s.show(h.position, h.text, '-'); err != nil {
				return err
			}
		}
		s.held, s.heldBytes, s.owed = s.held[:0], 0, s.after
		return s.show(s.at, line, ':')
	case s.owed > 0:
		s.owed--
		return s.show(s.at, line, '-')
	case s.before > 0:
		if len(s.held) == s.before {
			s.held, s.heldBytes = s.held[1:], s.heldBytes-len(s.held[0].text)-tool.LineOverhead
		}
		s.held = append(s.held, heldLine{s.at, bytes.Clone(line)})
		s.heldBytes += len(line) + tool.LineOverhead
		s.Reserve(s.heldBytes)
		if s.heldBytes > tool.MaxBuffered {
			return tool.TooLarge("the context", tool.MaxBuffered)
		}
	}
	return nil
}

// show prints a line, behind ':' if it was selected and '-' if it is context.
func (s *fileSearch) show(at position, line []byte, mark byte) error {
	if s.separated && s.printed && at.offset != s.lastShown {
		s.Print(s.Value("group-separator", "--") + "\n")
	}
	s.printed, s.lastShown = true, at.offset+int64(len(line))
	line = tool.WithoutEnd(line, s.end)
	if !s.only {
		s.printText(at, line, mark)
		return nil
	}
	for match, err := range s.re.All(s.Ctx, line, false) {
		if err != nil {
			return err
		}
		if match[0] < match[1] {
			s.printText(position{at.lines, at.offset + int64(match[0])}, line[match[0]:match[1]], mark)
		}
	}
	return nil
}

func (s *fileSearch) printText(at position, text []byte, mark byte) {
	if s.named {
		s.printName(mark)
	}
	if s.numbered {
		s.PrintBytes(append(strconv.AppendInt(s.Out.AvailableBuffer(), int64(at.lines+1), 10), mark))
	}
	if s.offsets {
		s.PrintBytes(append(strconv.AppendInt(s.Out.AvailableBuffer(), at.offset, 10), mark))
	}
	s.PrintBytes(text)
	s.PrintByte(s.end)
}

func (s *fileSearch) printName(mark byte) {
	if s.nullAfterNames {
		mark = 0
	}
	s.Print(s.name)
	s.PrintByte(mark)
}
