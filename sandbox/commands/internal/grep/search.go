package grep

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// A searcher selects lines and their context. It takes one file at a time.
type searcher struct {
	*tool.Call
	re            *posixre.Regexp
	before, after int
	maxCount      int // of the lines to select in a file
	invert        bool
	numbered      bool // positions have line numbers
	crlf          bool // a carriage return at the end of a line is no part of it
	passthru      bool // every other line is context
	end           byte
	// show is given each line that is selected or is context. If it is nil, lines are only counted.
	show func(line) error

	count     int      // of the lines selected
	at        position // of the next line
	lastShown int64    // the offset just past the last line shown
	owed      int      // lines of context to show after the last match
	held      []line   // that will be context if a match comes soon
	heldBytes int
}

type position struct {
	lines  int // before it
	offset int64
}

type line struct {
	position
	text     []byte // with its end, if it has one
	selected bool
	afterGap bool // it does not follow a line that was shown
}

// start forgets the last file.
func (s *searcher) start() {
	s.count, s.at, s.lastShown, s.owed = 0, position{}, -1, 0
	s.held, s.heldBytes = s.held[:0], 0
}

func (s *searcher) done() bool { return s.count >= s.maxCount && s.owed == 0 }

// subject is the part of a line that patterns see.
func (s *searcher) subject(text []byte) []byte {
	text = tool.WithoutEnd(text, s.end)
	if s.crlf {
		return tool.WithoutEnd(text, '\r')
	}
	return text
}

// scan searches whole lines.
func (s *searcher) scan(lines []byte) error {
	skipper := s.re.Skipper(lines)
	for from, candidate := 0, -1; from < len(lines) && !s.done(); {
		if candidate < from && !s.invert && !s.passthru && s.owed == 0 {
			candidate = skipper.Next(from)
			from += s.skip(lines[from:], candidate-from)
			if from == len(lines) {
				break
			}
		}
		text := tool.FirstLine(lines[from:], s.end)
		possible := skipper.Next(from) < from+len(text)
		from += len(text)
		var matches bool
		if possible {
			var err error
			matches, err = s.re.Match(s.Ctx, s.subject(text))
			if err != nil {
				return err
			}
		}
		if err := s.take(text, 1, matches != s.invert); err != nil {
			return err
		}
	}
	return nil
}

// skip passes over the lines before the one at the offset candidate, but for those that could be
// its context, and returns their length.
func (s *searcher) skip(lines []byte, candidate int) int {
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

// take deals with the next line, or with a match of several lines.
func (s *searcher) take(text []byte, lines int, matches bool) error {
	l := line{position: s.at, text: text, selected: matches && s.count < s.maxCount}
	s.at = position{s.at.lines + lines, s.at.offset + int64(len(text))}
	if l.selected {
		s.count++
	}
	switch {
	case s.show == nil:
		s.owed = 0
	case l.selected:
		for _, earlier := range s.held {
			if err := s.emit(earlier); err != nil {
				return err
			}
		}
		s.held, s.heldBytes, s.owed = s.held[:0], 0, s.after
		return s.emit(l)
	case s.owed > 0 || s.passthru:
		s.owed = max(s.owed-1, 0)
		return s.emit(l)
	case s.before > 0:
		return s.hold(l)
	}
	return nil
}

func (s *searcher) emit(l line) error {
	l.afterGap = l.offset != s.lastShown
	s.lastShown = l.offset + int64(len(l.text))
	return s.show(l)
}

func (s *searcher) hold(l line) error {
	if len(s.held) == s.before {
		s.heldBytes -= len(s.held[0].text) + tool.LineOverhead
		s.held = s.held[1:]
	}
	l.text = bytes.Clone(l.text)
	s.held = append(s.held, l)
	s.heldBytes += len(l.text) + tool.LineOverhead
	s.Reserve(s.heldBytes)
	if s.heldBytes > tool.MaxBuffered {
		return tool.TooLarge("the context", tool.MaxBuffered)
	}
	return nil
}

// A nulReader notices the NUL that makes data binary, and from then on ends a line at each.
type nulReader struct {
	r      io.Reader
	end    byte  // of a line; if it is NUL, no data is binary
	offset int64 // of the first NUL once there is one, and until then of the next byte
	binary bool
	stop   bool // nothing is read beside a NUL
}

func (r *nulReader) Read(buf []byte) (int, error) {
	n, err := r.r.Read(buf)
	first := -1
	if r.end != 0 {
		first = bytes.IndexByte(buf[:n], 0)
	}
	switch {
	case r.binary:
	case first < 0:
		r.offset += int64(n)
	default:
		r.offset += int64(first)
		r.binary = true
	}
	if first < 0 {
		return n, err
	}
	if r.stop {
		return 0, errBinary
	}
	rest, end := buf[first:n], uint32(r.end)
	for i, b := range rest {
		rest[i] = b | byte((uint32(b)-1)>>8&end) // a branch would often be mispredicted
	}
	return n, err
}

var errBinary = errors.New("binary data")

// readPatterns returns those of -e and -f, or else takes the first operand.
func readPatterns(c *tool.Call) (patterns []string, err error) {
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
