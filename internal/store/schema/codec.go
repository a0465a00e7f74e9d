package schema

import (
	"encoding/binary"
	"hash/crc32"
)

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Update(0, castagnoli, key), castagnoli, body)
}

// seal completes a value: it appends the checksum of key and body.
func seal(key, body []byte) []byte {
	return binary.BigEndian.AppendUint32(body, checksum(key, body))
}

// unseal returns a value's body, if its checksum holds.
func unseal(key, value []byte) (body []byte, ok bool) {
	if len(value) < checksumSize {
		return nil, false
	}
	body = value[:len(value)-checksumSize]
	return body, checksum(key, body) == sumOf(value)
}

// sumOf is the checksum that a value claims; 0 for no value.
func sumOf(value []byte) uint32 {
	if len(value) < checksumSize {
		return 0
	}
	return binary.BigEndian.Uint32(value[len(value)-checksumSize:])
}

// Intact reports whether a row passes its checksum.
func Intact(key, value []byte) bool {
	_, ok := unseal(key, value)
	return ok
}

// An encoder appends the fields of a row or a frame.
type encoder []byte

func (e *encoder) uint(v uint64) { *e = binary.AppendUvarint(*e, v) }
func (e *encoder) int(v int64)   { *e = binary.AppendVarint(*e, v) }
func (e *encoder) size(v int64)  { e.uint(uint64(v)) }
func (e *encoder) count(v int)   { e.uint(uint64(v)) }

func (e *encoder) string(s string) {
	e.count(len(s))
	*e = append(*e, s...)
}

func (e *encoder) bytes(b []byte) {
	e.count(len(b))
	*e = append(*e, b...)
}

func (e *encoder) bool(v bool) {
	if v {
		e.uint(1)
	} else {
		e.uint(0)
	}
}

// A decoder reads what an encoder wrote. Once it has failed, every field is zero.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) fail() { d.rest, d.failed = nil, true }

// done reports whether all was read, without fault.
func (d *decoder) done() bool { return !d.failed && len(d.rest) == 0 }

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail()
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) int() int64 {
	v := d.uint()
	return int64(v>>1) ^ -int64(v&1)
}

// size reads a number that is at most limit.
func (d *decoder) size(limit int64) int64 {
	v := d.uint()
	if limit < 0 || v > uint64(limit) {
		d.fail()
		return 0
	}
	return int64(v)
}

// count reads a number of items that each take at least a byte.
func (d *decoder) count() int {
	n := d.uint()
	if n > uint64(len(d.rest)) {
		d.fail()
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte {
	n := d.count()
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) string() string { return string(d.bytes()) }
func (d *decoder) bool() bool     { return d.size(1) == 1 }
