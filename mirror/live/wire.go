package live

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"io/fs"

	"github.com/vfsmirror/vfsmirror/internal/content"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
)

// Where JSON would cost more than the work, a body is frames. It is never both ways at once, so that
// it passes through any proxy: what a client says in the middle of a call is a request of its own.
//
//	+------+----------------------+---------+
//	| kind | length, 4 bytes, big | payload |
//	+------+----------------------+---------+
//
//	body of          frames
//	GET list         entries ..., listed; then blocks if all content fits in one, or else nothing until hang-up
//	GET calls        blocks
//	GET follow       chunk ..., end
//	POST run         (data | stderr | want) ..., end
//	POST changes     (data | change) ..., in the request
//
// In a payload, numbers are signed varints, and a string is its length and then its bytes.
type frameKind byte

const (
	frameData    frameKind = 'd' // stdout, or the next block of an upload
	frameStderr  frameKind = 'e'
	frameWant    frameKind = 'w' // so many bytes of stdin
	frameEntries frameKind = 'n' // each as in appendEntry
	frameListed  frameKind = '.' // 1 if the content is held, or 0 if its blocks follow
	frameBlocks  frameKind = 'b' // their count, each one's size, and then their bytes
	frameChange  frameKind = 'c' // as in appendChange
	frameChunk   frameKind = 'k' // 1 if restarted, the inode and offset of its end, and then the bytes
	frameEnd     frameKind = 'x' // a protocol.Output, as JSON
)

const (
	frameHeader = 5
	// maxFrame has room for the blocks of a file of 100 GiB.
	maxFrame = 16 << 20
)

var errProtocol = protocol.Invalid("malformed message from the peer")

// writeFrame writes the parts as one payload.
func writeFrame(w io.Writer, kind frameKind, parts ...[]byte) error {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if _, err := w.Write(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(size))); err != nil {
		return err
	}
	for _, part := range parts {
		if _, err := w.Write(part); err != nil {
			return err
		}
	}
	return nil
}

type frameReader struct {
	in  *bufio.Reader
	buf bytes.Buffer
}

func newFrameReader(r io.Reader) *frameReader { return &frameReader{in: bufio.NewReader(r)} }

// next returns a payload that is valid until the next call. Only between frames is the error io.EOF.
func (r *frameReader) next() (frameKind, []byte, error) {
	var header [frameHeader]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return 0, nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[1:]))
	if size > maxFrame {
		return 0, nil, errProtocol
	}
	r.buf.Reset()
	r.buf.Grow(int(min(size, replyBytes)) + 4*bytes.MinRead) // the rest only as it arrives
	_, err := io.CopyN(&r.buf, r.in, size)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return frameKind(header[0]), r.buf.Bytes(), err
}

func endFrame(status int, err error) []byte {
	data, _ := json.Marshal(protocol.Output{Status: &status, Error: protocol.NewError(err)}) // it can be
	return data
}

func decodeEnd(payload []byte) (status int, _ error) {
	var end protocol.Output
	if json.Unmarshal(payload, &end) != nil || end.Status == nil {
		return 0, errProtocol
	}
	if end.Error != nil {
		return *end.Status, end.Error
	}
	return *end.Status, nil
}

func appendInts(buf []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		buf = binary.AppendVarint(buf, n)
	}
	return buf
}

func appendString(buf []byte, s string) []byte { return append(appendInts(buf, int64(len(s))), s...) }

func boolInt(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// A decoder takes a payload apart. Once it is malformed, all that follows is zero.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) int() int64 {
	n, size := binary.Varint(d.rest)
	if size <= 0 {
		d.rest, d.err = nil, errProtocol
		return 0
	}
	d.rest = d.rest[size:]
	return n
}

// count reads the number of some things of which each takes at least a byte.
func (d *decoder) count() int {
	n := d.int()
	if n < 0 || n > int64(len(d.rest)) {
		d.rest, d.err = nil, errProtocol
		return 0
	}
	return int(n)
}

func (d *decoder) string() string {
	n := d.count()
	s := string(d.rest[:n])
	d.rest = d.rest[n:]
	return s
}

// wireContent is content whose bytes travel apart from it, in numbered blocks.
type wireContent struct {
	Size   int64
	Blocks []wireBlock
}

type wireBlock struct {
	ID  uint64 // from 1
	Off int64
	Len int32
}

// assemble puts the content together from its blocks.
func (w wireContent) assemble(block func(wireBlock) memvfs.Content) (c memvfs.Content, _ error) {
	if w.Size < 0 {
		return c, errProtocol
	}
	for _, b := range w.Blocks {
		if b.Len <= 0 || b.Len > content.BlockSize || b.Off < c.Size() || b.Off > w.Size-int64(b.Len) {
			return c, errProtocol
		}
		part := block(b)
		if part.Size() != int64(b.Len) {
			return c, errProtocol
		}
		c = c.Splice(b.Off, part)
	}
	return c.Resize(w.Size), nil
}

// alone is the content that holds just the bytes of p.
func alone(p content.Piece) memvfs.Content {
	p.Off = 0
	return memvfs.Content(content.Rope{}.WithPiece(p))
}

func appendContent(buf []byte, w wireContent) []byte {
	buf = appendInts(buf, w.Size, int64(len(w.Blocks)))
	for _, b := range w.Blocks {
		buf = appendInts(buf, int64(b.ID), b.Off, int64(b.Len))
	}
	return buf
}

func (d *decoder) content() wireContent {
	w := wireContent{Size: d.int()}
	for range d.count() {
		b := wireBlock{ID: uint64(d.int()), Off: d.int(), Len: int32(d.int())}
		if d.err != nil {
			break
		}
		w.Blocks = append(w.Blocks, b)
	}
	return w
}

// appendEntry leaves the content to the caller, who appends its allocated size or its blocks.
func appendEntry(buf []byte, e *memvfs.Entry) []byte {
	buf = appendString(appendString(buf, e.Path), e.Target)
	return appendInts(buf, int64(e.Parent), int64(e.Ino), int64(e.Mode), int64(e.Links), e.Mtime, e.Ctime)
}

func (d *decoder) entry() (e memvfs.Entry) {
	e.Path, e.Target = d.string(), d.string()
	e.Parent, e.Ino, e.Mode, e.Links = uint64(d.int()), uint64(d.int()), fs.FileMode(d.int()), uint32(d.int())
	e.Mtime, e.Ctime = d.int(), d.int()
	return e
}

func appendChange(buf []byte, c memvfs.Change, w wireContent) []byte {
	buf = appendString(appendString(buf, c.Path), c.Target)
	buf = appendInts(buf, int64(c.Op), int64(c.Meta.Mode), c.Meta.MtimeMs, int64(c.Meta.MtimeSubNs))
	return appendContent(buf, w)
}

func (d *decoder) change() (c memvfs.Change, w wireContent) {
	c.Path, c.Target, c.Op = d.string(), d.string(), memvfs.Op(d.int())
	c.Meta = memvfs.Meta{Mode: fs.FileMode(d.int()), MtimeMs: d.int(), MtimeSubNs: int32(d.int())}
	return c, d.content()
}
