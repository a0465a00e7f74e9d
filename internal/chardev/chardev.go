// Package chardev tells an input that is a terminal, or nothing at all, from one that is data. Like
// ripgrep, a command may read the second kind unasked, but never the first.
package chardev

import (
	"io"
	"io/fs"
)

// Null is the input of a process that was given none.
type Null struct{}

func (Null) Read([]byte) (int, error) { return 0, io.EOF }

// Remote reads from a device that another process has open.
type Remote struct{ io.Reader }

// Is reports whether r is a character device, or stands for one.
func Is(r io.Reader) bool {
	switch r := r.(type) {
	case Null, Remote:
		return true
	case interface{ Stat() (fs.FileInfo, error) }:
		info, err := r.Stat()
		return err != nil || info.Mode()&fs.ModeCharDevice != 0
	}
	return false
}
