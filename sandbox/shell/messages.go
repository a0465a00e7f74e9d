package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// errorf prints a message as bash does, and returns 1.
func (sh *shell) errorf(format string, args ...any) int {
	where := ""
	if sh.line > 0 && sh.options&interactive == 0 {
		where = "line " + strconv.Itoa(int(sh.line)) + ": "
	}
	if sh.builtin != "" && !sh.standalone {
		where += sh.builtin + ": "
	}
	sh.reporter(sh.name).Errorf("%s%s", where, fmt.Sprintf(format, args...))
	return 1
}

func (sh *shell) reporter(name string) *sandbox.Process {
	return &sandbox.Process{Args: []string{name}, Stderr: sh.writer(2)}
}

// usage is errorf for a command that was called wrongly.
func (sh *shell) usage(format string, args ...any) int { return 1 + sh.errorf(format, args...) }

// fail prints an error about subject, and returns 1.
func (sh *shell) fail(err error, subject string) int {
	sh.step()
	if errors.Is(err, syscall.EACCES) {
		return sh.reporter(cmp.Or(sh.builtin, sh.name)).Fail(err, "")
	}
	return sh.errorf("%s: %s", subject, message.Describe(err))
}

// discard reports an error that ends the current command line.
func (sh *shell) discard(format string, args ...any) {
	sh.leave(jumpDiscard, sh.errorf(format, args...))
}

// misuse ends a builtin that was called wrongly.
func (sh *shell) misuse(format string, args ...any) { sh.leave(jumpDiscard, sh.usage(format, args...)) }

// fatal reports an error that ends a script.
func (sh *shell) fatal(format string, args ...any) {
	status := sh.errorf(format, args...)
	if sh.fromString && sh.subshells == 0 && sh.options&errExit == 0 {
		status = sandbox.StatusNotFound
	}
	if sh.options&interactive != 0 {
		sh.leave(jumpDiscard, status)
	}
	sh.leave(jumpExit, status)
}

// print writes a builtin's output and returns its status. A reader that has gone ends the shell,
// as SIGPIPE would.
func (sh *shell) print(text string) int {
	_, err := io.WriteString(sh.writer(1), text)
	switch {
	case err == nil:
		return 0
	case message.BrokenPipe(err):
		sh.leave(jumpExit, sandbox.StatusBrokenPipe)
	}
	return sh.fail(err, "write error")
}

func (sh *shell) printLines(lines []string) int {
	if len(lines) == 0 {
		return 0
	}
	return sh.print(strings.Join(lines, "\n") + "\n")
}
