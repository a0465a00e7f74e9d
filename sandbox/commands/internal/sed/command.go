package sed

import (
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

// Utility is the command sed.
var Utility = tool.Utility{Run: runSed, Usage: "SCRIPT [FILE]...",
	Flags: "e|expression= E|r|regexp-extended f|file= i|in-place? n|quiet|silent s|separate u|unbuffered z|null-data follow-symlinks"}

// The exit statuses of sed, beside 1 for a wrong script.
const (
	sedBadInput = 2
	sedFailed   = 4
)

func runSed(c *tool.Call) error {
	script, err := sedScript(c)
	if err != nil {
		return err
	}
	c.Trouble = sedFailed
	stdout := c.Out // under -i, c.Out is each file in turn
	var opened []io.Closer
	defer func() {
		for _, file := range opened {
			file.Close()
		}
	}()
	machine, err := script.Start(c.Ctx, Config{
		Quiet: c.Has("n"), LineEnd: c.LineEnd(), MaxSpace: tool.MaxLine, Reserve: c.Reserve,
		Create: func(name string) (io.Writer, error) {
			if name == "/dev/stdout" {
				return stdout, nil
			}
			file, err := c.FS.Create(name)
			if err == nil {
				opened = append(opened, file)
			}
			return file, tool.While(err, "couldn't open file %s", name)
		},
		Copy: func(w io.Writer, name string) error {
			if err := c.WithInput(name, func(in *tool.Input) error { return tool.CopyStream(w, in) }); !tool.IsMissing(err) {
				return err
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	switch {
	case c.Has("i") && len(c.Operands) == 0:
		return errors.New("no input files")
	case c.Has("i", "s"):
		for _, name := range c.OperandsOr("-") {
			if machine.Quit || c.Stopped() {
				break
			} else if c.Has("i") {
				c.Report(editInPlace(c, machine, name))
			} else {
				c.Report(edit(c, machine, c.Out, name))
			}
		}
	default:
		err = edit(c, machine, c.Out, c.OperandsOr("-")...)
	}
	if c.Status == 0 {
		c.Status = machine.Status
	}
	return err
}

func sedScript(c *tool.Call) (*Script, error) {
	var parts []string
	for _, given := range c.Given {
		switch given.Name {
		case "e":
			parts = append(parts, given.Value)
		case "f":
			text, err := c.ReadAll(given.Value, posixre.MaxPatternBytes)
			if err != nil {
				return nil, err
			}
			parts = append(parts, string(tool.WithoutEnd(text, '\n')))
		}
	}
	if parts == nil {
		if len(c.Operands) == 0 {
			return nil, errors.New("missing script")
		}
		parts, c.Operands = c.Operands[:1], c.Operands[1:]
	}
	syntax := posixre.Basic
	if c.Has("E") {
		syntax = posixre.Extended
	}
	return Parse(strings.Join(parts, "\n"), posixre.Options{Syntax: syntax, Bytes: c.Bytes, Budget: c.Patterns})
}

func edit(c *tool.Call, machine *Machine, out io.Writer, names ...string) error {
	in := &sedInput{Call: c, names: names}
	defer in.close()
	return machine.Run(in, out)
}

// editInPlace replaces a file in one step, and only if all went well.
func editInPlace(c *tool.Call, machine *Machine, name string) error {
	old, err := c.Stat(name, true)
	switch {
	case err != nil:
		cannotRead(c, name, err)
		return nil
	case !old.Mode.IsRegular():
		return tool.Problem("couldn't edit %s: not a regular file", name)
	case c.Has("follow-symlinks"):
		name = old.Path
	}
	return c.Replace(name, func(next *memvfs.File) error { return tool.About(name, fill(c, machine, next, old, name)) })
}

// fill writes the next version of a file, and then moves the old one aside if -i has a suffix.
func fill(c *tool.Call, machine *Machine, next *memvfs.File, old *tool.Node, name string) error {
	in := &sedInput{Call: c, names: []string{old.Path}}
	defer in.close()
	if err := machine.Run(in, c.Out); err != nil {
		return err
	}
	if in.unread != nil {
		return in.unread
	}
	if err := c.Out.Flush(); err != nil {
		return err
	}
	if err := next.Chmod(old.Mode); err != nil {
		return err
	}
	suffix := c.Value("i", "")
	switch dir, base := path.Split(name); {
	case suffix == "":
		return nil
	case strings.Contains(suffix, "*"):
		return c.FS.Rename(name, dir+strings.ReplaceAll(suffix, "*", base))
	}
	return c.FS.Rename(name, name+suffix)
}

func cannotRead(c *tool.Call, name string, err error) {
	c.Report(tool.While(err, "can't read %s", name))
	c.Status = sedBadInput
}

// sedInput is the lines of several files. One that cannot be opened is reported and skipped.
type sedInput struct {
	*tool.Call
	names   []string
	in      *tool.Input
	lines   *tool.LineReader
	current string
	unread  error
}

func (s *sedInput) Name() string { return s.current }

func (s *sedInput) AtEnd() bool {
	for {
		if s.in != nil {
			if _, err := s.lines.Peek(); err == nil || tool.UnlessEOF(err) != nil {
				return false
			}
			s.close()
		}
		if len(s.names) == 0 {
			return true
		}
		name := s.names[0]
		s.names = s.names[1:]
		if s.IsDir(name) {
			s.Report(tool.Problem("couldn't read %s: Is a directory", name))
			continue
		}
		s.in, s.unread = s.Open(name)
		if s.unread != nil {
			cannotRead(s.Call, name, s.unread)
		} else {
			s.lines = s.NewLineReader(s.in, s.LineEnd())
		}
	}
}

func (s *sedInput) Next() ([]byte, error) {
	if s.AtEnd() {
		return nil, io.EOF
	}
	s.current = s.in.Name
	line, err := s.lines.Next()
	return line, tool.About(s.current, err)
}

func (s *sedInput) close() {
	if s.in != nil {
		s.lines.Release()
		s.in.Close()
		s.in = nil
	}
}

// Substitution compiles commands s, as tar's --transform takes them, to a function of a name.
func Substitution(c *tool.Call, text string) (func(name string) (string, error), error) {
	script, err := Parse(text, posixre.Options{Bytes: c.Bytes, Budget: c.Patterns})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(script.commands, func(c command) bool { return c.name != 's' || c.text != "" }) {
		return nil, tool.Problem("invalid transform expression %s", text)
	}
	machine, err := script.Start(c.Ctx, Config{MaxSpace: tool.MaxLine, Reserve: c.Reserve})
	return func(name string) (string, error) {
		var out strings.Builder
		err := machine.Run(&oneLine{[]byte(name)}, &out)
		return out.String(), err
	}, err
}

type oneLine struct{ text []byte }

func (l *oneLine) Name() string { return "-" }
func (l *oneLine) AtEnd() bool  { return l.text == nil }

func (l *oneLine) Next() ([]byte, error) {
	text := l.text
	if text == nil {
		return nil, io.EOF
	}
	l.text = nil
	return text, nil
}
