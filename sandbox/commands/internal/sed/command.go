package sed

import (
	"bufio"
	"errors"
	"io"
	"path"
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
				return c.Out, nil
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
	temp, err := c.FS.CreateTemp(tool.Dirname(name), "sed")
	if err != nil {
		return tool.While(tool.DeniedAs(err, "open", name), "couldn't open a temporary file for %s", name)
	}
	defer temp.Close()
	err = fillAndReplace(c, machine, temp, old, name)
	if err != nil {
		_ = c.FS.Remove(temp.Name()) // the first error is the one that matters
	}
	return tool.About(name, err)
}

func fillAndReplace(c *tool.Call, machine *Machine, temp *memvfs.File, old *tool.Node, name string) error {
	out := bufio.NewWriterSize(temp, 32<<10)
	in := &sedInput{Call: c, names: []string{old.Path}}
	defer in.close()
	if err := machine.Run(in, out); err != nil {
		return err
	}
	if in.unread != nil {
		return in.unread
	}
	if err := out.Flush(); err != nil {
		return err
	}
	if err := temp.Chmod(old.Mode); err != nil {
		return err
	}
	if suffix := c.Value("i", ""); suffix != "" {
		backup := name + suffix
		if dir, base := path.Split(name); strings.Contains(suffix, "*") {
			backup = dir + strings.ReplaceAll(suffix, "*", base)
		}
		if err := c.FS.Rename(name, backup); err != nil {
			return err
		}
	}
	return c.FS.Rename(temp.Name(), name)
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
