package tool

import (
	"bufio"
	"bytes"
	"sync"
)

var bufferedReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 32<<10) }}

// CompareStreams calls differ for each byte that differs among the first limit, while it returns
// true. It returns the input that ended before the other, if one did.
func CompareStreams(a, b *Input, limit int64, differ func(offset, line int64, x, y byte) bool) (shorter *Input, err error) {
	if a.Reader == b.Reader {
		return nil, nil
	}
	inputs := [2]*Input{a, b}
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
			if _, err := r.Peek(1); UnlessEOF(err) != nil {
				return nil, About(inputs[i].Name, err)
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
