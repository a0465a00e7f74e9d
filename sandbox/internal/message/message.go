// Package message words errors as the shell and the utilities print them.
package message

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/fault"
)

// ErrNotExecutable is for a file without its x bit. It is no denial: no grant would help.
var ErrNotExecutable = errors.New("permission denied")

// Describe words a denial as "EACCES: permission denied, OP 'PATH'", and any other errno as GNU
// tools do, without the path. Of the storage behind the tree it tells only the kind of failure.
func Describe(err error) string {
	if errors.Is(err, syscall.EACCES) {
		const denied = "EACCES: permission denied"
		if e, ok := errors.AsType[*fs.PathError](err); ok {
			return fmt.Sprintf("%s, %s '%s'", denied, strings.TrimSuffix(strings.ToLower(e.Op), "all"), e.Path)
		}
		if e, ok := errors.AsType[*os.LinkError](err); ok {
			return fmt.Sprintf("%s, %s '%s' -> '%s'", denied, e.Op, e.Old, e.New)
		}
		return denied
	}
	err = Cause(err)
	text := err.Error()
	if fault.OfStorage(err) {
		text = fault.Brief(err)
	}
	if _, ok := err.(syscall.Errno); ok || err == ErrNotExecutable || fault.OfStorage(err) { //nolint:errorlint // a wrapper has its own words
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// Cause strips the operation and the path from an error.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	if e, ok := errors.AsType[*os.LinkError](err); ok {
		return e.Err
	}
	return err
}

// BrokenPipe reports whether a write failed because its reader has gone.
func BrokenPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
}

// Printable escapes what a terminal would obey.
func Printable(text string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsControl(r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}

// StatusOf is the exit status for an executable that could not be started: 127 or 126.
func StatusOf(err error) int {
	if errors.Is(err, syscall.ENOENT) {
		return 127
	}
	return 126
}
