package shell

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

const statusInterrupted = 130

// commandKey finds, in a context, where to put the function that ends the current command.
type commandKey struct{}

// WithInterrupt returns a context for `bash -i`, and the Ctrl-C of that shell: interrupt ends the
// command that is running or being typed, and the shell goes on.
func WithInterrupt(ctx context.Context) (_ context.Context, interrupt func()) {
	current := new(atomic.Value)
	return context.WithValue(ctx, commandKey{}, current), func() {
		if stop, ok := current.Load().(context.CancelFunc); ok {
			stop()
		}
	}
}

// interact runs commands from the standard input, with prompts, until that ends.
func (sh *shell) interact() {
	current, interruptible := sh.ctx.Value(commandKey{}).(*atomic.Value)
	session, _ := WithInterrupt(sh.ctx) // a shell that this one starts is one command to it
	defer func() {
		sh.ctx = session
		for _, j := range sh.jobs { // as on a hang-up
			j.kill()
		}
	}()
	sh.options |= interactive
	// Ctrl-C must not cut short a read of the terminal, which answers it with an empty line.
	sh.replaceStream(0, newStream(struct{ io.Reader }{sh.reader(0)}, nil))
	for ended := false; !ended; {
		ctx, stop := context.WithCancel(session)
		if interruptible {
			current.Store(stop)
		}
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
		text = sandbox.Printable(sh.dir) + "$ "
	}
	_, _ = io.WriteString(sh.writer(2), text) // with no prompt, commands still run
}
