//go:build js

package main

import (
	"fmt"
	"io"
	"syscall"
	"unsafe"
)

// hostFile is a logstore.File that the host has opened. Its calls return a number that is not
// negative, or minus an errno.
type hostFile int32

//go:wasmimport host read
func hostRead(file hostFile, data unsafe.Pointer, size int32, at float64) float64

//go:wasmimport host write
func hostWrite(file hostFile, data unsafe.Pointer, size int32, at float64) float64

//go:wasmimport host size
func hostSize(file hostFile) float64

//go:wasmimport host truncate
func hostTruncate(file hostFile, size float64) float64

//go:wasmimport host flush
func hostFlush(file hostFile) float64

func hostResult(result float64) (int64, error) {
	if result < 0 {
		return 0, fmt.Errorf("%w (%s)", syscall.Errno(-result), host.Get("failure").String())
	}
	return int64(result), nil
}

// repeat makes a read or a write until it is done or gets no further.
func repeat(data []byte, short error, call func(rest unsafe.Pointer, size int32, done int) float64) (done int, err error) {
	for done < len(data) {
		n, err := hostResult(call(unsafe.Pointer(&data[done]), int32(len(data)-done), done))
		if err != nil {
			return done, err
		}
		done += int(n)
		if n == 0 {
			return done, short
		}
	}
	return done, nil
}

func (f hostFile) ReadAt(data []byte, at int64) (int, error) {
	return repeat(data, io.EOF, func(rest unsafe.Pointer, size int32, done int) float64 {
		return hostRead(f, rest, size, float64(at)+float64(done))
	})
}

func (f hostFile) WriteAt(data []byte, at int64) (int, error) {
	return repeat(data, syscall.ENOSPC, func(rest unsafe.Pointer, size int32, done int) float64 {
		return hostWrite(f, rest, size, float64(at)+float64(done))
	})
}

func (f hostFile) Size() (int64, error) { return hostResult(hostSize(f)) }

func (f hostFile) Truncate(size int64) error {
	_, err := hostResult(hostTruncate(f, float64(size)))
	return err
}

func (f hostFile) Sync() error {
	_, err := hostResult(hostFlush(f))
	return err
}

// Close leaves the file to the host, which must close it after a panic too.
func (hostFile) Close() error { return nil }
