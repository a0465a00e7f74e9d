package jq

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// inputs are the files that the program reads, one after the other.
type inputs struct {
	names   []string    // not yet opened
	name    string      // of the last that was
	file    *tool.Input // nil once that has ended
	decoder *decoder
	raw     bool
	slurped bool
}

const byteOrderMark = "\uFEFF"

func (in *inputs) close() {
	if in.file != nil {
		in.file.Close()
		in.file = nil
	}
}

func (in *inputs) label() string {
	if in.name == "-" {
		return "<stdin>"
	}
	return in.name
}

func (m *machine) newDecoder(source io.Reader) *decoder {
	return &decoder{m: m, source: source, keys: new([256]string)}
}

// openNext opens the next file that it can, and reports whether there was one.
func (m *machine) openNext() bool {
	c, in := m.call, &m.inputs
	for in.file == nil && len(in.names) > 0 {
		name := in.names[0]
		in.names = in.names[1:]
		if name != "-" && c.IsDir(name) {
			c.Report(tool.About(name, syscall.EISDIR))
			continue
		}
		file, err := c.Open(name)
		if err != nil {
			c.Report(tool.While(err, "cannot open %s", name))
			continue
		}
		in.name, in.file, in.decoder, in.raw = name, file, m.newDecoder(file), c.Has("R")
		in.decoder.events, in.decoder.sequence = c.Has("stream"), c.Has("seq")
		if !in.raw {
			in.decoder.skipMark()
		}
	}
	return in.file != nil
}

// input returns the next input of the program, a *parseError, or io.EOF.
func (m *machine) input() (any, error) {
	m.Step()
	switch {
	case m.inputs.slurped:
		return nil, io.EOF
	case !m.call.Has("s"):
		return m.nextValue()
	}
	m.inputs.slurped = true
	if !m.call.Has("R") {
		return m.slurp(m.nextValue)
	}
	text := ""
	for m.openNext() {
		for d := m.inputs.decoder; d.more(); d.pos = len(d.buf) {
			text = m.Concat(text, string(d.buf))
		}
		m.inputs.close()
	}
	return m.String(validText(text)), nil
}

func (m *machine) nextValue() (any, error) {
	for in := &m.inputs; m.openNext(); in.close() {
		if in.raw {
			if line, found := in.decoder.until('\n'); found || len(line) > 0 {
				return m.String(validText(string(line))), nil
			}
			continue
		}
		v, err := in.decoder.next()
		for err != nil && !errors.Is(err, io.EOF) && in.decoder.sequence {
			m.call.Note("ignoring parse error: %v", err)
			in.decoder.skipRecord()
			v, err = in.decoder.next()
		}
		if errors.Is(err, io.EOF) {
			continue
		}
		if err != nil { // nothing behind it can be trusted
			in.close()
			in.names = nil
		}
		return v, err
	}
	return nil, io.EOF
}

func (m *machine) slurp(next func() (any, error)) (any, error) {
	var values []any
	for {
		v, err := next()
		if errors.Is(err, io.EOF) {
			return m.newArray(values), nil
		} else if err != nil {
			return nil, err
		}
		values = grow(m, values, v)
	}
}

func (m *machine) slurpFile(name string) (values any, err error) {
	err = m.call.WithInput(name, func(in *tool.Input) error {
		d := m.newDecoder(in)
		d.skipMark()
		values, err = m.slurp(d.next)
		if err != nil {
			return errors.New(err.Error()) // trouble with an argument, and not with the input
		}
		return nil
	})
	return values, err
}

// skipMark passes the byte order mark that a file may start with.
func (d *decoder) skipMark() {
	for len(d.buf) < len(byteOrderMark) && strings.HasPrefix(byteOrderMark, string(d.buf)) {
		if !d.more() {
			return
		}
	}
	if bytes.HasPrefix(d.buf, []byte(byteOrderMark)) {
		d.pos, d.counted = len(byteOrderMark), len(byteOrderMark)
	}
}

// skipRecord gives up the current value of a sequence.
func (d *decoder) skipRecord() {
	d.open, d.pending, d.filled = nil, nil, false
	d.until(recordSeparator)
}

// linesRead counts the lines up to the end of the one that the last value ended in.
func (d *decoder) linesRead() int {
	d.count()
	if d.column > 0 && bytes.IndexByte(d.buf[d.pos:], '\n') >= 0 {
		return d.line + 1
	}
	return d.line
}

// inputBuiltins are those that reach beyond the program.
var inputBuiltins = map[string]native{
	"input/0": func(m *machine, _ any, _ []any) (any, error) {
		v, err := m.input()
		if errors.Is(err, io.EOF) {
			return nil, throw("No more inputs")
		} else if err != nil {
			return nil, throw("%v", err)
		}
		return v, nil
	},
	"input_filename/0": func(m *machine, _ any, _ []any) (any, error) {
		if m.inputs.decoder == nil {
			return nil, nil
		}
		return validText(m.inputs.label()), nil
	},
	"input_line_number/0": func(m *machine, _ any, _ []any) (any, error) {
		if m.inputs.decoder == nil {
			return 0.0, nil
		}
		return float64(m.inputs.decoder.linesRead()), nil
	},
	"env/0": func(m *machine, _ any, _ []any) (any, error) { return m.environment(), nil },
	"debug/0": func(m *machine, v any, _ []any) (any, error) {
		m.warn(m.toJSON(m.arrayOf("DEBUG:", v)) + "\n")
		return v, nil
	},
	"stderr/0": func(m *machine, v any, _ []any) (any, error) {
		m.warn(m.toText(v))
		return v, nil
	},
	"halt/0": func(*machine, any, []any) (any, error) {
		meter.Halt(errHalt)
		return nil, nil
	},
	"halt_error/1": func(m *machine, v any, args []any) (any, error) {
		status, ok := toNumber(args[0])
		if !ok {
			return nil, m.typeError(v, "halt_error/1: number required")
		}
		if s, ok := v.(string); ok {
			m.warn(s)
		} else if v != nil {
			m.warn(m.toJSON(v) + "\n")
		}
		m.call.Status = toInt(status) & 0xff
		meter.Halt(errHalt)
		return nil, nil
	},
}

func (m *machine) eachInput(_ *env, _ any, p *path, yield emit) error {
	for {
		v, err := m.input()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return throw("%v", err)
		}
		if err := yield(v, p); err != nil {
			return err
		}
	}
}

func (m *machine) environment() *object {
	var members []member
	for _, pair := range m.call.Env {
		name, value, _ := strings.Cut(validText(pair), "=")
		members = append(members, member{name, value})
	}
	return m.objectOf(members...)
}

// warn writes to standard error, behind what was printed so far.
func (m *machine) warn(text string) {
	m.call.Flush()
	_, _ = io.WriteString(m.call.Stderr, text) // there is nowhere to report a failure
}
