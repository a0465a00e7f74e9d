package logstore

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/store/schema"
)

// A file starts with two copies of its header, a block each, so that one is whole while the other
// is written. In the spare they hold the magic line alone. Each transaction rewrites one of them,
// so that a log which has lost more than its last frame cannot pass for a torn one.
//
//	| magic | checksum 4 | version 4 | epoch 8 | salt 8 | start 8 | sealed 8 |
//
// The extents that compaction has packed come next. From start on there is a frame for each
// transaction. Each starts on a fresh block, so a torn write cannot harm an earlier frame, and a
// later one can be found past damage. The head's checksum starts from its block's number, so a
// frame is valid in one place only.
//
//	| checksum 4 | salt 8 | index size 4 | content size 4 | index checksum 4 | index | content |
//
// On the next fresh block comes the frame's echo, for salvage: its head and index again, with the
// salt inverted. After the last frame stands the end mark, so a log that is cut anywhere shows it.
//
// The index lists what changed, in unsigned varints. The extents of one frame lie in its content,
// in the order of the index, and carry checksums of their own.
//
//	opDelete  key
//	opRow     key value
//	opExtent  key size
//	opPlace   key size file offset    an extent that lies elsewhere
const (
	magic     = "vfsmirror log\n"
	endMark   = "end\n"
	version   = 1
	blockSize = 4096
	logStart  = 2 * blockSize

	headerSize = len(magic) + 40
	frameHead  = 24
)

const (
	opDelete = iota
	opRow
	opExtent
	opPlace
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func headSum(head []byte, at int64) uint32 {
	return crc32.Update(uint32(at/blockSize), castagnoli, head[4:frameHead])
}

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

type header struct {
	version uint32
	epoch   uint64 // grows with each compaction, so the active file has the higher one
	salt    uint64 // tells this log's frames from older ones, and from content that looks like them
	start   int64  // of the first frame
	sealed  int64  // the log is known to have been whole up to here
}

func (h header) encode() []byte {
	b := append([]byte(magic), 0, 0, 0, 0)
	b = binary.BigEndian.AppendUint32(b, h.version)
	for _, field := range []uint64{h.epoch, h.salt, uint64(h.start), uint64(h.sealed)} {
		b = binary.BigEndian.AppendUint64(b, field)
	}
	binary.BigEndian.PutUint32(b[len(magic):], checksum(b[len(magic)+4:]))
	return b
}

func decodeHeader(b []byte) (h header, ok bool) {
	if len(b) < headerSize {
		return h, false
	}
	b, ok = bytes.CutPrefix(b[:headerSize], []byte(magic))
	if !ok || binary.BigEndian.Uint32(b) != checksum(b[4:]) {
		return h, false
	}
	return header{
		version: binary.BigEndian.Uint32(b[4:]),
		epoch:   binary.BigEndian.Uint64(b[8:]),
		salt:    binary.BigEndian.Uint64(b[16:]),
		start:   int64(binary.BigEndian.Uint64(b[24:])),
		sealed:  int64(binary.BigEndian.Uint64(b[32:])),
	}, true
}

// frame is the head of one transaction.
type frame struct {
	salt           uint64
	index, content int64 // their sizes
	indexSum       uint32
}

func (f frame) echoAt() int64 { return roundUp(frameHead+f.index+f.content, blockSize) }
func (f frame) size() int64   { return f.echoAt() + roundUp(frameHead+f.index, blockSize) }

func (f frame) put(b []byte, at int64) {
	binary.BigEndian.PutUint64(b[4:], f.salt)
	binary.BigEndian.PutUint32(b[12:], uint32(f.index))
	binary.BigEndian.PutUint32(b[16:], uint32(f.content))
	binary.BigEndian.PutUint32(b[20:], f.indexSum)
	binary.BigEndian.PutUint32(b, headSum(b, at))
}

func decodeFrame(b []byte, at int64) (f frame, ok bool) {
	if len(b) < frameHead || binary.BigEndian.Uint32(b) != headSum(b, at) {
		return f, false
	}
	return frame{
		salt:     binary.BigEndian.Uint64(b[4:]),
		index:    int64(binary.BigEndian.Uint32(b[12:])),
		content:  int64(binary.BigEndian.Uint32(b[16:])),
		indexSum: binary.BigEndian.Uint32(b[20:]),
	}, true
}

// output holds the buffers of writing. Content passes through a small one: memory that is touched
// for the first time costs more than the copy.
type output struct {
	w     *bufio.Writer
	index []byte
}

var zeros [256 << 10]byte

// at returns a writer to a file from an offset on.
func (o *output) at(file io.WriterAt, at int64) *bufio.Writer {
	if o.w == nil {
		o.w = bufio.NewWriterSize(nil, 512<<10)
	}
	o.w.Reset(io.NewOffsetWriter(file, at))
	return o.w
}

// writeFrame writes the frame of rows at an offset, with its echo and the end mark.
func (o *output) writeFrame(file io.WriterAt, at int64, salt uint64, rows []*row) (frame, error) {
	b, content := append(o.index[:0], zeros[:frameHead]...), 0
	for _, r := range rows {
		op := r.op()
		b = append(binary.AppendUvarint(append(b, op), uint64(len(r.key))), r.key...)
		switch op {
		case opRow:
			b = append(binary.AppendUvarint(b, uint64(len(r.value))), r.value...)
		case opExtent:
			b, content = binary.AppendUvarint(b, uint64(len(r.value))), content+len(r.value)
		case opPlace:
			b = binary.AppendUvarint(append(binary.AppendUvarint(b, uint64(r.size)), r.file), uint64(r.at))
		}
	}
	f := frame{salt: salt, index: int64(len(b) - frameHead), content: int64(content), indexSum: checksum(b[frameHead:])}
	echo := f
	echo.salt, o.index = ^salt, b

	w := o.at(file, at)
	write := func(data []byte) { _, _ = w.Write(data) } // Flush tells
	f.put(b, at)
	write(b)
	for _, r := range rows {
		if r.op() == opExtent {
			write(r.value)
		}
	}
	write(zeros[:f.echoAt()-int64(len(b)+content)])
	echo.put(b, at+f.echoAt())
	write(b)
	write(zeros[:f.size()-f.echoAt()-int64(len(b))])
	write([]byte(endMark))
	return f, w.Flush()
}

// decodeIndex returns the rows of a frame in the given file, as far as they can be read. They
// share the bytes of index.
func decodeIndex(index []byte, file uint8, contentAt int64) (rows []*row, ok bool) {
	ok = true
	number := func(limit int64) int64 {
		v, n := binary.Uvarint(index)
		if n <= 0 || v > uint64(limit) {
			ok = false
			return 0
		}
		index = index[n:]
		return int64(v)
	}
	field := func() (b []byte) {
		if n := number(maxValue); n <= int64(len(index)) {
			b, index = index[:n:n], index[n:]
		} else {
			ok = false
		}
		return b
	}
	for len(index) > 0 {
		op := number(opPlace)
		r := &row{key: field()}
		switch op {
		case opRow:
			r.value = field()
		case opExtent:
			r.file, r.size, r.at = file, int32(number(maxValue)), contentAt
			contentAt += int64(r.size)
		case opPlace:
			r.size, r.file, r.at = int32(number(maxValue)), uint8(number(1)), number(1<<62)
		}
		if isExtent := schema.TableOf(r.key) == schema.Extents; !ok || op != opDelete && isExtent != (r.size > 0) {
			return rows, false
		}
		rows = append(rows, r)
	}
	return rows, true
}
