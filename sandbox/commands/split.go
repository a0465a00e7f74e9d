package commands

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var splitUtility = tool.Utility{Run: split, Usage: "[FILE [PREFIX]]", Number: "l",
	Flags: "a|suffix-length# b|bytes= d l|lines# n|number= additional-suffix= numeric-suffixes? verbose"}

// splitter is a run of split.
type splitter struct {
	*tool.Call
	in       *bufio.Reader
	input    *tool.Input
	prefix   string
	alphabet string
	width    int // of the suffix
	number   int // of the next file
}

func split(c *tool.Call) (err error) {
	if err := c.Expect(0, 2); err != nil {
		return err
	}
	s := &splitter{Call: c, prefix: "x", alphabet: "abcdefghijklmnopqrstuvwxyz", width: c.Int("a", 2)}
	if len(c.Operands) == 2 {
		s.prefix = c.Operands[1]
	}
	if c.Has("d", "numeric-suffixes") {
		s.alphabet = "0123456789"
	}
	s.number, err = tool.ParseCount(cmp.Or(c.Value("numeric-suffixes", ""), "0"))
	if err != nil {
		return err
	}
	if s.width == 0 || s.width > 200 {
		return tool.Problem("invalid suffix length %s", c.Value("a", ""))
	}
	if len(slices.Concat(c.Values("b"), c.Values("l"), c.Values("n"))) > 1 {
		return errors.New("cannot split in more than one way")
	}
	way := cmp.Or(c.Last("b", "l", "n"), tool.Option{Name: "l", Value: "1000"})
	amount, wholeLines := strings.CutPrefix(way.Value, "l/")
	n, err := tool.ParseSize(amount)
	if err != nil || n == 0 || wholeLines && way.Name != "n" {
		return tool.Problem("invalid or unsupported amount %s", way.Value)
	}
	return c.WithInput(c.OperandsOr("-")[0], func(in *tool.Input) error {
		s.input, s.in = in, bufio.NewReaderSize(in, tool.ReadBufferSize)
		if way.Name == "n" {
			return s.intoParts(n, wholeLines)
		}
		return s.intoPieces(n, way.Name == "l")
	})
}

// intoPieces makes files of n lines or bytes.
func (s *splitter) intoPieces(n int64, lines bool) error {
	for {
		if _, err := s.in.Peek(1); err != nil {
			return tool.UnlessEOF(err)
		}
		err := s.toNextFile(func() (err error) {
			if lines {
				_, err = s.copyLines(n)
			} else {
				_, err = io.CopyN(s.Out, s.in, n)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

// intoParts makes n files of about one size.
func (s *splitter) intoParts(n int64, wholeLines bool) error {
	offset, size, regular := s.input.Remaining()
	if !regular {
		return errors.New("cannot determine the size of the input")
	}
	size -= offset
	var done int64
	for part := int64(1); part <= n; part++ {
		end := max(size/n, 1) * part
		if part == n {
			end = size
		}
		err := s.toNextFile(func() error {
			if !wholeLines {
				copied, err := io.CopyN(s.Out, s.in, max(end-done, 0))
				done += copied
				return err
			}
			for done < end {
				copied, err := s.copyLines(1)
				done += copied
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *splitter) copyLines(n int64) (copied int64, err error) {
	for n > 0 {
		text, err := s.in.ReadSlice('\n')
		s.PrintBytes(text)
		copied += int64(len(text))
		if err == nil {
			n--
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return copied, err
		}
	}
	return copied, nil
}

func (s *splitter) toNextFile(write func() error) error {
	name, err := s.nextName()
	if err != nil {
		return err
	}
	if info, err := s.FS.Stat(name); err == nil && s.input.SameFile(info) {
		return tool.Problem("%s would overwrite the input", name)
	}
	if s.Has("verbose") {
		s.Printf("creating file %s\n", s.Quote(name))
	}
	return s.ToFile(name, func() error { return tool.UnlessEOF(write()) })
}

// nextName counts in the alphabet. Unless the width is fixed, a suffix that would start with the
// last letter is made longer, so that the names still sort in order.
func (s *splitter) nextName() (string, error) {
	suffix, rest := make([]byte, s.width), s.number
	for i := range slices.Backward(suffix) {
		suffix[i] = s.alphabet[rest%len(s.alphabet)]
		rest /= len(s.alphabet)
	}
	if rest > 0 {
		return "", errors.New("output file suffixes exhausted")
	}
	fixed := s.Has("a") || s.Value("numeric-suffixes", "") != ""
	if last := s.alphabet[len(s.alphabet)-1]; suffix[0] == last && !fixed {
		s.prefix, s.width, s.number = s.prefix+string(last), s.width+1, 0
		return s.nextName()
	}
	s.number++
	return s.prefix + string(suffix) + s.Value("additional-suffix", ""), nil
}
