package commands

import (
	"bufio"
	"bytes"
	"cmp"
	"math"
	"strconv"
	"sync"
)

var cmpUtility = utility{run: runCmp, usage: "FILE1 [FILE2]", flags: "l|verbose n|bytes= s|quiet|silent", trouble: 2}

func runCmp(c *call) error {
	limit, err := parseSize(c.value("n", strconv.Itoa(math.MaxInt)))
	err = cmp.Or(err, c.expect(1, 2))
	if err != nil {
		return err
	}
	names := append(c.operands, "-")
	return c.unlessQuiet(c.has("s"), c.withInputs(names[0], names[1], func(a, b *input) error {
		widest := limit
		for _, in := range []*input{a, b} {
			if offset, size, ok := in.remaining(); ok {
				widest = min(widest, size-offset)
			}
		}
		width := len(strconv.FormatInt(widest, 10))
		shorter, err := compareStreams(a, b, limit, func(offset, line int64, x, y byte) bool {
			c.status = 1
			if c.has("l") {
				c.printf("%*d %3o %3o\n", width, offset+1, x, y)
			} else if !c.has("s") {
				c.printf("%s %s differ: char %d, line %d\n", a.name, b.name, offset+1, line+1)
			}
			return c.has("l")
		})
		if shorter != nil {
			c.status = 1
			if !c.has("s") {
				c.note("EOF on %s", shorter.name)
			}
		}
		return err
	}))
}

func (c *call) withInputs(first, second string, use func(a, b *input) error) error {
	return c.withInput(first, func(a *input) error {
		return c.withInput(second, func(b *input) error { return use(a, b) })
	})
}

var bufferedReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// compareStreams calls differ for each byte that differs among the first limit, while it returns
// true. It returns the input that ended before the other, if one did.
func compareStreams(a, b *input, limit int64, differ func(offset, line int64, x, y byte) bool) (shorter *input, err error) {
	if a.reader == b.reader {
		return nil, nil
	}
	inputs := [2]*input{a, b}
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
			if _, err := r.Peek(1); unlessEOF(err) != nil {
				return nil, about(inputs[i].name, err)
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
