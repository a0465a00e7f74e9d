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
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/quote"
)

// errorf prints a message as bash does, and returns 1.
func (sh *shell) errorf(format string, args ...any) int {
	name, where := sh.name, ""
	if len(sh.frames) > 0 && sh.file() != sh.mainFile() {
		name = sh.file()
	}
	if sh.line > 0 && !sh.options[interactive] {
		where = "line " + strconv.Itoa(sh.line) + ": "
	}
	if sh.builtin != "" && !sh.standalone {
		where += sh.builtin + ": "
	}
	sh.reporter(name).Errorf("%s%s", where, fmt.Sprintf(format, args...))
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

// abort reports an error that ends the current builtin, or else the command line.
func (sh *shell) abort(format string, args ...any) { sh.leave(jumpFail, sh.errorf(format, args...)) }

// discard reports an error that ends the command line, even from within a builtin.
func (sh *shell) discard(format string, args ...any) {
	sh.leave(jumpDiscard, sh.errorf(format, args...))
}

// misuse ends a builtin that was called wrongly.
func (sh *shell) misuse(format string, args ...any) { sh.leave(jumpFail, sh.usage(format, args...)) }

// fatal reports an error that ends a script.
func (sh *shell) fatal(format string, args ...any) {
	status := sh.errorf(format, args...)
	if sh.invokedAs == "c" && sh.subshells == 0 && !sh.options[errExit] {
		status = sandbox.StatusNotFound
	}
	if sh.options[interactive] {
		sh.leave(jumpDiscard, status)
	}
	sh.leave(jumpExit, status)
}

// print writes a builtin's output and returns its status. A reader that has gone ends the shell,
// as SIGPIPE would, unless that has a trap.
func (sh *shell) print(text string) int {
	_, err := io.WriteString(sh.writer(1), text)
	if err == nil {
		return 0
	}
	if message.BrokenPipe(err) {
		if _, trapped := sh.traps[signalPipe]; !trapped {
			sh.leave(jumpExit, sandbox.StatusBrokenPipe)
		}
		sh.inbox.Send(int(signalPipe))
	}
	return sh.fail(err, "write error")
}

func (sh *shell) printLines(lines []string) int {
	if len(lines) == 0 {
		return 0
	}
	return sh.print(strings.Join(lines, "\n") + "\n")
}

// trace is set -x.
func (sh *shell) trace(text func() string) {
	if !sh.options[xTrace] {
		return
	}
	line := text()
	prefix := sh.promptOf("PS4")
	prefix = strings.Repeat(sh.firstCharacter(prefix), sh.traceDepth) + prefix
	fd, err := strconv.Atoi(sh.get("BASH_XTRACEFD"))
	if err != nil || sh.fds[fd] == nil {
		fd = 2
	}
	_, _ = io.WriteString(sh.writer(fd), prefix+line+"\n") // the command runs anyway
}

func (sh *shell) traced(word string) string { return quote.Traced(word, host{sh}) }
