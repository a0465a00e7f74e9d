package sandbox

import (
	"context"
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
)

var (
	// ErrLimit is wrapped by the error of a Cmd that was ended for passing a limit.
	ErrLimit = errors.New("limit exceeded")
	// ErrCRLF refuses a script whose lines end in a carriage return.
	ErrCRLF = errors.New(`script has CRLF line ends; convert it with: sed -i 's/\r$//' FILE`)

	// errNotExecutable is no denial: no grant would help.
	errNotExecutable = errors.New("permission denied")
)

func badInterpreter(name string) error {
	return fmt.Errorf("bad interpreter %s: %w", Quote(name), syscall.ENOENT)
}

// Errorf prints one line on Stderr, behind the command's name. Control characters are escaped.
func (p *Process) Errorf(format string, args ...any) {
	fmt.Fprintf(p.Stderr, "%s\n", Printable(p.Name()+": "+fmt.Sprintf(format, args...)))
}

// Fail prints err and returns the exit status for it, which is 1 unless the process is being ended.
//
//	p.Fail(err, "cannot remove %s", sandbox.Quote(name))
//
// prints "rm: cannot remove 'x': No such file or directory", or for a denial
// "rm: EACCES: permission denied, remove 'x'". The format may be empty. A broken pipe and the end of
// the context print nothing, like the signals that they stand for.
func (p *Process) Fail(err error, format string, args ...any) int {
	switch {
	case BrokenPipe(err):
		return StatusBrokenPipe
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return StatusKilled
	case format == "" || errors.Is(err, syscall.EACCES):
		p.Errorf("%s", Describe(err))
	default:
		p.Errorf("%s: %s", fmt.Sprintf(format, args...), Describe(err))
	}
	return 1
}

// Describe words a denial as "EACCES: permission denied, OP 'PATH'", and any other errno as GNU
// tools do, without the path.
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
	err = cause(err)
	text := err.Error()
	if _, ok := err.(syscall.Errno); ok || err == errNotExecutable { //nolint:errorlint // a wrapper has its own words
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// cause strips the operation and the path from an error.
func cause(err error) error {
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

// Quote puts a name in quotes for a message.
func Quote(name string) string {
	if strings.Contains(name, "'") {
		return `"` + Printable(name) + `"`
	}
	return "'" + Printable(name) + "'"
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
