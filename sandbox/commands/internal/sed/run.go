package sed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Input is a stream of lines.
type Input interface {
	// Next returns the next line, with its end if it has one, or io.EOF. The line is valid until
	// the next call of Next or AtEnd.
	Next() ([]byte, error)
	// AtEnd reports whether no line follows.
	AtEnd() bool
	// Name is that of the file being read.
	Name() string
}

// Config is what a script runs with.
type Config struct {
	Quiet    bool
	LineEnd  byte
	MaxSpace int // bytes in the pattern space, and in the hold space
	// Reserve is told how many bytes the script holds.
	Reserve func(bytes int)
	// Create opens a file for the command w. The caller closes it.
	Create func(name string) (io.Writer, error)
	// Copy writes a file for the command r. A missing file is no error.
	Copy func(w io.Writer, name string) error
}

// Machine runs a script.
type Machine struct {
	Config
	// Quit says that q or Q ran, and Status is its exit status.
	Quit   bool
	Status int

	ctx      context.Context
	commands []command
	files    map[string]*output
	lastRE   *posixre.Regexp
	scratch  []byte
	lineEnd  []byte

	in          Input
	out         *output
	line        int
	space, hold space
	ranges      []rangeState // by command
	appended    []*command
	replaced    bool
	err         error // of the first write that failed
}

type space struct {
	text    []byte
	unended bool // it came from a last line with no end
}

type output struct {
	io.Writer
	owesEnd bool // the last line written had no end, which it gets if more follows
}

type rangeState struct {
	active, closed bool
	last           int // the last line, if the second address gives one
}

// Start creates the files that the script writes and returns a machine to run it.
func (s *Script) Start(ctx context.Context, config Config) (*Machine, error) {
	m := &Machine{Config: config, ctx: ctx, lineEnd: []byte{config.LineEnd}, commands: s.commands, files: map[string]*output{}}
	m.Quiet = m.Quiet || s.quiet
	for _, c := range s.commands {
		if strings.IndexByte("swW", c.name) >= 0 && c.text != "" && m.files[c.text] == nil {
			w, err := m.Create(c.text)
			if err != nil {
				return nil, err
			}
			m.files[c.text] = &output{Writer: w}
		}
	}
	return m, nil
}

// Run edits one stream. Line numbers, ranges and the hold space start afresh.
func (m *Machine) Run(in Input, out io.Writer) error {
	if m.out == nil || m.out.Writer != out {
		m.out = &output{Writer: out}
	}
	m.in, m.line, m.hold, m.ranges = in, 0, space{}, make([]rangeState, len(m.commands))
	for i := range m.commands {
		m.ranges[i].active = m.commands[i].startsAtZero()
	}
	for !m.Quit && m.err == nil {
		m.space.text, m.replaced = m.space.text[:0], false
		err := m.read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		show, err := m.cycle()
		if err != nil {
			return err
		}
		if show && !m.Quiet {
			m.print(m.out, m.space)
		}
		if m.Quit && show {
			m.write(m.out, nil) // q ends an unended line
		}
		m.flushAppended()
	}
	return m.err
}

// read adds the next line to the pattern space.
func (m *Machine) read() error {
	line, err := m.in.Next()
	if err != nil {
		return err
	}
	line, ended := bytes.CutSuffix(line, m.lineEnd)
	m.line++
	m.space = space{append(m.space.text, line...), !ended}
	return nil
}

