package awk

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	pipes "github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// A stream is a file or a command that is open for reading or for writing.
type stream struct {
	reader
	out        *bufio.Writer
	unbuffered bool
	closer     io.Closer // nil for the standard streams
	status     chan int  // of a command
	age        int
}

// streamID tells apart the streams of one name.
type streamID struct {
	name             string
	writing, command bool
}

const streamBytes = 5 << 10

func (m *machine) register(id streamID, s *stream) *stream {
	m.opened++
	s.name, s.age = id.name, m.opened
	m.streams[id] = s
	return meter.Allocated(&m.Meter, s, streamBytes)
}

// output returns the target of a redirection, which it opens on first use.
func (m *machine) output(mode, name string) *stream {
	id := streamID{name, true, mode == "|"}
	if s := m.streams[id]; s != nil {
		return s
	}
	switch {
	case name == "":
		meter.Halt(fmt.Errorf("the target of %s is an empty string", mode))
	case id.command:
		r, w := pipes.Pipe()
		child := m.shell(name)
		child.Stdin = r
		return m.register(id, &stream{out: bufio.NewWriter(pipes.Until(m.call.Ctx, w)), closer: w, status: m.start(child, r)})
	case name == "/dev/stdout" || name == "/dev/fd/1" || name == "-":
		return m.register(id, &stream{out: m.call.Out})
	case name == "/dev/stderr" || name == "/dev/fd/2":
		return m.register(id, &stream{out: bufio.NewWriter(m.call.Stderr), unbuffered: true})
	}
	flag := os.O_TRUNC
	if mode == ">>" {
		flag = os.O_APPEND
	}
	file, err := m.call.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^m.call.Umask)
	meter.Check(tool.While(err, "cannot redirect to %s", name))
	return m.register(id, &stream{out: bufio.NewWriter(file), closer: file})
}

// input returns the source of a getline, which it opens on first use, or nil if it cannot.
func (m *machine) input(name string, command bool) *reader {
	id := streamID{name, false, command}
	if s := m.streams[id]; s != nil {
		return &s.reader
	}
	if command {
		r, w := pipes.Pipe()
		child := m.shell(name)
		child.Stdout = w
		return &m.register(id, &stream{reader: reader{source: pipes.Until(m.call.Ctx, r)}, closer: r, status: m.start(child, w)}).reader
	}
	if isStandardInput(name) {
		return m.standardInput()
	}
	in, err := m.open(name)
	if err != nil {
		m.setErrno(err)
		return nil
	}
	return &m.register(id, &stream{reader: reader{source: in}, closer: in.Reader.(io.Closer)}).reader
}

func isStandardInput(name string) bool { return name == "-" || name == "/dev/stdin" }

func (m *machine) standardInput() *reader {
	if m.stdin == nil {
		in, err := m.call.Open("-")
		meter.Check(err)
		m.stdin = &reader{name: in.Label(), source: in}
	}
	return m.stdin
}

func (m *machine) open(name string) (*tool.Input, error) {
	if m.call.IsDir(name) {
		return nil, syscall.EISDIR
	}
	return m.call.Open(name)
}

// setErrno tells the program of an error. A denial is printed too, because callers recognize one by its message.
func (m *machine) setErrno(err error) {
	m.errno.set(text(message.Describe(err)))
	if errors.Is(err, syscall.EACCES) {
		m.call.Note("%s", message.Describe(err))
	}
}

// shell prepares a command, which sees all that was printed so far, and ENVIRON as it is now.
func (m *machine) shell(command string) *sandbox.Process {
	m.flushAll()
	child := m.call.Child("/bin/sh", "-c", command)
	child.Env = nil
	for _, e := range m.entries(m.environ.array, unsorted) {
		child.Env = append(child.Env, e.String()+"="+m.str(e.value))
	}
	return child
}

// start runs a command beside the program, and closes its end of the pipe when it is over.
func (m *machine) start(child *sandbox.Process, end io.Closer) chan int {
	status := make(chan int, 1)
	go func() {
		defer end.Close()
		status <- m.call.RunChild(m.call.Ctx, child)
	}()
	return status
}

