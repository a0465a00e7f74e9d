package commands

import (
	"bytes"
	"cmp"
	"io"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const headTailFlags = "c|bytes= n|lines= q|quiet|silent v|verbose z|zero-terminated"

var (
	headUtility = tool.Utility{Run: head, Usage: "[FILE]...", Flags: headTailFlags, Number: "n"}
	tailUtility = tool.Utility{Run: tail, Usage: "[FILE]...", Number: "n",
		Flags: headTailFlags + " f F follow? retry s|sleep-interval=",
		Rewrite: func(args []string) []string {
			if len(args) > 0 && len(args) <= 2 && plusNumber().MatchString(args[0]) {
				args[0] = "-n" + args[0]
			}
			return args
		}}
	plusNumber = lazy.Regexp(`^\+\d+$`)
)

// amount is a number of lines or bytes.
type amount struct {
	n     int64
	bytes bool
	end   byte
	sign  string
}

// eachPart runs head or tail: it reads the amount, and prints the headings.
func eachPart(c *tool.Call, show func(*tool.Input, amount) error) (err error) {
	given := cmp.Or(c.Last("n", "c"), tool.Option{Value: "10"})
	a := amount{bytes: given.Name == "c", end: c.LineEnd()}
	if strings.IndexAny(given.Value, "+-") == 0 {
		a.sign = given.Value[:1]
	}
	a.n, err = tool.ParseSize(given.Value[len(a.sign):])
	if err != nil {
		return err
	}
	gap := ""
	return c.EachInput(func(in *tool.Input) error {
		if wantsHeadings(c) {
			c.Printf("%s==> %s <==\n", gap, in.Label())
			gap = "\n"
		}
		return show(in, a)
	})
}

func wantsHeadings(c *tool.Call) bool {
	mode := c.Last("q", "v").Name
	return mode == "v" || mode == "" && len(c.Operands) > 1
}

func head(c *tool.Call) error {
	return eachPart(c, func(in *tool.Input, a amount) error {
		if a.sign == "-" {
			_, err := a.holdBack(c.Out, in)
			return err
		}
		extra, err := a.pass(c.Out, in)
		if in.File != nil && err == nil { // so that the next command reads on from here
			_, err = in.File.Seek(-int64(len(extra)), io.SeekCurrent)
		}
		return err
	})
}

func tail(c *tool.Call) error {
	if !c.Has("f", "F", "follow") {
		return eachPart(c, printTail)
	}
	f, err := newFollower(c)
	if err != nil {
		return err
	}
	defer f.close()
	err = eachPart(c, func(in *tool.Input, a amount) error {
		if err := printTail(in, a); err != nil {
			return err
		}
		return f.add(in)
	})
	if err != nil {
		return err
	}
	f.run()
	return nil
}

func printTail(in *tool.Input, a amount) (err error) {
	c := in.Call
	var first []byte
	offset, size, regular := in.Remaining()
	switch {
	case a.sign == "+":
		a.n = max(a.n-1, 0)
		first, err = a.pass(io.Discard, in)
	case regular:
		var start int64
		start, err = a.fromEnd(c, io.NewSectionReader(in.File, offset, size-offset))
		if err == nil {
			_, err = in.File.Seek(offset+start, io.SeekStart)
		}
	default:
		first, err = a.holdBack(io.Discard, in)
		c.PrintBytes(first)
		return err
	}
	c.PrintBytes(first)
	if err != nil {
		return err
	}
	if regular { // the output may be the same file
		offset, _, _ = in.Remaining()
		return tool.CopyStream(c.Out, io.LimitReader(in, size-offset))
	}
	return tool.CopyStream(c.Out, in)
}

// pass copies the amount from the start of in to w, and returns what it read beyond that.
func (a amount) pass(w io.Writer, in *tool.Input) (extra []byte, err error) {
	if a.bytes || a.n == 0 {
		return nil, tool.CopyStream(w, io.LimitReader(in, a.n))
	}
	err = tool.EachChunk(in, func(chunk []byte) error {
		length := 0
		for a.n > 0 && length < len(chunk) {
			length += len(tool.FirstLine(chunk[length:], a.end))
			if chunk[length-1] == a.end {
				a.n--
			}
		}
		if _, err := w.Write(chunk[:length]); err != nil || a.n > 0 {
			return err
		}
		extra = bytes.Clone(chunk[length:])
		return io.EOF
	})
	return extra, tool.UnlessEOF(err)
}

// holdBack copies in to w but for the amount at its end, which it returns.
func (a amount) holdBack(w io.Writer, in *tool.Input) (held []byte, err error) {
	threshold := 0
	release := func() error {
		start, err := a.fromEnd(in.Call, io.NewSectionReader(bytes.NewReader(held), 0, int64(len(held))))
		if err != nil {
			return err
		}
		if _, err := w.Write(held[:start]); err != nil {
			return err
		}
		held = append(held[:0], held[start:]...)
		if len(held) > tool.MaxBuffered {
			return tool.TooLarge("the part to keep", tool.MaxBuffered)
		}
		threshold = len(held) * 3 / 2
		return nil
	}
	err = tool.EachChunk(in, func(chunk []byte) error {
		in.Call.Reserve(len(held) + len(chunk))
		held = append(held, chunk...)
		if len(held) < threshold {
			return nil
		}
		return release()
	})
	if err == nil {
		err = release()
	}
	if err != nil {
		return nil, err
	}
	return held, nil
}

// fromEnd returns the offset at which the amount at the end of r starts.
func (a amount) fromEnd(c *tool.Call, r *io.SectionReader) (int64, error) {
	if a.bytes {
		return max(r.Size()-a.n, 0), nil
	}
	return posix.LastLines(c.Ctx, r, a.n, a.end)
}