// cycle runs the script once, and reports whether the pattern space is to be printed.
func (m *Machine) cycle() (show bool, err error) {
	for next := 0; next < len(m.commands) && m.err == nil; {
		c, state := &m.commands[next], &m.ranges[next]
		next++
		selected, err := m.selects(c, state)
		if err != nil {
			return false, err
		}
		if selected == c.negated {
			if c.name == '{' {
				next = c.jump
			}
			continue
		}
		switch c.name {
		case 'b', 't', 'T':
			if c.name == 'b' || m.replaced == (c.name == 't') {
				next, err = c.jump, m.ctx.Err()
			}
			m.replaced = m.replaced && c.name == 'b'
		case 'c':
			if !state.active || c.negated {
				m.write(m.out, []byte(c.text))
			}
			return false, nil
		case 'd':
			return false, nil
		case 'D':
			_, rest, more := bytes.Cut(m.space.text, m.lineEnd)
			if !more {
				return false, nil
			}
			m.flushAppended()
			m.space.text, next, err = rest, 0, m.ctx.Err()
		case 'n', 'N':
			if m.in.AtEnd() {
				return true, nil
			}
			err = m.advance(c.name == 'N')
		case 'q', 'Q':
			m.Quit, m.Status = true, c.number
			if c.name == 'Q' {
				m.appended = nil
			}
			return c.name == 'q', nil
		default:
			err = m.edit(c)
		}
		if err == nil {
			err = m.checkSize()
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (m *Machine) checkSize() error {
	m.Reserve(len(m.space.text) + len(m.hold.text) + 8*len(m.appended))
	if max(len(m.space.text), len(m.hold.text), 8*len(m.appended)) > m.MaxSpace {
		return fmt.Errorf("the text being edited exceeds the limit of %d MiB", m.MaxSpace>>20)
	}
	return nil
}

func (m *Machine) advance(join bool) error {
	if join {
		m.space.text = append(m.space.text, m.LineEnd)
	} else {
		if !m.Quiet {
			m.print(m.out, m.space)
		}
		m.space.text = m.space.text[:0]
	}
	m.flushAppended()
	return m.read()
}

// edit runs a command that does not change what runs next.
func (m *Machine) edit(c *command) error {
	switch c.name {
	case '=':
		m.write(m.out, fmt.Appendln(nil, m.line))
	case 'F':
		m.print(m.out, space{text: []byte(m.in.Name())})
	case 'a', 'r':
		m.appended = append(m.appended, c)
	case 'i':
		m.write(m.out, []byte(c.text))
	case 'g':
		m.space = space{append(m.space.text[:0], m.hold.text...), m.hold.unended}
	case 'G':
		m.space = space{append(append(m.space.text, m.LineEnd), m.hold.text...), m.hold.unended}
	case 'h':
		m.hold = space{append(m.hold.text[:0], m.space.text...), m.space.unended}
	case 'H':
		m.hold = space{append(append(m.hold.text, m.LineEnd), m.space.text...), m.space.unended}
	case 'x':
		m.space, m.hold = m.hold, m.space
	case 'l':
		m.write(m.out, unambiguous(m.space.text, c.number))
	case 'p':
		m.print(m.out, m.space)
	case 'P':
		m.print(m.out, m.firstLine())
	case 'w':
		m.print(m.files[c.text], m.space)
	case 'W':
		m.print(m.files[c.text], m.firstLine())
	case 's':
		return m.substitute(c)
	case 'y':
		m.space.text, m.scratch = c.table.apply(m.scratch[:0], m.space.text), m.space.text
	case 'z':
		m.space.text = m.space.text[:0]
	}
	return nil
}

func (m *Machine) firstLine() space {
	line, _, more := bytes.Cut(m.space.text, m.lineEnd)
	return space{line, m.space.unended && !more}
}

func (m *Machine) write(out *output, text []byte) {
	if out.owesEnd {
		out.owesEnd = false
		m.write(out, m.lineEnd)
	}
	if m.err == nil {
		_, m.err = out.Write(text)
	}
}

func (m *Machine) print(out *output, s space) {
	m.write(out, s.text)
	out.owesEnd = s.unended
	if !s.unended {
		m.write(out, m.lineEnd)
	}
}

func (m *Machine) flushAppended() {
	for _, c := range m.appended {
		if c.name == 'a' {
			m.write(m.out, []byte(c.text))
			continue
		}
		m.write(m.out, nil)
		if m.err == nil {
			m.err = m.Copy(m.out, c.text)
		}
	}
	m.appended = m.appended[:0]
}

// unambiguous renders text for the command l, in lines of at most width bytes.
func unambiguous(text []byte, width int) (out []byte) {
	column := 0
	for _, b := range text {
		shown := string(b)
		if i := strings.IndexByte("\\\a\b\f\n\r\t\v", b); i >= 0 {
			shown = `\` + `\abfnrtv`[i:i+1]
		} else if b < ' ' || b > '~' {
			shown = fmt.Sprintf(`\%03o`, b)
		}
		column += len(shown)
		if width > 0 && column >= width {
			out, column = append(out, "\\\n"...), len(shown)
		}
		out = append(out, shown...)
	}
	return append(out, "$\n"...)
}
