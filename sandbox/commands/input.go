package commands

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Limits on what a command holds in memory.
const (
	maxLine     = 64 << 20
	maxBuffered = 256 << 20
	maxLines    = 10_000_000 // short lines take far more than their text

	lineOverhead = 64 // what holding a line takes besides its text
)

func tooLarge(what string, limit int) error {
	return fmt.Errorf("%s exceeds the limit of %d MiB", what, limit>>20)
}

var (
	errIsOutput     = errors.New("input file is output file")
	errTooManyLines = fmt.Errorf("the input exceeds the limit of %d lines", maxLines)
)

// input is an open operand. Reading it fails once the call has stopped.
type input struct {
	call   *call
	name   string
	reader io.Reader
	file   *memvfs.File // nil for a pipe or a device
}

// open opens a file, or standard input for "-".
func (c *call) open(name string) (*input, error) {
	reader := c.Stdin
	if name != "-" {
		file, err := c.FS.Open(name)
		if err != nil {
			return nil, err
		}
		reader = file
	}
	file, _ := reader.(*memvfs.File)
	return &input{c, name, reader, file}, nil
}

func (in *input) Read(buf []byte) (int, error) {
	if in.file == nil {
		in.call.flush() // the read may wait for someone who waits for our output
	}
	if err := in.call.ctx.Err(); err != nil {
		return 0, err
	}
	return in.reader.Read(buf)
}

func (in *input) close() {
	if in.name != "-" {
		in.reader.(io.Closer).Close()
	}
}

// label is the name for headings.
func (in *input) label() string {
	if in.name == "-" {
		return "standard input"
	}
	return in.name
}

// remaining returns the offset and the size of a regular file.
func (in *input) remaining() (offset, size int64, ok bool) {
	info := regularFile(in.reader)
	if in.file == nil || info == nil {
		return 0, 0, false
	}
	offset, err := in.file.Seek(0, io.SeekCurrent)
	return min(offset, info.Size()), info.Size(), err == nil
}

// regularFile describes the file of the tree that a stream is, or returns nil.
func regularFile(stream any) fs.FileInfo {
	if file, ok := stream.(interface{ Stat() (fs.FileInfo, error) }); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return info
		}
	}
	return nil
}

// is reports whether the input is the file that info, which may be nil, describes.
func (in *input) is(info fs.FileInfo) bool {
	if info == nil {
		return false
	}
	own := regularFile(in.reader)
	return own != nil && memvfs.SameFile(own, info)
}

// withInput calls use with a file open.
func (c *call) withInput(name string, use func(*input) error) error {
	in, err := c.open(name)
	if err == nil {
		defer in.close()
		err = use(in)
	}
	return about(name, err)
}

// eachInput calls use for each operand, or for standard input, and reports its errors.
func (c *call) eachInput(use func(*input) error) error {
	return c.each(c.operandsOr("-"), func(name string) error { return c.withInput(name, use) })
}

// readAll returns the content of a file, which must not exceed limit.
func (c *call) readAll(name string, limit int) ([]byte, error) {
	var data bytes.Buffer
	err := c.readInto(&data, name, limit)
	return data.Bytes(), err
}

// growing is a bytes.Buffer or a strings.Builder.
type growing interface {
	io.Writer
	Grow(n int)
	Len() int
}

// readInto adds the content of a file to data, which must then not exceed limit.
func (c *call) readInto(data growing, name string, limit int) error {
	makeRoom := func(more int64) error {
		if more > int64(limit-data.Len()) {
			return tooLarge("the input", limit)
		}
		c.Reserve(data.Len() + int(more))
		if c.stopped() {
			return c.ctx.Err()
		}
		data.Grow(int(more))
		return nil
	}
	return c.withInput(name, func(in *input) error {
		offset, size, _ := in.remaining()
		if err := makeRoom(size - offset); err != nil {
			return err
		}
		return eachChunk(in, func(chunk []byte) error {
			err := makeRoom(int64(len(chunk)))
			if err == nil {
				_, err = data.Write(chunk)
			}
			return err
		})
	})
}

var readBuffers = sync.Pool{New: func() any { return new([memvfs.BlockSize]byte) }}

// eachChunk passes all that r gives to use, which may change it.
func eachChunk(r io.Reader, use func([]byte) error) error {
	buf := readBuffers.Get().(*[memvfs.BlockSize]byte)
	defer readBuffers.Put(buf)
	for {
		n, err := r.Read(buf[:])
		if n > 0 {
			if err := use(buf[:n]); err != nil {
				return err
			}
		}
		if err != nil {
			return unlessEOF(err)
		}
	}
}

// copyStream is io.Copy with a shared buffer.
func copyStream(w io.Writer, r io.Reader) error {
	return eachChunk(r, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}

func unlessEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // only the bare value is the end of a stream
		return nil
	}
	return err
}

// lineReader splits a stream into lines of at most maxLine bytes. Unlike bufio.Scanner it can hand
// over many lines at once, which is what makes grep fast.
type lineReader struct {
	call       *call
	r          io.Reader
	end        byte
	pooled     *[memvfs.BlockSize]byte
	buf        []byte
	start, max int // the bytes not yet returned
	whole      int // where the last whole line among them ends
	err        error
}

func (c *call) newLineReader(r io.Reader, end byte) *lineReader {
	pooled := readBuffers.Get().(*[memvfs.BlockSize]byte)
	return &lineReader{call: c, r: r, end: end, pooled: pooled, buf: pooled[:]}
}

func (l *lineReader) release() { readBuffers.Put(l.pooled) }

// peek returns the whole lines that are at hand, after reading until there is one. Only the last
// line of the stream may lack its end. The result is valid until the next call that finds it used up.
func (l *lineReader) peek() ([]byte, error) {
	for l.start == l.whole {
		if l.err != nil {
			if l.start == l.max || unlessEOF(l.err) != nil {
				return nil, l.err
			}
			l.whole = l.max
			break
		}
		if l.start > 0 {
			l.start, l.whole, l.max = 0, 0, copy(l.buf, l.buf[l.start:l.max])
		}
		if l.max > maxLine {
			l.err = tooLarge("a line", maxLine)
			continue
		}
		if l.max == len(l.buf) {
			l.call.Reserve(2 * l.max)
			l.buf = append(make([]byte, 0, min(2*l.max, maxLine+1)), l.buf...)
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

// lines returns all that peek does, and moves past it.
func (l *lineReader) lines() ([]byte, error) {
	lines, err := l.peek()
	l.start += len(lines)
	return lines, err
}

// next returns one line, with its end if it has one.
func (l *lineReader) next() ([]byte, error) {
	lines, err := l.peek()
	line := firstLine(lines, l.end)
	l.start += len(line)
	return line, err
}

func firstLine(lines []byte, end byte) []byte {
	if i := bytes.IndexByte(lines, end); i >= 0 {
		return lines[:i+1]
	}
	return lines
}

func withoutEnd(line []byte, end byte) []byte {
	if last := len(line) - 1; last >= 0 && line[last] == end {
		return line[:last]
	}
	return line
}

// eachLine passes each line of r, without its end, to use, which must not keep it.
func (c *call) eachLine(r io.Reader, end byte, use func(line []byte) error) error {
	lines := c.newLineReader(r, end)
	defer lines.release()
	for {
		line, err := lines.next()
		if err != nil {
			return unlessEOF(err)
		}
		if err := use(withoutEnd(line, end)); err != nil {
			return err
		}
	}
}
