package shell

import (
	"context"
	"io"

	"github.com/vfsmirror/vfsmirror/internal/interrupt"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

const statusInterrupted = 130

// interact runs commands from the standard input, with prompts, until that ends.
func (sh *shell) interact() {
	terminal := sh.ctx
	session, _ := interrupt.With(sh.ctx) // a shell that this one starts is one command to it
	defer func() {
		sh.ctx = session
		for _, j := range sh.jobs { // as on a hang-up
			j.kill()
		}
	}()
	sh.options |= interactive
	// Ctrl-C must not cut short a read of the terminal, which answers it with an empty line.
	sh.replaceStream(0, newStream(stream.Uninterrupted{Reader: sh.reader(0)}, nil))
	for ended := false; !ended; {
		ctx, stop := context.WithCancel(session)
		interrupt.Handle(terminal, stop)
		sh.ctx = ctx
		src := &source{sh: sh, r: sh.reader(0), prompts: true}
		ended = sh.catch(jumpExit, func() { sh.runSource(src, 1) }) != 0 || src.ended || src.err != nil
		if ctx.Err() != nil && session.Err() == nil {
			ended, sh.status = false, statusInterrupted
		}
		stop()
	}
}

func (sh *shell) prompt(continued bool) {
	text := "> "
	if !continued {
		text = message.Printable(sh.dir) + "$ "
	}
	_, _ = io.WriteString(sh.writer(2), text) // with no prompt, commands still run
}
