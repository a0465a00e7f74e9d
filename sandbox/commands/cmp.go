package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"math"
	"strconv"
	"sync"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

var cmpUtility = tool.Utility{Run: runCmp, Usage: "FILE1 [FILE2]", Flags: "l|verbose n|bytes= s|quiet|silent", Trouble: 2}

func runCmp(c *tool.Call) error {
	limit, err := tool.ParseSize(c.Value("n", strconv.Itoa(math.MaxInt)))
	err = cmp.Or(err, c.Expect(1, 2))
	if err != nil {
		return err
	}
	names := append(c.Operands, "-")
	return c.UnlessQuiet(c.Has("s"), c.WithInputs(names[0], names[1], func(a, b *tool.Input) error {
		widest := limit
		for _, in := range []*tool.Input{a, b} {
			if offset, size, ok := in.Remaining(); ok {
				widest = min(widest, size-offset)
			}
		}
		width := len(strconv.FormatInt(widest, 10))
		shorter, err := compareStreams(a, b, limit, func(offset, line int64, x, y byte) bool {
			c.Status = 1
			if c.Has("l") {
				c.Printf("%*d %3o %3o\n", width, offset+1, x, y)
			} else if !c.Has("s") {
				c.Printf("%s %s differ: char %d, line %d\n", a.Name, b.Name, offset+1, line+1)
			}
			return c.Has("l")
		})
		if shorter != nil {
			c.Status = 1
			if !c.Has("s") {
				c.Note("EOF on %s", shorter.Name)
			}
		}
		return err
	}))
}

var bufferedReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// compareStreams calls differ for each byte that differs among the first limit, while it returns
// true. It returns the input that ended before the other, if one did.
func compareStreams(a, b *tool.Input, limit int64, differ func(offset, line int64, x, y byte) bool) (shorter *tool.Input, err error) {
	if a.Reader == b.Reader {
		return nil, nil
	}
	inputs := [2]*tool.Input{a, b}
	var readers [2]*bufio.Reader
	for i, in := range inputs {
		readers[i] = bufferedReaders.Get().(*bufio.Reader)
		readers[i].Reset(in)
		defer bufferedReaders.Put(readers[i])
		defer readers[i].Reset(nil)
	}
	for offset, line := int64(0), int64(0); offset < limit; {
		var parts [2][]byte
		for i, r := range readers {
			if _, err := r.Peek(1); tool.UnlessEOF(err) != nil {
				return nil, tool.About(inputs[i].Name, err)
			}
			parts[i], _ = r.Peek(r.Buffered())
		}
		x, y := parts[0], parts[1]
		switch {
		case len(x)+len(y) == 0:
			return nil, nil
		case len(x) == 0:
			return a, nil
		case len(y) == 0:
			return b, nil
		}
		n := int(min(int64(len(x)), int64(len(y)), limit-offset))
		if bytes.Equal(x[:n], y[:n]) {
			line += int64(bytes.Count(x[:n], []byte{'\n'}))
		} else {
			for i := range n {
				if x[i] != y[i] && !differ(offset+int64(i), line, x[i], y[i]) {
					return nil, nil
				}
				if x[i] == '\n' {
					line++
				}
			}
		}
		for _, r := range readers {
			_, _ = r.Discard(n) // they are buffered
		}
		offset += int64(n)
	}
	return nil, nil
}
