package awk

import (
	"errors"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/meter"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// files is the main input: the files that ARGV names, one after the other.
type files struct {
	current            *reader
	file               *tool.Input // nil for standard input
	argument           int         // the last one that was looked at
	any                bool        // one of them was a file
	beginFile, endFile statement

	// Under -i inplace, standard output goes to the next version of the current file.
	edited *edit
}

// nextRecord reads the main input, and counts the record.
func (m *machine) nextRecord() (string, bool) {
	for m.current != nil || m.nextFile() {
		if record, ok := m.read(m.current); ok {
			m.nr.setNumber(m.nr.num() + 1)
			m.fnr.setNumber(m.fnr.num() + 1)
			return record, true
		}
		m.leaveFile()
	}
	return "", false
}

// nextFile opens the next file, and carries out the assignments before it.
func (m *machine) nextFile() bool {
	for m.current == nil && m.argument+1 < toInt(m.argc.num()) {
		m.Step()
		m.argument++
		e := m.argv.array.find(key{index: m.argument})
		if e == nil {
			continue
		}
		if arg := m.str(e.value); arg != "" && !m.assignArgument(arg) {
			m.argind.setNumber(float64(m.argument))
			m.enterFile(arg)
		}
	}
	if !m.any {
		m.enterFile("-")
	}
	return m.current != nil
}

func (m *machine) enterFile(name string) {
	m.any = true
	m.filename.set(text(name))
	m.fnr.setNumber(0)
	m.errno.set(text(""))
	var err error
	if !isStandardInput(name) {
		m.file, err = m.open(name)
	}
	if err != nil && m.program.special["BEGINFILE"] != nil {
		m.setErrno(err)
	}
	switch {
	case m.beginFile() == jumpNextFile:
		m.abandonFile()
		if err == nil {
			m.endFile()
		}
	case errors.Is(err, syscall.EISDIR):
		m.call.Note("warning: %v", tool.Problem("skipped %s, which is a directory", name))
	case err != nil:
		meter.Halt(tool.While(err, "cannot open %s", name))
	case m.file == nil:
		m.current = m.standardInput()
	default:
		m.current = &reader{name: name, source: m.file}
		if m.call.Has("i") {
			m.startEditing(name)
		}
	}
}

func (m *machine) leaveFile() {
	if m.current == nil {
		return
	}
	m.current = nil
	m.endFile()
	m.endEditing()
	m.abandonFile()
}

// abandonFile closes the current file, and leaves it as it was if it was being edited.
func (m *machine) abandonFile() {
	if m.file != nil {
		m.file.Close()
	}
	m.current, m.file, m.edited = nil, nil, nil
}
