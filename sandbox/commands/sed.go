package commands

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/sed"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/posixre"
)

var sedUtility = utility{run: runSed, usage: "SCRIPT [FILE]...",
	flags: "e|expression= E|r|regexp-extended f|file= i|in-place? n|quiet|silent s|separate u|unbuffered z|null-data follow-symlinks"}

// The exit statuses of sed, beside 1 for a wrong script.
const (
	sedBadInput = 2
	sedFailed   = 4
)

func runSed(c *call) error {
	script, err := sedScript(c)
	if err != nil {
		return err
	}
	c.trouble = sedFailed
	var opened []io.Closer
	defer func() {
		for _, file := range opened {
			file.Close()
		}
	}()
	machine, err := script.Start(c.ctx, sed.Config{
		Quiet: c.has("n"), LineEnd: c.lineEnd(), MaxSpace: maxLine, Reserve: c.Reserve,
		Create: func(name string) (io.Writer, error) {
			if name == "/dev/stdout" {
				return c.out, nil
			}
			file, err := c.FS.Create(name)
			if err == nil {
				opened = append(opened, file)
			}
			return file, while(err, "couldn't open file %s", name)
		},
		Copy: func(w io.Writer, name string) error {
			if err := c.withInput(name, func(in *input) error { return copyStream(w, in) }); !isMissing(err) {
				return err
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	switch {
	case c.has("i") && len(c.operands) == 0:
		return errors.New("no input files")
	case c.has("i", "s"):
		for _, name := range c.operandsOr("-") {
			if machine.Quit || c.stopped() {
				break
			} else if c.has("i") {
				c.report(editInPlace(c, machine, name))
			} else {
				c.report(edit(c, machine, c.out, name))
			}
		}
	default:
		err = edit(c, machine, c.out, c.operandsOr("-")...)
	}
	if c.status == 0 {
		c.status = machine.Status
	}
	return err
}

func sedScript(c *call) (*sed.Script, error) {
	var parts []string
	for _, given := range c.given {
		switch given.name {
		case "e":
			parts = append(parts, given.value)
		case "f":
			text, err := c.readAll(given.value, posixre.MaxPatternBytes)
			if err != nil {
				return nil, err
			}
			parts = append(parts, string(withoutEnd(text, '\n')))
		}
	}
	if parts == nil {
		if len(c.operands) == 0 {
			return nil, errors.New("missing script")
		}
		parts, c.operands = c.operands[:1], c.operands[1:]
	}
	syntax := posixre.Basic
	if c.has("E") {
		syntax = posixre.Extended
	}
	return sed.Parse(strings.Join(parts, "\n"), syntax, c.patterns)
}

func edit(c *call, machine *sed.Machine, out io.Writer, names ...string) error {
	in := &sedInput{call: c, names: names}
	defer in.close()
	return machine.Run(in, out)
}

// editInPlace replaces a file in one step, and only if all went well.
func editInPlace(c *call, machine *sed.Machine, name string) error {
	old, err := c.stat(name, true)
	switch {
	case err != nil:
		cannotRead(c, name, err)
		return nil
	case !old.Mode.IsRegular():
		return problem("couldn't edit %s: not a regular file", name)
	case c.has("follow-symlinks"):
		name = old.Path
	}
	temp, err := c.FS.CreateTemp(dirname(name), "sed")
	if err != nil {
		return while(deniedAs(err, "open", name), "couldn't open a temporary file for %s", name)
	}
	defer temp.Close()
	err = fillAndReplace(c, machine, temp, old, name)
	if err != nil {
		_ = c.FS.Remove(temp.Name()) // the first error is the one that matters
	}
	return about(name, err)
}

func fillAndReplace(c *call, machine *sed.Machine, temp *memvfs.File, old *node, name string) error {
	out := bufio.NewWriterSize(temp, 32<<10)
	in := &sedInput{call: c, names: []string{old.Path}}
	defer in.close()
	if err := cmp.Or(machine.Run(in, out), in.unread, out.Flush(), temp.Chmod(old.Mode)); err != nil {
		return err
	}
	if suffix := c.value("i", ""); suffix != "" {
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

func cannotRead(c *call, name string, err error) {
	c.report(while(err, "can't read %s", name))
	c.status = sedBadInput
}

// sedInput is the lines of several files. One that cannot be opened is reported and skipped.
type sedInput struct {
	*call
	names   []string
	in      *input
	lines   *lineReader
	current string
	unread  error
}

func (s *sedInput) Name() string { return s.current }

func (s *sedInput) AtEnd() bool {
	for {
		if s.in != nil {
			if _, err := s.lines.peek(); err == nil || unlessEOF(err) != nil {
				return false
			}
			s.close()
		}
		if len(s.names) == 0 {
			return true
		}
		name := s.names[0]
		s.names = s.names[1:]
		if s.isDir(name) {
			s.report(problem("couldn't read %s: Is a directory", name))
		} else if s.in, s.unread = s.open(name); s.unread != nil {
			cannotRead(s.call, name, s.unread)
		} else {
			s.lines = s.newLineReader(s.in, s.lineEnd())
		}
	}
}

func (s *sedInput) Next() ([]byte, error) {
	if s.AtEnd() {
		return nil, io.EOF
	}
	s.current = s.in.name
	line, err := s.lines.next()
	return line, about(s.current, err)
}

func (s *sedInput) close() {
	if s.in != nil {
		s.lines.release()
		s.in.close()
		s.in = nil
	}
}
