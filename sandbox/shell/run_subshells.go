package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/lazy"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// run runs body in a subshell from fork, as a process of its own, and returns its status.
func (sh *shell) run(body func()) (status int) {
	defer sh.release()
	defer sh.inbox.Close()
	sh.job.Enter()
	defer sh.job.Leave()
	defer func() {
		if reason := recover(); reason != nil {
			sh.errorf("internal error: %v", reason)
			status = sandbox.StatusPanic
		}
	}()
	status = sh.live(body) & 0xff
	if sh.ctx.Err() != nil && sh.inbox.Fatal() == 0 {
		return sandbox.StatusKilled
	}
	return status
}

// finishWith runs the only command of a subshell.
func (sh *shell) finishWith(command syntax.Command) {
	sh.last = lastOf(command)
	sh.execute(command)
}

func lastOf(command syntax.Command) syntax.Command {
	if c, ok := command.(*syntax.AndOr); ok {
		return c.Commands[len(c.Commands)-1]
	}
	return command
}

// isLast reports whether the shell will do nothing after a command. It then need not keep the
// streams that the command redirects, and whoever reads those to their end need not wait.
func (sh *shell) isLast(command syntax.Command) bool { return sh.last == command && len(sh.traps) == 0 }

// handOver closes the streams of a shell that only waits for its last command.
func (sh *shell) handOver(command syntax.Command) {
	if sh.isLast(command) {
		for fd := range sh.fds {
			sh.replaceStream(fd, nil)
		}
	}
}

func (sh *shell) subshell(c *syntax.Subshell) {
	last := lastOf(c.Body[len(c.Body)-1])
	if sh.isLast(c) { // it needs no process of its own, and so gets the signals for this one
		sh.last = last
		sh.list(c.Body)
		return
	}
	sub := sh.fork(sh.ctx, false)
	sub.last = last
	sh.status = sub.run(func() { sub.list(c.Body) })
}

// pipeline reports whether the status is its own, as execute does.
func (sh *shell) pipeline(c *syntax.Pipeline) (own bool) {
	began := time.Now()
	// As in bash, ! protects what is inside from set -e only if that is already on.
	protects := c.Negated && (sh.options[errExit] || sh.traps[onError] != "")
	if protects {
		sh.tested++
	}
	switch len(c.Commands) {
	case 0:
		sh.status = 0
	case 1:
		own = sh.execute(c.Commands[0])
	default:
		sh.stages(c)
		own = true
	}
	if protects {
		sh.tested--
	}
	if c.Timed {
		sh.reportTime(time.Since(began), c.PosixTime)
	}
	if c.Negated {
		sh.status = statusOf(sh.status != 0)
	}
	return own && !c.Negated
}

func (sh *shell) stages(c *syntax.Pipeline) {
	commands := c.Commands
	statuses := make([]int, len(commands))
	last := len(commands) - 1
	var running sync.WaitGroup
	var input *openFile
	defer func() { // only after a jump is there anything left to do
		input.drop()
		running.Wait()
	}()
	var writerDone chan struct{}
	for i, command := range commands {
		if i == last && sh.options[lastPipe] {
			saved := []savedStream{{0, sh.swapStream(0, input)}}
			input = nil
			statuses[i] = sh.lastStage(command, saved)
			break
		}
		if simple, ok := command.(*syntax.Simple); ok {
			sh.begin(simple, simple.Line)
		}
		sub := sh.fork(sh.ctx, sh.options[lastPipe])
		reading, writer, done := input, writerDone, make(chan struct{})
		if reading != nil {
			sub.replaceStream(0, reading.hold())
		}
		input, writerDone = nil, done
		if i < last {
			var output *openFile
			input, output = newPipe()
			sub.replaceStream(1, output)
		}
		running.Go(func() {
			statuses[i] = sub.run(func() { sub.finishWith(command) })
			close(done)
			closeInput(reading, writer)
		})
	}
	if !c.Timed {
		sh.handOver(c)
	}
	running.Wait()
	sh.step()
	sh.pipeStatus = statuses
	for i, status := range statuses {
		if i == 0 || status != 0 || !sh.options[pipeFail] {
			sh.status = status
		}
	}
}

// closeInput gives the stage before a moment to end. Bash's processes take that long to start, so there
// a few short writes never meet a closed pipe, and scripts under pipefail count on it.
func closeInput(pipe *openFile, writerDone <-chan struct{}) {
	if pipe == nil {
		return
	}
	select {
	case <-writerDone:
	case <-time.After(time.Millisecond):
	}
	pipe.drop()
}

func (sh *shell) lastStage(command syntax.Command, saved []savedStream) int {
	defer sh.restoreStreams(saved)
	sh.execute(command)
	return sh.status
}

