//go:build js

package main

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
	"syscall/js"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
)

// errnoOf relies on package syscall having Linux's numbers on js. It is 0 if none fits.
func errnoOf(err error) syscall.Errno {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	for _, errno := range []syscall.Errno{syscall.ENOENT, syscall.EEXIST, syscall.EOPNOTSUPP} {
		for _, class := range []error{fs.ErrNotExist, fs.ErrExist, errors.ErrUnsupported} {
			if errno.Is(class) && errors.Is(err, class) {
				return errno
			}
		}
	}
	if errors.Is(err, fs.ErrClosed) {
		return syscall.EBADF
	}
	return 0
}

// kindOf is the code of an error that concerns a store as a whole, or "".
func kindOf(err error) string {
	switch {
	case errors.Is(err, mirror.ErrDamaged):
		return "ERR_STORE_DAMAGED"
	case errors.Is(err, mirror.ErrNewerFormat):
		return "ERR_STORE_NEWER_FORMAT"
	case errors.Is(err, mirror.ErrNotStore):
		return "ERR_NOT_A_STORE"
	}
	return ""
}

func bytesFrom(array js.Value) []byte {
	data := make([]byte, array.Length())
	js.CopyBytesToGo(data, array)
	return data
}

// contentFrom copies a Uint8Array with no second copy on the way.
func contentFrom(array js.Value) memvfs.Content {
	var c memvfs.Content
	buf := make([]byte, min(array.Length(), len(scratch)))
	r := readerOf(array)
	for {
		n, _ := r.Read(buf)
		if n == 0 {
			return c
		}
		c = c.Splice(c.Size(), memvfs.NewContent(buf[:n]))
	}
}

// readerOf reads a Uint8Array where it is: the instance's memory never shrinks, so a large one is
// not copied whole.
func readerOf(array js.Value) io.Reader { return &arrayReader{array} }

type arrayReader struct{ rest js.Value }

func (r *arrayReader) Read(buf []byte) (int, error) {
	n := js.CopyBytesToGo(buf, r.rest)
	if n == 0 && len(buf) > 0 {
		return 0, io.EOF
	}
	r.rest = r.rest.Call("subarray", n)
	return n, nil
}

func bytesTo(data []byte) js.Value {
	array := js.Global().Get("Uint8Array").New(len(data))
	js.CopyBytesToJS(array, data)
	return array
}

// stringsFrom is nil for undefined and null.
func stringsFrom(array js.Value) []string {
	if !array.Truthy() {
		return nil
	}
	list := make([]string, array.Length())
	for i := range list {
		list[i] = array.Index(i).String()
	}
	return list
}

// intFrom is 0 for undefined and null.
func intFrom(number js.Value) int64 {
	if !number.Truthy() {
		return 0
	}
	return int64(number.Float())
}

func arrayOf[T any](list []T, convert func(T) any) []any {
	array := make([]any, len(list))
	for i, item := range list {
		array[i] = convert(item)
	}
	return array
}

func stringsTo(list []string) []any { return arrayOf(list, func(s string) any { return s }) }
