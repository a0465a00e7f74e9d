// Package lineedit lets the user of a terminal edit the lines that a shell reads.
package lineedit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/term"
)

const (
	ctrlC = 3
	// abandonLine is, as keys: to the end of the line, erase back to its start, enter.
	abandonLine = "\x05\x15\r"
	// maxPrompt is how much of an unfinished line of output is redrawn in front of what is typed.
	maxPrompt = 1024
)

// An Editor stands between a terminal and a shell. Whenever the shell reads, it lets the user
// edit a line, behind whatever the shell wrote last.
type Editor struct {
	keyboard  *os.File
	screen    io.Writer
	editor    *term.Terminal
	interrupt func()
	line      []byte // what the shell has yet to read

	mu     sync.Mutex
	prompt []byte
	cooked *term.State // set while a line is being edited
}

// New returns an editor that calls interrupt for each Ctrl-C.
func New(keyboard *os.File, screen io.Writer, interrupt func()) *Editor {
	e := &Editor{keyboard: keyboard, screen: screen, interrupt: interrupt}
	e.editor = e.newTerminal()
	return e
}

func (e *Editor) newTerminal() *term.Terminal {
	return term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys{e}, e.screen}, "")
}

func (e *Editor) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked != nil {
		return e.editor.Write(data)
	}
	e.prompt = append(e.prompt, data...)
	e.prompt = e.prompt[max(bytes.LastIndexByte(e.prompt, '\n')+1, len(e.prompt)-maxPrompt):]
	return e.screen.Write(data)
}

func (e *Editor) Read(buf []byte) (int, error) {
	if len(e.line) == 0 {
		if err := e.startEditing(); err != nil {
			return 0, err
		}
		line, err := e.editor.ReadLine()
		e.Restore()
		if errors.Is(err, io.EOF) {
			fresh := e.newTerminal() // the old one would find the same Ctrl-D again
			fresh.History, e.editor = e.editor.History, fresh
			_, _ = e.Write([]byte("\n"))
		}
		if err != nil {
			return 0, err
		}
		e.line = []byte(line + "\n")
	}
	n := copy(buf, e.line)
	e.line = e.line[n:]
	return n, nil
}

func (e *Editor) startEditing() (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	fd := int(e.keyboard.Fd())
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = e.editor.SetSize(width, height) // it fails only as the write below does
	}
	e.editor.SetPrompt(string(e.prompt))
	e.prompt = nil
	e.cooked, err = term.MakeRaw(fd)
	if err == nil {
		_, err = io.WriteString(e.screen, "\r")
	}
	return err
}

// Restore leaves the terminal as it was found.
func (e *Editor) Restore() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked != nil {
		_ = term.Restore(int(e.keyboard.Fd()), e.cooked) // nothing more can be done for the terminal
		e.cooked = nil
	}
}

// keys is the keyboard as the editor reads it. To the editor Ctrl-C would be the end of the input,
// so it becomes an interrupt and an empty line.
type keys struct{ editor *Editor }

func (k keys) Read(buf []byte) (int, error) {
	n, err := k.editor.keyboard.Read(buf)
	if bytes.IndexByte(buf[:n], ctrlC) >= 0 {
		k.editor.interrupt()
		n = copy(buf, abandonLine)
	}
	return n, err
}
