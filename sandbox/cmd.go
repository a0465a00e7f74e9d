package sandbox

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// A Cmd is a command line to run once, shaped like exec.Cmd.
type Cmd struct {
	Args []string
	// Env is the environment. Nil is PATH, and HOME as the working directory; never the host's.
	Env []string
	// Dir is the working directory in the tree. The default is "/".
	Dir string
	// A nil Stdin is empty, and a nil Stdout or Stderr discards. No two writes run at once, so
	// both may be the same writer.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	sandbox *Sandbox
	ctx     context.Context
	job     atomic.Pointer[job.Job]
	pipes   []io.Closer // the process's ends
	done    chan struct{}
	status  int
	err     error
}

var errNotStarted = errors.New("sandbox: not started")

// An ExitError is a status other than 0.
type ExitError struct {
	Status int
	Stderr []byte // if [Cmd.Output] collected it
}

func (e *ExitError) Error() string { return "exit status " + strconv.Itoa(e.Status) }

// ExitCode returns the status.
func (e *ExitError) ExitCode() int { return e.Status }

// Command prepares to run argv. When ctx ends, so do the command and all that it started.
func (s *Sandbox) Command(ctx context.Context, argv ...string) *Cmd {
	return &Cmd{Args: argv, sandbox: s, ctx: ctx, status: -1}
}

func (s *Sandbox) newProcess(ctx context.Context) *Process {
	top := Process{Dir: "/", Umask: 0o022, FS: &s.top, sandbox: s, job: job.Of(ctx), buffered: job.Of(ctx).NewAccount()}
	return top.Child()
}

// Run is Start and then Wait.
func (c *Cmd) Run() error {
	run, err := c.prepare()
	if err != nil {
		return err
	}
	run()
	return c.err
}

// Start starts the command. It fails if there is no such executable or directory.
func (c *Cmd) Start() error {
	run, err := c.prepare()
	if err == nil {
		go run()
	}
	return err
}

// Wait waits until the command has ended, and no job of its own can write to Stdout or Stderr any
// more; other jobs go on until ctx ends. The error is nil for status 0, the context's cause if that ended
// the command, one that wraps [ErrLimit] if a limit did, and otherwise an *ExitError.
func (c *Cmd) Wait() error {
	if c.done == nil {
		return errNotStarted
	}
	<-c.done
	return c.err
}

// WaitJobs waits until the command and all its background jobs have ended. The error is the context's
// cause or a limit, if that ended them.
func (c *Cmd) WaitJobs() error {
	started := c.job.Load()
	if started == nil {
		return errNotStarted
	}
	return started.Wait()
}

// Interrupt is Ctrl-C for `bash -i`: it ends the command that is running or being typed, and the
// shell goes on. To any other command it does nothing. It may be called at any time.
func (c *Cmd) Interrupt() {
	started := c.job.Load()
	if started == nil {
		return
	}
	if stop := started.Interrupt.Load(); stop != nil {
		(*stop)()
	}
}

// ExitCode is the status once Run or Wait has returned, and -1 before.
func (c *Cmd) ExitCode() int { return c.status }

func (c *Cmd) prepare() (run func(), err error) {
	if c.done != nil {
		return nil, errors.New("sandbox: already started")
	}
	c.done = make(chan struct{})
	started := job.Start(c.ctx, &c.sandbox.opts.Jobs.table, c.sandbox.opts.MaxProcesses)
	started.Commands, started.Charge = c.sandbox.names, c.sandbox.opts.Charge
	c.job.Store(started)
	ctx := started.Context
	finish := func(status int, err error) {
		started.Release()
		c.closePipes()
		c.status, c.err = status, err
		close(c.done)
	}
	p := c.sandbox.newProcess(ctx)
	p.Args, p.Env = c.Args, c.Env
	if c.Dir != "" {
		if err := p.Chdir(c.Dir); err != nil {
			finish(StatusCannotRun, err)
			return nil, err
		}
	}
	if p.Env == nil {
		p.Env = []string{"PATH=" + DefaultPath, "HOME=" + p.Dir}
	}
	command, err := p.load()
	if err != nil {
		finish(message.StatusOf(err), err)
		return nil, err
	}
	c.connect(ctx, p)
	return func() {
		if len(c.pipes) > 0 { // nobody need be at their other ends
			defer context.AfterFunc(ctx, c.closePipes)()
		}
		switch status := p.call(ctx, command); {
		case ctx.Err() != nil:
			finish(StatusKilled, context.Cause(ctx))
		case status != 0:
			finish(status, &ExitError{Status: status})
		default:
			finish(0, nil)
		}
	}, nil
}

func (c *Cmd) connect(ctx context.Context, p *Process) {
	p.Stdin = chardev.Null{}
	if c.Stdin != nil {
		p.Stdin = stream.Input(c.Stdin)
	}
	mu := new(sync.Mutex)
	p.Stdout, p.Stderr = stream.Share(ctx, mu, c.Stdout), stream.Share(ctx, mu, c.Stderr)
}

func (c *Cmd) closePipes() {
	for _, pipe := range c.pipes {
		pipe.Close()
	}
}

// StdinPipe sets Stdin to a pipe and returns its other end.
func (c *Cmd) StdinPipe() io.WriteCloser {
	r, w := stream.Pipe()
	c.Stdin, c.pipes = r, append(c.pipes, r)
	return w
}

// StdoutPipe sets Stdout to a pipe and returns its other end, which reads to the end of the
// output even after Wait.
func (c *Cmd) StdoutPipe() io.ReadCloser { return c.outputPipe(&c.Stdout) }

// StderrPipe is StdoutPipe for Stderr.
func (c *Cmd) StderrPipe() io.ReadCloser { return c.outputPipe(&c.Stderr) }

func (c *Cmd) outputPipe(field *io.Writer) io.ReadCloser {
	r, w := stream.Pipe()
	*field, c.pipes = w, append(c.pipes, w)
	return r
}

// Output runs the command and returns its standard output. Unless Stderr is set, an *ExitError
// has the standard error. Past [Options.MaxOutput] the command is ended.
func (c *Cmd) Output() ([]byte, error) {
	stdout, stderr := &collector{cmd: c}, &collector{cmd: c}
	c.Stdout = stdout
	if c.Stderr == nil {
		c.Stderr = stderr
	}
	err := c.Run()
	if exit, ok := errors.AsType[*ExitError](err); ok {
		exit.Stderr = stderr.buf.Bytes()
	}
	return stdout.buf.Bytes(), err
}

// CombinedOutput is Output for both streams together.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	both := &collector{cmd: c}
	c.Stdout, c.Stderr = both, both
	err := c.Run()
	return both.buf.Bytes(), err
}

// collector keeps output, and ends the command that writes too much of it.
type collector struct {
	cmd *Cmd
	buf bytes.Buffer
}

func (c *collector) Write(data []byte) (int, error) {
	limit := c.cmd.sandbox.opts.MaxOutput
	n, _ := c.buf.Write(data[:min(len(data), limit-c.buf.Len())])
	if n < len(data) {
		c.cmd.job.Load().Exceed("more than %d bytes of output", limit)
		return n, context.Canceled
	}
	return n, nil
}
