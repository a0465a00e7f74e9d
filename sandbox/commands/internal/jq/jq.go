// Package jq is jq 1.8.
//
// gojq parses a program, and this package compiles the tree to closures. gojq's own interpreter
// cannot serve, for two reasons that no option or wrapper changes:
//
//   - Its objects are Go maps, in the interpreter and in every builtin, and it panics on a type of
//     ours. An edit would sort the keys of a package.json, and to_entries and .[] would go in the
//     wrong order, which restoring the order on output could not repair.
//   - It asks its context between instructions, but tells nobody what it allocates. The one
//     instruction of "x" * 2e9 takes 2 GB of the process that the sandbox shares.
package jq

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// Utility is the command.
var Utility = tool.Utility{Run: run, Usage: "FILTER [FILE]...", Trouble: 2, Rewrite: joinPairs, IsOperand: isOperand,
	Flags: "n|null-input R|raw-input s|slurp c|compact-output r|raw-output raw-output0 j|join-output a|ascii-output " +
		"S|sort-keys C|color-output M|monochrome-output tab indent= unbuffered stream seq f|from-file L|library-path= " +
		"arg= argjson= slurpfile= rawfile= args jsonargs e|exit-status b|binary V|version"}

// The exit statuses, beside 2 for trouble with the arguments or a file.
const (
	statusFalse    = 1
	statusCompile  = 3
	statusNoResult = 4
	statusError    = 5
)

// machine is the state of a running program.
type machine struct {
	meter.Meter
	call      *tool.Call
	variables map[string]any // from the command line, with their $
	inputs    inputs
	printer   *encoder
	patterns  map[patternKey]*pattern
	stack     []any // the arguments of builtins

	last    any // the last result
	printed bool
	failed  bool // the last input ended in an error
}

// errHalt ends a program that has set the exit status itself.
var errHalt = errors.New("halt")

// isOperand picks out filters such as "-1" and "-.a".
func isOperand(arg string) bool { return arg[1] != '-' && arg[1]|0x20-'a' >= 26 }

var pairOptions = []string{"--arg", "--argjson", "--slurpfile", "--rawfile"}

// joinPairs gives the options that take a name and a value one argument, with a NUL between the two.
func joinPairs(args []string) []string {
	for i := 0; i+2 < len(args) && args[i] != "--"; i++ {
		if slices.Contains(pairOptions, args[i]) {
			args = slices.Replace(args, i, i+3, args[i]+"="+args[i+1]+"\x00"+args[i+2])
		}
	}
	return args
}

func run(c *tool.Call) error {
	if c.Has("V") {
		c.Print("jq-1.8\n")
		return nil
	}
	m := &machine{call: c, variables: map[string]any{}, patterns: map[patternKey]*pattern{}}
	defer m.inputs.close()
	err := m.Run(c, m.main)
	if _, ok := errors.AsType[*compileError](err); ok {
		c.Trouble = statusCompile
	} else if _, ok := errors.AsType[*parseError](err); ok {
		c.Trouble = statusError
	}
	switch {
	case errors.Is(err, errHalt):
	case err != nil || c.Status != 0:
		return err
	case m.failed:
		c.Status = statusError
	case c.Has("e") && !m.printed:
		c.Status = statusNoResult
	case c.Has("e") && !isTrue(m.last):
		c.Status = statusFalse
	}
	return nil
}

func (m *machine) main() (err error) {
	c := m.call
	m.printer, err = m.newPrinter()
	if err != nil {
		return err
	}
	if err := m.readArguments(); err != nil {
		return err
	}
	program, print := m.compileProgram(), m.resultPrinter()
	process := func(v any) {
		err := m.enter(program, nil, v, nil, print)
		m.failed = err != nil
		if m.failed {
			m.reportError(err)
		}
	}
	if c.Has("n") {
		process(nil)
		return nil
	}
	for {
		v, err := m.input()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("parse error in %s: %w", m.inputs.label(), err)
		}
		process(v)
	}
}

// readArguments sets the variables, and tells the files among the operands from the values.
func (m *machine) readArguments() error {
	var named []member
	for _, given := range m.call.Given {
		if !slices.Contains(pairOptions, "--"+given.Name) {
			continue
		}
		name, text, found := strings.Cut(given.Value, "\x00")
		if !found {
			return fmt.Errorf("--%s takes a name and a value", given.Name)
		}
		v, err := m.argument(given.Name, text)
		if err != nil {
			return err
		}
		if _, taken := m.variables["$"+name]; !taken {
			m.variables["$"+name], named = v, append(named, member{validText(name), v})
		}
	}
	var positional []any
	for i := 1; i < len(m.call.Operands); i++ {
		option := ""
		for _, given := range m.call.Given {
			if given.Position <= i && (given.Name == "args" || given.Name == "jsonargs") {
				option = given.Name
			}
		}
		if option == "" {
			m.inputs.names = append(m.inputs.names, m.call.Operands[i])
			continue
		}
		v, err := m.argument(option, m.call.Operands[i])
		if err != nil {
			return err
		}
		positional = append(positional, v)
	}
	if m.inputs.names == nil {
		m.inputs.names = []string{"-"}
	}
	m.variables["$ARGS"] = m.objectOf(member{"positional", m.arrayOf(positional...)}, member{"named", m.objectOf(named...)})
	return nil
}

// argument is the value that an option makes of a text.
func (m *machine) argument(option, text string) (any, error) {
	switch option {
	case "argjson", "jsonargs":
		v, err := m.fromJSON(text)
		return v, tool.While(err, "invalid JSON text passed to --"+option)
	case "slurpfile":
		return m.slurpFile(text)
	case "rawfile":
		data, err := m.call.ReadAll(text, meter.MaxString)
		return m.String(validText(string(data))), err
	}
	return validText(text), nil
}

// resultPrinter returns what prints each result, as the options ask.
func (m *machine) resultPrinter() emit {
	c, e, end := m.call, m.printer, "\n"
	if c.Has("raw-output0") {
		end = "\x00"
	} else if c.Has("j") {
		end = ""
	}
	raw, sequence, unbuffered := c.Has("r", "j", "raw-output0"), c.Has("seq"), c.Has("unbuffered")
	return func(v any, _ *path) error {
		s, isString := v.(string)
		switch {
		case raw && isString && e.ascii:
			e.text(s)
		case raw && isString && end == "\x00" && strings.Contains(s, end):
			return throw("Cannot dump a string containing NUL with --raw-output0 option")
		case raw && isString:
			c.Print(s)
		default:
			if sequence {
				c.PrintByte(recordSeparator)
			}
			e.value(v, 0)
		}
		e.out = append(e.out, end...)
		e.flush()
		if unbuffered {
			c.Flush()
		}
		m.last, m.printed = v, true
		return nil
	}
}

func (m *machine) reportError(err error) {
	place := "<unknown>"
	if m.inputs.decoder != nil {
		place = fmt.Sprintf("%s:%d", m.inputs.label(), m.inputs.decoder.linesRead())
	}
	text := ": " + message.Describe(err)
	if caught, ok := errors.AsType[*thrown](err); ok && typeOf(caught.value) != stringType {
		text = " (not a string): " + m.toJSON(caught.value)
	}
	m.call.Note("error (at %s)%s", place, text)
}
