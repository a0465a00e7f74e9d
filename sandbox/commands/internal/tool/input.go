package tool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// Limits on what a command holds in memory.
const (
	MaxLine     = 64 << 20
	MaxBuffered = 256 << 20
	MaxLines    = 10_000_000 // short lines take far more than their text

	LineOverhead = 64 // what holding a line takes besides its text
)

func TooLarge(what string, limit int) error {
	return fmt.Errorf("%s exceeds the limit of %d MiB", what, limit>>20)
}

var (
	ErrIsOutput     = errors.New("input file is output file")
	ErrTooManyLines = fmt.Errorf("the input exceeds the limit of %d lines", MaxLines)
)

// Input is an open operand. Reading it fails once the call has stopped.
type Input struct {
	Call   *Call
	Name   string
	Reader io.Reader
	File   *memvfs.File // nil for a pipe or a device
}

// Open opens a file, or standard input for "-".
func (c *Call) Open(name string) (*Input, error) {
	reader := c.Stdin
	if name != "-" {
		file, err := c.FS.Open(name)
		if err != nil {
			return nil, err
		}
		reader = file
	}
	file, _ := reader.(*memvfs.File)
	return &Input{c, name, reader, file}, nil
}

func (in *Input) Read(buf []byte) (int, error) {
	if in.File == nil {
		in.Call.Flush() // the read may wait for someone who waits for our output
	}
	if err := in.Call.Ctx.Err(); err != nil {
		return 0, err
	}
	return in.Reader.Read(buf)
}

func (in *Input) Close() {
	if in.Name != "-" {
		in.Reader.(io.Closer).Close()
	}
}

// Label is the name for headings.
func (in *Input) Label() string {
	if in.Name == "-" {
		return "standard input"
	}
	return in.Name
}

// Remaining returns the offset and the size of a regular file.
func (in *Input) Remaining() (offset, size int64, ok bool) {
	info := RegularFile(in.Reader)
	if in.File == nil || info == nil {
		return 0, 0, false
	}
	offset, err := in.File.Seek(0, io.SeekCurrent)
	return min(offset, info.Size()), info.Size(), err == nil
}

// RegularFile describes the file of the tree that a stream is, or returns nil.
func RegularFile(stream any) fs.FileInfo {
	if file, ok := stream.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info
		}
	}
	return nil
}

// SameFile reports whether the input is the file that info, which may be nil, describes.
func (in *Input) SameFile(info fs.FileInfo) bool {
	if info == nil {
		return false
	}
	own := RegularFile(in.Reader)
	return own != nil && memvfs.SameFile(own, info)
}

// WithInput calls use with a file open.
func (c *Call) WithInput(name string, use func(*Input) error) error {
	in, err := c.Open(name)
	if err == nil {
		defer in.Close()
		err = use(in)
	}
	return About(name, err)
}

// EachInput calls use for each operand, or for standard input, and reports its errors.
func (c *Call) EachInput(use func(*Input) error) error {
	return c.Each(c.OperandsOr("-"), func(name string) error { return c.WithInput(name, use) })
}

// ReadAll returns the content of a file, which must not exceed limit.
func (c *Call) ReadAll(name string, limit int) ([]byte, error) {
	var data bytes.Buffer
	err := c.ReadInto(&data, name, limit)
	return data.Bytes(), err
}

// growing is a bytes.Buffer or a strings.Builder.
type growing interface {
	io.Writer
	Grow(n int)
	Len() int
}

// ReadInto adds the content of a file to data, which must then not exceed limit.
func (c *Call) ReadInto(data growing, name string, limit int) error {
	makeRoom := func(more int64) error {
		if more > int64(limit-data.Len()) {
			return TooLarge("the input", limit)
		}
		c.Reserve(data.Len() + int(more))
		if c.Stopped() {
			return c.Ctx.Err()
		}
		data.Grow(int(more))
		return nil
	}
	return c.WithInput(name, func(in *Input) error {
		offset, size, _ := in.Remaining()
		if err := makeRoom(size - offset); err != nil {
			return err
		}
		return EachChunk(in, func(chunk []byte) error {
			err := makeRoom(int64(len(chunk)))
			if err == nil {
				_, err = data.Write(chunk)
			}
			return err
		})
	})
}

// ReadBufferSize is how much is read at a time.
const ReadBufferSize = content.BlockSize

var readBuffers = sync.Pool{New: func() any { return new([ReadBufferSize]byte) }}

