package boltstore

import (
	"os"

	"golang.org/x/sys/unix"
)

func datasync(file *os.File) error {
	if err := unix.Fdatasync(int(file.Fd())); err != nil {
		return &os.PathError{Op: "fdatasync", Path: file.Name(), Err: err}
	}
	return nil
}

// allocate extends a file from one size to another with real blocks.
func allocate(file *os.File, from, to int64) error {
	return unix.Fallocate(int(file.Fd()), 0, from, to-from)
}
