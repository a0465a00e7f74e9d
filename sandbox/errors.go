package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// ErrLimit is wrapped by the error of a Cmd that was ended for passing a limit.
var ErrLimit = job.ErrLimit

func badInterpreter(name string) error {
	return fmt.Errorf("bad interpreter %s: %w", Quote(name), syscall.ENOENT)
}

// Errorf prints one line on Stderr, behind the command's name. Control characters are escaped.
func (p *Process) Errorf(format string, args ...any) {
	fmt.Fprintf(p.Stderr, "%s\n", message.Printable(p.Name()+": "+fmt.Sprintf(format, args...)))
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
	case message.BrokenPipe(err):
		return StatusBrokenPipe
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return StatusKilled
	case format == "" || errors.Is(err, syscall.EACCES):
		p.Errorf("%s", message.Describe(err))
	default:
		p.Errorf("%s: %s", fmt.Sprintf(format, args...), message.Describe(err))
	}
	return 1
}

// Quote puts a name in quotes for a message.
func Quote(name string) string {
	if strings.Contains(name, "'") {
		return `"` + message.Printable(name) + `"`
	}
	return "'" + message.Printable(name) + "'"
}
