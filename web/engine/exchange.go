//go:build js

package main

import (
	"io/fs"
	"syscall"
	"unsafe"

	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/watch"
)

// The exports take their paths and data from scratch, back to back, and get the lengths as
// arguments. They return a number that is not negative, or minus an errno. Bytes go back through
// give, and metadata through numbers.
var (
	scratch [256 << 10]byte
	output  []byte
	numbers [statFields]float64
	failure error
)

// inHost is the length of data that is too large for scratch, and is the host's "data" instead.
const inHost = -1

const statFields = 9

func address(p unsafe.Pointer) float64 { return float64(uintptr(p)) }

//go:wasmexport numbers
func numbersAddress() float64 { return address(unsafe.Pointer(&numbers)) }

//go:wasmexport scratch
func scratchAddress() float64 { return address(unsafe.Pointer(&scratch)) }

// give returns the length of data, whose address is then numbers[0].
func give(data []byte, err error) float64 {
	output = data
	numbers[0] = address(unsafe.Pointer(unsafe.SliceData(data)))
	return count(len(data), err)
}

func count(n int, err error) float64 {
	if err == nil {
		return float64(n)
	}
	failure = err
	errno := errnoOf(err)
	if errno == 0 {
		errno = syscall.EIO
	}
	return -float64(errno)
}

func done(err error) float64 { return count(0, err) }

// detail gives the message of the last failure.
//
//go:wasmexport detail
func detail() float64 { return give([]byte(failure.Error()), nil) }

func first(size int32) string { return second(0, size) }

func second(skip, size int32) string {
	path := string(scratch[skip : skip+size])
	if fsys.prepare != nil {
		fsys.prepare(path)
	}
	return path
}

func modeOf(mode fs.FileMode) uint32 {
	kind := uint32(0o100000)
	switch {
	case mode.IsDir():
		kind = 0o040000
	case mode&fs.ModeSymlink != 0:
		kind = 0o120000
	}
	return kind | posix.ModeBits(mode)
}

// statNumbers is in the order that src/fs/stats.ts reads. A missing path is all zeros.
func statNumbers(s watch.Stats, allocated int64) [statFields]float64 {
	if s.Ino == 0 {
		return [statFields]float64{}
	}
	return [...]float64{
		float64(s.Ino), float64(modeOf(s.Mode)), float64(s.Links), float64(s.Size), float64((allocated + 511) / 512),
		float64(s.Mtime / 1e9), float64(s.Mtime % 1e9), float64(s.Ctime / 1e9), float64(s.Ctime % 1e9),
	}
}