// EachChunk passes all that r gives to use, which may change it.
func EachChunk(r io.Reader, use func([]byte) error) error {
	buf := readBuffers.Get().(*[ReadBufferSize]byte)
	defer readBuffers.Put(buf)
	for {
		n, err := r.Read(buf[:])
		if n > 0 {
			if err := use(buf[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return UnlessEOF(err)
		}
	}
}

// EachBlock is EachChunk for content, which use must not change: what is in memory is not copied.
func (c *Call) EachBlock(whole memvfs.Content, use func([]byte) error) error {
	buf := readBuffers.Get().(*[ReadBufferSize]byte)
	defer readBuffers.Put(buf)
	for offset := int64(0); offset < whole.Size(); offset += ReadBufferSize {
		if err := c.Ctx.Err(); err != nil {
			return err
		}
		block, err := content.Rope(whole).View(buf[:], offset)
		if err != nil {
			return err
		}
		if err := use(block); err != nil {
			return err
		}
	}
	return nil
}

// HasInput reports whether standard input is a pipe, a file or a text, not a terminal or nothing.
func (c *Call) HasInput() bool { return stream.IsData(c.Stdin) }

// CopyStream is io.Copy with a shared buffer.
func CopyStream(w io.Writer, r io.Reader) error {
	return EachChunk(r, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

func UnlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // only the bare value is the end of a stream
		return nil
	}
	return err
}

// LineReader splits a stream into lines of at most MaxLine bytes. Unlike bufio.Scanner it can hand
// over many lines at once, which is what makes grep fast.
type LineReader struct {
	call       *Call
	r          io.Reader
	end        byte
	pooled     *[ReadBufferSize]byte
	buf        []byte
	start, max int // the bytes not yet returned
	whole      int // where the last whole line among them ends
	err        error
}

func (c *Call) NewLineReader(r io.Reader, end byte) *LineReader {
	pooled := readBuffers.Get().(*[ReadBufferSize]byte)
	return &LineReader{call: c, r: r, end: end, pooled: pooled, buf: pooled[:]}
}

func (l *LineReader) Release() { readBuffers.Put(l.pooled) }

// Peek returns the whole lines that are at hand, after reading until there is one. Only the last
// line of the stream may lack its end. The result is valid until the next call that finds it used up.
func (l *LineReader) Peek() ([]byte, error) {
	for l.start == l.whole {
		if l.err != nil {
			if l.start == l.max || UnlessEOF(l.err) != nil {
				return nil, l.err
			}
			l.whole = l.max
			break
		}
		if l.start > 0 {
			l.start, l.whole, l.max = 0, 0, copy(l.buf, l.buf[l.start:l.max])
		}
		if l.max > MaxLine {
			l.err = TooLarge("a line", MaxLine)
			continue
		}
		if l.max == len(l.buf) {
			l.call.Reserve(2 * l.max)
			l.buf = append(make([]byte, 0, min(2*l.max, MaxLine+1)), l.buf...)
			l.buf = l.buf[:cap(l.buf)]
		}
		var n int
		n, l.err = l.r.Read(l.buf[l.max:])
		if i := bytes.LastIndexByte(l.buf[l.max:l.max+n], l.end); i >= 0 {
			l.whole = l.max + i + 1
		}
		l.max += n
	}
	return l.buf[l.start:l.whole], nil
}

// Lines returns all that Peek does, and moves past it.
func (l *LineReader) Lines() ([]byte, error) {
	lines, err := l.Peek()
	l.start += len(lines)
	return lines, err
}

// Next returns one line, with its end if it has one.
func (l *LineReader) Next() ([]byte, error) {
	lines, err := l.Peek()
	line := FirstLine(lines, l.end)
	l.start += len(line)
	return line, err
}

// EachLine passes each line of r, without its end, to use, which must not keep it.
func (c *Call) EachLine(r io.Reader, end byte, use func(line []byte) error) error {
	lines := c.NewLineReader(r, end)
	defer lines.Release()
	for {
		line, err := lines.Next()
		if err != nil {
			return UnlessEOF(err)
		}
		if err := use(WithoutEnd(line, end)); err != nil {
			return err
		}
	}
}

// WithInputs is WithInput for two files.
func (c *Call) WithInputs(first, second string, use func(a, b *Input) error) error {
	return c.WithInput(first, func(a *Input) error {
		return c.WithInput(second, func(b *Input) error { return use(a, b) })
	})
}

// ReadLists returns the items of the files that an option names, but for the empty ones.
func (c *Call) ReadLists(option, end string) (items []string, err error) {
	for _, name := range c.Values(option) {
		text, err := c.ReadAll(name, MaxLine)
		if err != nil {
			return nil, err
		}
		for item := range strings.SplitSeq(string(text), end) {
			if item != "" {
				items = append(items, item)
			}
		}
	}
	return items, nil
}
