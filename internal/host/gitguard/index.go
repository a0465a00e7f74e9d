package gitguard

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// indexStaysInCheckout reports whether an index, if it is one, names only files of the checkout.
// Git checks a path when it enters the index, and writes out whatever it finds there later.
func indexStaysInCheckout(index []byte) bool {
	if !bytes.HasPrefix(index, []byte("DIRC")) {
		return true
	}
	readable := false
	for _, hashSize := range []int{20, 32} { // the index does not say which it has
		inside := true
		whole := walkIndex(index, hashSize, func(path []byte) { inside = inside && inCheckout(string(path)) })
		if whole && !inside {
			return false
		}
		readable = readable || whole
	}
	return readable
}

func inCheckout(path string) bool {
	for name := range strings.SplitSeq(strings.ReplaceAll(path, `\`, "/"), "/") {
		if name == ".." || Fold(name) == ".git" {
			return false
		}
	}
	return !strings.HasPrefix(path, "/")
}

// walkIndex visits the paths of an index of version 2, 3 or 4, and reports whether it could read them all.
func walkIndex(index []byte, hashSize int, visit func(path []byte)) bool {
	const (
		headerSize = 12
		statSize   = 40
		extended   = 0x4000 // in the flags: two more bytes of them follow
		lengthMask = 0xfff  // in the flags: the path's length, or all ones if it is longer
		maxPath    = 4096
	)
	if len(index) < headerSize {
		return false
	}
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	rest := index[headerSize:]
	var path []byte
	for range count {
		start := statSize + hashSize + 2
		if len(rest) < start+2 {
			return false
		}
		flags := binary.BigEndian.Uint16(rest[start-2:])
		if flags&extended != 0 {
			start += 2
		}
		kept := 0
		if version == 4 { // the path starts as the one before, less some bytes
			dropped, size := offsetVarint(rest[start:])
			kept, start = len(path)-dropped, start+size
		}
		length := bytes.IndexByte(rest[start:], 0)
		if kept < 0 || length < 0 || kept+length > maxPath || min(kept+length, lengthMask) != int(flags&lengthMask) {
			return false
		}
		path = append(path[:kept], rest[start:start+length]...)
		visit(path)
		end := start + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		rest = rest[min(end, len(rest)):]
	}
	return true
}

// offsetVarint reads up to three bytes of git's encoding, which is more than any path needs.
func offsetVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 3)] {
		value = value<<7 | int(b&0x7f)
		if b&0x80 == 0 {
			return value, i + 1
		}
		value++
	}
	return 1 << 30, 0
}
