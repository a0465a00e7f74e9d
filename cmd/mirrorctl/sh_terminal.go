package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/term"

	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
)

const (
	ctrlC = 3
	// abandonLine is, as keys: to the end of the line, erase back to its start, enter.
	abandonLine = "\x05\x15\r"
	// maxPrompt is how much of an unfinished line of output is redrawn in front of what is typed.
	maxPrompt = 1024
)

func (a *app) runOnTerminal(ctx context.Context, s live.Session, dir string, argv []string) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	remote := liveshell.NewTerminal(s)
	interrupt := func() { _ = remote.Interrupt(ctx) } // Run reports a session that is gone

	// Here SIGINT is for the running command. The other signals still end mirrorctl.
	interrupts := make(chan os.Signal, 1)
	signal.Reset(os.Interrupt)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	defer signal.Notify(a.signals, os.Interrupt)
	e := newLineEditor(a.stdin.(*os.File), a.stderr, interrupt)
	defer e.restore()
	go func() {
		for {
			select {
			case <-interrupts:
				_, _ = e.Write([]byte("\n"))
				interrupt()
			case <-ctx.Done():
				return
			}
		}
	}()

	stdio := live.Stdio{Stdin: e, Stdout: a.stdout, Stderr: e}
	if isTerminal(a.stdout) {
		stdio.Stdout = e
	}
	return remote.Run(ctx, dir, argv, stdio)
}

// A lineEditor stands between a terminal and a shell. Whenever the shell reads, it lets the user
// edit a line, behind whatever the shell wrote last.
type lineEditor struct {
	keyboard  *os.File
	screen    io.Writer
	editor    *term.Terminal
	interrupt func()
	line      []byte // what the shell has yet to read

	mu     sync.Mutex
	prompt []byte
	cooked *term.State // set while a line is being edited
}

func newLineEditor(keyboard *os.File, screen io.Writer, interrupt func()) *lineEditor {
	e := &lineEditor{keyboard: keyboard, screen: screen, interrupt: interrupt}
	e.editor = e.newTerminal()
	return e
}

func (e *lineEditor) newTerminal() *term.Terminal {
	return term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys{e}, e.screen}, "")
}

func (e *lineEditor) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked != nil {
		return e.editor.Write(data)
	}
	e.prompt = append(e.prompt, data...)
	e.prompt = e.prompt[max(bytes.LastIndexByte(e.prompt, '\n')+1, len(e.prompt)-maxPrompt):]
	return e.screen.Write(data)
}

func (e *lineEditor) Read(buf []byte) (int, error) {
	if len(e.line) == 0 {
		if err := e.startEditing(); err != nil {
			return 0, err
		}
		line, err := e.editor.ReadLine()
		e.restore()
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

func (e *lineEditor) startEditing() (err error) {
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

func (e *lineEditor) restore() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cooked != nil {
		_ = term.Restore(int(e.keyboard.Fd()), e.cooked) // nothing more can be done for the terminal
		e.cooked = nil
	}
}

// keys is the keyboard as the editor reads it. To the editor Ctrl-C would be the end of the input,
// so it becomes an interrupt and an empty line.
type keys struct{ editor *lineEditor }

func (k keys) Read(buf []byte) (int, error) {
	n, err := k.editor.keyboard.Read(buf)
	if bytes.IndexByte(buf[:n], ctrlC) >= 0 {
		k.editor.interrupt()
		n = copy(buf, abandonLine)
	}
	return n, err
}