func (m *machine) printValues(s *stream, values []value) {
	out := m.scratch[:0]
	for i, v := range values {
		if i > 0 {
			out = m.appendValue(out, m.ofs.value, m.convfmt)
		}
		out = m.appendValue(out, v, m.ofmt)
		meter.Fit(len(out))
	}
	m.write(s, m.appendValue(out, m.ors.value, m.convfmt))
}

func (m *machine) printFormatted(s *stream, values []value) {
	m.write(s, m.format(m.scratch[:0], m.str(values[0]), values[1:]))
}

func (m *machine) write(s *stream, data []byte) {
	_, err := s.out.Write(data)
	if err == nil && s.unbuffered {
		m.call.Flush() // which may go to the same place
		err = s.out.Flush()
	}
	if err != nil {
		meter.Halt(s.writeError(err))
	}
	m.keepScratch(data)
}

func (s *stream) writeError(err error) error {
	if s.status != nil && message.BrokenPipe(err) {
		err = errors.New("the command has stopped reading")
	}
	return tool.While(err, "cannot write to %s", s.name)
}

// flush also forgives a command that has ended without reading everything.
func (s *stream) flush() error {
	if s.out == nil {
		return nil
	}
	if err := s.out.Flush(); s.status == nil || !message.BrokenPipe(err) {
		return s.writeError(err)
	}
	return nil
}

func (m *machine) flushAll() {
	meter.Check(m.stdout.flush())
	for _, s := range m.streams {
		meter.Check(s.flush())
	}
}

// flushNamed is fflush with a name.
func (m *machine) flushNamed(name string) (result int) {
	if name == "" || name == "/dev/stdout" || name == "/dev/stderr" {
		m.flushAll()
		return 0
	}
	s := cmp.Or(m.streams[streamID{name, true, true}], m.streams[streamID{name, true, false}])
	if s == nil {
		return -1
	}
	meter.Check(s.flush())
	return 0
}

// close returns the status of a command, and the error of a write.
func (s *stream) close() (status int, err error) {
	err = s.flush()
	if s.closer != nil {
		s.closer.Close()
	}
	if s.status != nil {
		status = <-s.status
	}
	return status, err
}

// closeNamed is the function close.
func (m *machine) closeNamed(name string) (result int) {
	result = -1
	for _, id := range []streamID{{name, false, false}, {name, true, false}, {name, false, true}, {name, true, true}} {
		s := m.streams[id]
		if s == nil {
			continue
		}
		delete(m.streams, id)
		if id.command && id.writing {
			m.call.Flush()
		}
		status, err := s.close()
		meter.Check(err)
		result = status
	}
	if result < 0 {
		m.errno.set(text("close of redirection that was never opened"))
	}
	return result
}

// closeAll closes the streams from the newest, and waits for the commands. It never halts.
func (m *machine) closeAll() {
	var open []*stream
	for _, s := range m.streams {
		if s.out != m.call.Out {
			open = append(open, s)
		}
	}
	slices.SortFunc(open, func(a, b *stream) int { return b.age - a.age })
	for _, s := range open {
		_, err := s.close()
		m.call.Report(err)
	}
}

func (c *compiler) getline(n *node) func() float64 {
	m, assign := c.machine, c.setLine
	if n.args[1] != nil {
		assign = c.assigner(n.args[1])
	}
	deliver := func(record string, ok bool) float64 {
		if ok {
			assign(fromInput(record))
		}
		return oneIf(ok)
	}
	if n.text == "" {
		if c.section == "BEGINFILE" || c.section == "ENDFILE" {
			c.fail(n, "getline needs a redirection in %s", c.section)
		}
		return func() float64 { return deliver(m.nextRecord()) }
	}
	name, command := c.text(n.args[0]), n.text == "|"
	return func() float64 {
		source := m.input(name(), command)
		if source == nil {
			return -1
		}
		return deliver(m.read(source))
	}
}