var timeDirective = lazy.Regexp(`%(\d?)(l?)(.?)`)

// reportTime knows only the time that passed: goroutines have no CPU time of their own.
func (sh *shell) reportTime(took time.Duration, posixLayout bool) {
	format, ok := sh.load(reference{name: "TIMEFORMAT"})
	switch {
	case posixLayout:
		format = "real %2R"
	case !ok:
		format = "\nreal\t%3lR"
	case format == "":
		return
	}
	report := timeDirective().ReplaceAllStringFunc(format, func(directive string) string {
		parts := timeDirective().FindStringSubmatch(directive)
		digits := min(int(cmp.Or(parts[1], "3")[0]-'0'), 3)
		switch {
		case parts[3] == "%":
			return "%"
		case parts[3] != "R":
			sh.errorf("TIMEFORMAT: %s is not supported", directive)
			return "?"
		case parts[2] == "l":
			return fmt.Sprintf("%dm%.*fs", took/time.Minute, digits, (took % time.Minute).Seconds())
		}
		return fmt.Sprintf("%.*f", digits, took.Seconds())
	})
	fmt.Fprintln(sh.writer(2), report)
}

// substitute returns the output of $(...), which body runs in the subshell that it is given.
func (sh *shell) substitute(body func(sub *shell)) string {
	sub := sh.fork(sh.ctx, false)
	out := &capture{family: sh.family, closed: make(chan struct{})}
	sub.replaceStream(1, newStream(out, out.close))
	sub.options[errExit] = sh.options[errExit] && sh.options[inheritErrExit]
	sub.options[verbose] = false
	sh.substitution = sub.run(func() { body(sub) })
	sh.status = sh.substitution
	select { // a job may still have the stream
	case <-out.closed:
	case <-sh.ctx.Done():
	}
	sh.step()
	text := out.text.String()
	sh.reserve(int64(len(text)))
	if strings.Contains(text, "\x00") {
		sh.errorf("warning: command substitution: ignored null byte in input")
		text = strings.ReplaceAll(text, "\x00", "")
	}
	return strings.TrimRight(text, "\n")
}

// A capture collects output, within the limit on memory.
type capture struct {
	*family
	mu     sync.Mutex
	text   strings.Builder
	closed chan struct{}
}

func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.memory.Load()+int64(len(data)) > maxMemory {
		c.exceedMemory()
		return 0, context.Canceled
	}
	c.memory.Add(int64(len(data)))
	c.text.Grow(len(data)) // which doubles, where Write would add a quarter
	return c.text.Write(data)
}

func (c *capture) close() {
	c.memory.Add(-int64(c.text.Len()))
	close(c.closed)
}

func (sh *shell) substitutionBody(body syntax.List) {
	sh.traceDepth++
	if !isFileRead(body) {
		sh.list(body)
		return
	}
	sh.status = 1
	if sh.redirect(body[0].(*syntax.Simple).Redirects, nil) {
		_, err := io.Copy(sh.writer(1), sh.reader(0))
		if err != nil {
			sh.fail(err, "read error")
			return
		}
		sh.status = 0
	}
}

// isFileRead reports whether a substitution is $(<file).
func isFileRead(body syntax.List) bool {
	if len(body) != 1 {
		return false
	}
	c, ok := body[0].(*syntax.Simple)
	return ok && len(c.Words)+len(c.Assigns) == 0 && len(c.Redirects) == 1 && c.Redirects[0].Op == "<" && c.Redirects[0].FD == 0
}

func (sh *shell) backquotedBody(text string) {
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		src := &source{sh: sh, text: text}
		body, _, err := syntax.NewParser(host{sh}, sh.line, src.nextLine).Next()
		if err == nil && src.ended && isFileRead(body) {
			sh.substitutionBody(body)
			return
		}
	}
	sh.runText(text)
}

// substituteProcess starts <(...) or >(...) and returns the path of its pipe.
func (sh *shell) substituteProcess(node *syntax.ProcessSubstitution) string {
	sub := sh.fork(sh.background, true)
	ours, theirs := newPipe()
	if node.Output {
		ours, theirs = theirs, ours
		sub.replaceStream(0, theirs)
	} else {
		sub.replaceStream(1, theirs)
	}
	sh.detach(sub, nil, func() { sub.substitutionBody(node.Body) })
	fd := sh.highDescriptor()
	sh.fds[fd], sh.opened = ours, append(sh.opened, fd)
	return "/dev/fd/" + strconv.Itoa(fd)
}

func (sh *shell) closeSubstitutions(keep int) {
	for _, fd := range sh.opened[keep:] {
		sh.replaceStream(fd, nil)
	}
	sh.opened = sh.opened[:keep]
}
