package commands

import (
	"bytes"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var base64Utility = tool.Utility{Run: runBase64, Usage: "[FILE]", Flags: "d|decode i|ignore-garbage w|wrap#"}

func runBase64(c *tool.Call) error {
	wrapped := &wrapper{Call: c, width: c.Int("w", 76)}
	if err := c.Expect(0, 1); err != nil {
		return err
	}
	return c.EachInput(func(in *tool.Input) error {
		if c.Has("d") {
			return decodeBase64(c, in)
		}
		encoder := base64.NewEncoder(base64.StdEncoding, wrapped)
		err := tool.CopyStream(encoder, in)
		_ = encoder.Close() // a write that fails stops the call
		if wrapped.column > 0 {
			c.Print("\n")
		}
		return err
	})
}

// wrapper prints what it is given in lines of a width, unless that is 0.
type wrapper struct {
	*tool.Call
	width, column int
}

func (w *wrapper) Write(data []byte) (int, error) {
	if w.width == 0 {
		return w.Out.Write(data)
	}
	for rest := data; len(rest) > 0; {
		n := min(len(rest), w.width-w.column)
		w.PrintBytes(rest[:n])
		rest, w.column = rest[n:], (w.column+n)%w.width
		if w.column == 0 {
			w.PrintByte('\n')
		}
	}
	return len(data), nil
}

// decodeBase64 allows padding in the middle, as when two encoded files were joined, which the
// library's streaming decoder does not.
func decodeBase64(c *tool.Call, in *tool.Input) error {
	errInvalid, lenient, alnum := errors.New("invalid input"), c.Has("i"), posixre.Class("alnum")
	var held, spare []byte
	err := tool.EachChunk(in, func(chunk []byte) error {
		if lenient {
			chunk = slices.DeleteFunc(chunk, func(b byte) bool { return !alnum.Has(b) && b != '+' && b != '/' && b != '=' })
		}
		held = append(spare[:0], held...)
		for line := range bytes.Lines(chunk) {
			held = append(held, tool.WithoutEnd(line, '\n')...)
		}
		spare = held
		for len(held) >= 4 {
			n := len(held) &^ 3
			if i := bytes.IndexByte(held[:n], '='); i >= 0 {
				n = i&^3 + 4
			}
			text, _, crlf := bytes.Cut(held[:n], []byte{'\r'}) // the library would skip it
			data, err := base64.StdEncoding.AppendDecode(c.Out.AvailableBuffer(), text)
			c.PrintBytes(data)
			if crlf {
				return errors.New("invalid input: it has CRLF line ends, which -i skips")
			} else if err != nil {
				return errInvalid
			}
			held = held[n:]
		}
		return nil
	})
	if err == nil && len(held) > 0 {
		data, _ := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(held, "=")) // as much as there is
		c.PrintBytes(data)
		return errInvalid
	}
	return err
}
