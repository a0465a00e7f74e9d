package live

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
)

// statusTimedOut is that of timeout(1).
const statusTimedOut = 124

var errTimedOut = errors.New("the command's time is up")

func (q *request) exec() error {
	var body protocol.Exec
	if err := q.decode(&body); err != nil {
		return err
	}
	argv, err := commandLine(&body)
	if err != nil {
		return err
	}
	dir := body.Dir
	if !path.IsAbs(dir) {
		dir = path.Join("/", q.session.workspace(), dir)
	}
	ctx, release := q.register(new(heldCall))
	defer release()
	if body.TimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(min(body.TimeoutMs, 1<<40))*time.Millisecond, errTimedOut)
		defer cancel()
	}
	memory := &growingCharge{session: q.session}
	defer memory.end()
	stdout, stderr := &textStream{memory: memory}, &textStream{memory: memory}
	streamed := q.accepts(protocol.Lines)
	if streamed {
		stdout.send = func(s string) error { return q.sendLine(protocol.Output{Stdout: s, StdoutBase64: protocol.Exact(s)}) }
		stderr.send = func(s string) error { return q.sendLine(protocol.Output{Stderr: s, StderrBase64: protocol.Exact(s)}) }
		q.willSend(protocol.Lines)
		if err := q.sendHeader(); err != nil {
			return err
		}
	}
	stdio := Stdio{Stdout: stdout, Stderr: stderr}
	if text := protocol.Text(body.Stdin, body.StdinBase64); text != "" {
		stdio.Stdin = strings.NewReader(text)
	}
	status, err := q.callHandler(ctx, protocol.ShellHandler, append([]string{"", dir}, argv...), stdio)
	if errors.Is(err, errTimedOut) {
		status, err = statusTimedOut, nil
	}
	last := protocol.Output{Stdout: stdout.kept.String(), Stderr: stderr.kept.String(), Truncated: stdout.truncated || stderr.truncated}
	last.StdoutBase64, last.StderrBase64 = protocol.Exact(last.Stdout), protocol.Exact(last.Stderr)
	last.Error = protocol.NewError(q.explain(err))
	if err == nil {
		last.Status = &status
	}
	switch {
	case streamed:
		return q.sendLine(last)
	case err != nil:
		return err
	}
	return q.reply(last)
}

func commandLine(e *protocol.Exec) ([]string, error) {
	argv := e.Argv
	switch {
	case (e.Command == "") == (len(e.Argv) == 0):
		return nil, protocol.Invalid("give either command or argv")
	case e.TimeoutMs < 0:
		return nil, protocol.Invalid("timeout_ms is negative")
	case e.Command != "":
		argv = []string{"bash", "-c", "--", e.Command}
	}
	if len(e.Env) == 0 {
		return argv, nil
	}
	env := []string{"env", "--"}
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		if name == "" || strings.Contains(name, "=") {
			return nil, protocol.Invalid("%q cannot name a variable", name)
		}
		env = append(env, name+"="+e.Env[name])
	}
	return append(env, argv...), nil
}

// A textStream sends a command's output in whole characters or, if send is nil, keeps the start of it.
type textStream struct {
	send   func(string) error
	memory *growingCharge

	mu        sync.Mutex
	kept      bytes.Buffer
	truncated bool
}

// keep takes data for as long as there is room for it, and memory.
func (s *textStream) keep(data []byte) {
	room := min(len(data), protocol.MaxExecOutput-s.kept.Len())
	if s.truncated || s.memory.add(int64(room)*outputCost) != nil {
		s.truncated = true
		return
	}
	s.kept.Write(data[:room])
	s.truncated = room < len(data)
}

func (s *textStream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.send == nil {
		s.keep(data)
		return len(data), nil
	}
	return output(func(part []byte) error {
		s.kept.Write(part)
		whole := s.kept.Next(wholeCharacters(s.kept.Bytes()))
		if len(whole) == 0 {
			return nil
		}
		return s.send(string(whole))
	}).Write(data)
}

// wholeCharacters is the length of data without a last character that is yet to be completed.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= max(0, len(data)-utf8.UTFMax); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}
