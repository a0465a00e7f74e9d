package shell

import (
	"context"
	"io"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

const statusInterrupted = 130

type interruptsKey struct{}

// WithInterrupts returns a context under which `bash -i` takes each value from interrupts as a
// Ctrl-C: it ends the command that is running or being typed, and goes on.
func WithInterrupts(ctx context.Context, interrupts <-chan struct{}) context.Context {
	return context.WithValue(ctx, interruptsKey{}, interrupts)
}

// interact runs commands from the standard input, with prompts, until that ends.
func (sh *shell) interact() {
	interrupts, _ := sh.ctx.Value(interruptsKey{}).(<-chan struct{})
	session := WithInterrupts(sh.ctx, nil) // they are not for the shells that this one starts
	defer func() { sh.ctx = session }()
	sh.options |= interactive
	for ended := false; !ended; {
		ctx, stop := context.WithCancel(session)
		listening := make(chan struct{})
		go func() {
			defer close(listening)
			select {
			case <-interrupts:
				stop()
			case <-ctx.Done():
			}
		}()
		sh.ctx = ctx
		src := &source{sh: sh, r: sh.reader(0), prompts: true}
		ended = sh.catch(jumpExit, func() { sh.runSource(src, 1) }) != 0 || src.ended || src.err != nil
		if ctx.Err() != nil && session.Err() == nil {
			ended, sh.status = false, statusInterrupted
		}
		stop()
		<-listening
	}
}

func (sh *shell) prompt(continued bool) {
	text := "> "
	if !continued {
		text = sandbox.Printable(sh.dir) + "$ "
	}
	_, _ = io.WriteString(sh.writer(2), text) // with no prompt, commands still run
}
