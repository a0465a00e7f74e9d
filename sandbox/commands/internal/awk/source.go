package awk

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

const maxSource = 4 << 20

// A source is the text of a program, in parts whose lines are numbered through.
type source []sourcePart

type sourcePart struct {
	file string // empty for an argument
	text string
}

func readSource(c *tool.Call) (source, error) {
	var parts source
	for _, given := range c.Given {
		switch given.Name {
		case "e":
			parts = append(parts, sourcePart{text: given.Value})
		case "f":
			data, err := c.ReadAll(given.Value, maxSource)
			if err != nil {
				return nil, err
			}
			if !bytes.Contains(data, []byte("\n")) { // its lines may end in CR alone
				data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
			}
			parts = append(parts, sourcePart{given.Value, strings.TrimPrefix(string(data), byteOrderMark)})
		}
	}
	if parts == nil {
		if len(c.Operands) == 0 {
			return nil, errors.New("missing program")
		}
		parts, c.Operands = source{{text: c.Operands[0]}}, c.Operands[1:]
	}
	if len(parts.text()) > maxSource {
		return nil, tool.TooLarge("the program", maxSource)
	}
	return parts, nil
}

func (s source) text() string {
	texts := make([]string, len(s))
	for i, part := range s {
		texts[i] = part.text
	}
	return strings.Join(texts, "\n")
}

// place says where a line of the whole text came from.
func (s source) place(line int) string {
	for len(s) > 1 {
		lines := strings.Count(s[0].text, "\n") + 1
		if line <= lines {
			break
		}
		s, line = s[1:], line-lines
	}
	if s[0].file == "" {
		return fmt.Sprintf("source line %d", line)
	}
	return fmt.Sprintf("source line %d of file %s", line, s[0].file)
}

// A syntaxError is a fault that is found before the program runs.
type syntaxError struct {
	line    int
	message string
}

func (e *syntaxError) Error() string { return e.message }

// locate adds to an error the place in the program, and in its input, where it arose.
func (m *machine) locate(err error) error {
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		return fmt.Errorf("syntax error at %s: %w", m.source.place(syntax.line), err)
	}
	if m.sourceLine == 0 {
		return err
	}
	place := m.source.place(m.sourceLine)
	if m.current != nil {
		place += fmt.Sprintf(", record %.0f of %s", m.fnr.number, m.current.name)
	}
	return fmt.Errorf("%s: %w", place, err)
}
