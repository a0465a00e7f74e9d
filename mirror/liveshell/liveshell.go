// Package liveshell offers the sandbox's shell on a live session. It is apart from package live so
// that a program that serves without it does not link the shell.
//
//	server, err := live.Serve(m, liveshell.Options(nil))
package liveshell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/shell"
)

// The names of the handlers.
const (
	runHandler       = protocol.ShellHandler
	interruptHandler = "shell-interrupt" // takes a terminal's id
)

// endOfInput, as the whole of one read, carries an end of file after which a terminal goes on.
const endOfInput = "\x04"

// Options returns options for live.Serve that allow [Run]. opts are as for shell.New.
func Options(opts *sandbox.Options) *live.Options {
	o := new(owner)
	if opts != nil {
		o.opts = *opts
	}
	if o.opts.Jobs == nil {
		o.opts.Jobs = new(sandbox.Jobs)
	}
	return &live.Options{Handlers: map[string]live.Handler{runHandler: o.run, interruptHandler: o.interrupt}}
}

type owner struct {
	opts sandbox.Options
	jobs sync.Map // a *sandbox.Jobs for each way to be confined, so that no caller kills the jobs of a freer one
}

// sandboxFor returns the sandbox of a call, and the command line that runs argv in it.
func (o *owner) sandboxFor(call *live.Call, argv []string) (*sandbox.Sandbox, []string, error) {
	confined, err := call.Confine(argv)
	if err != nil {
		return nil, nil, err
	}
	fsys, opts := call.FS, o.opts
	if launchers := confined[:len(confined)-len(argv)]; len(launchers) > 0 {
		jobs, _ := o.jobs.LoadOrStore(strings.Join(launchers, "\x00"), new(sandbox.Jobs))
		opts.Jobs = jobs.(*sandbox.Jobs)
		if !call.ReadOnly {
			fsys = call.Mirror.FS()
		}
	}
	return shell.New(fsys, &opts), confined, nil
}

// terminals has the function that interrupts each, by an id that only its client knows.
var terminals sync.Map

func (o *owner) run(ctx context.Context, call *live.Call) (int, error) {
	if len(call.Args) < 3 {
		return 0, syscall.EINVAL
	}
	id, dir, argv := call.Args[0], call.Args[1], call.Args[2:]
	box, argv, err := o.sandboxFor(call, argv)
	if err != nil {
		return 0, err
	}
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	outliveCall := context.AfterFunc(ctx, kill)
	cmd := box.Command(life, argv...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = dir, call.Stdin, call.Stdout, call.Stderr
	if id != "" {
		terminals.Store(id, cmd.Interrupt)
		defer terminals.Delete(id)
		cmd.Stdin = decoder{call.Stdin}
	}
	err = cmd.Run()
	if errors.As(err, new(*sandbox.ExitError)) {
		err = nil
	}
	if call.Go == nil { // the store may be closed next, so the jobs must be done
		jobsErr := cmd.WaitJobs()
		if err == nil {
			err = jobsErr
		}
		kill()
	} else {
		outliveCall()
		call.Go(func(server context.Context) {
			defer kill()
			defer context.AfterFunc(server, kill)()
			_ = cmd.WaitJobs() // nobody is left to tell
		})
	}
	switch {
	case errors.Is(err, sandbox.ErrLimit):
		fmt.Fprintf(call.Stderr, "sandbox: %v\n", err)
		return sandbox.StatusKilled, nil
	case errors.Is(err, context.Canceled) && ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case err != nil:
		return 0, err
	}
	return cmd.ExitCode(), nil
}

func (o *owner) interrupt(_ context.Context, call *live.Call) (int, error) {
	for _, id := range call.Args {
		if interrupt, ok := terminals.Load(id); ok {
			interrupt.(func())()
		}
	}
	return 0, nil
}

// Run runs argv in the directory dir of a session and returns its exit status. It fails with
// live.ErrNoHandler if the owner does not allow that.
func Run(ctx context.Context, s live.Session, dir string, argv []string, stdio live.Stdio) (int, error) {
	return s.Run(ctx, runHandler, append([]string{"", dir}, argv...), stdio)
}

// A Terminal is one interactive use of a session.
type Terminal struct {
	session live.Session
	id      string
}

// NewTerminal returns a terminal on s.
func NewTerminal(s live.Session) *Terminal { return &Terminal{s, rand.Text()} }

// Run is the function [Run] for a command line that ends in `bash -i`. Stdin may go on after io.EOF.
func (t *Terminal) Run(ctx context.Context, dir string, argv []string, stdio live.Stdio) (int, error) {
	stdio.Stdin = encoder{stdio.Stdin}
	return t.session.Run(ctx, runHandler, append([]string{t.id, dir}, argv...), stdio)
}

// Interrupt is Ctrl-C. It returns once the shell has taken it.
func (t *Terminal) Interrupt(ctx context.Context) error {
	_, err := t.session.Run(ctx, interruptHandler, []string{t.id}, live.Stdio{})
	return err
}

type (
	encoder struct{ io.Reader }
	decoder struct{ io.Reader }
)

func (e encoder) Read(buf []byte) (int, error) {
	n, err := e.Reader.Read(buf)
	if n == 0 && errors.Is(err, io.EOF) {
		return copy(buf, endOfInput), nil
	}
	return n, err
}

func (d decoder) Read(buf []byte) (int, error) {
	n, err := d.Reader.Read(buf)
	if string(buf[:n]) == endOfInput {
		return 0, io.EOF
	}
	return n, err
}
