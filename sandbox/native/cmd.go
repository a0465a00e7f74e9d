package native

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// The paths that are the same for every program.
const (
	// SessionDir shows the whole tree. It is where a program starts whose workspace is "/".
	SessionDir = "/session"
	// HomeDir is the program's HOME.
	HomeDir = "/run/home"
)

// A Cmd is a program to run once, shaped like exec.Cmd.
type Cmd struct {
	Args []string
	// Mode says what the program may change in the tree. The default is sandbox.WorkspaceWrite.
	// No mode opens the host.
	Mode sandbox.Mode
	// Workspace is a directory of the tree, which the program finds at the same path. The default
	// is "/", which it finds at [SessionDir].
	Workspace string
	// Grants, if not nil, stand in place of the mode's. They name paths of the tree.
	Grants *sandbox.Grants
	// Dir is the working directory in the tree. A relative one starts at the workspace.
	Dir string
	// TempDir is a directory of the tree to show as /tmp. By default /tmp is empty, in memory, and
	// gone after the run.
	TempDir string
	// Env holds NAME=value pairs. They are added to PATH, HOME and the few others that every
	// program gets; the rest of this process's environment is never passed on.
	Env []string
	// Host opens parts of the host.
	Host Host
	// Ports lead in from the host's loopback interface. They give the program no way out.
	Ports []Port
	// A nil Stdin is empty, and a nil Stdout or Stderr discards. Both may be the same writer. If
	// Stdin and Stdout are a terminal, the program gets a terminal of its own that is joined to it.
	// A read of Stdin may still be under way when Wait returns.
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	runner  *Runner
	ctx     context.Context
	umask   *fs.FileMode // nil for that of this process
	owned   []io.Closer  // closed at the end of the run
	process *process
	done    chan struct{}
	status  int
	err     error
}

// Host is what a program may use of the host, besides its system directories.
type Host struct {
	// ReadOnly and ReadWrite are files and directories, which the program finds at the same paths.
	ReadOnly, ReadWrite []string
	// Network shares the host's network, its loopback interface included.
	Network bool
}

// A Port leads the TCP connections to one port of the host's 127.0.0.1 to one of the program's.
type Port struct {
	// Host is the port to listen on. If it is 0, Start sets it to a free one.
	Host int
	// Program is the port on which the program listens.
	Program int
}

// Command prepares to run argv. When ctx ends, the program and all that it started are killed.
func (r *Runner) Command(ctx context.Context, argv ...string) *Cmd {
	return &Cmd{Args: argv, runner: r, ctx: ctx, status: -1}
}

// Run is Start and then Wait.
func (c *Cmd) Run() error {
	if err := c.Start(); err != nil {
		return err
	}
	return c.Wait()
}

// A startError is a failure to start whose status is not sandbox.StatusLauncher.
type startError struct {
	error
	status int
}

func (e startError) Unwrap() error { return e.error }

// Start starts the program. If that fails, nothing has run, the error is also written to Stderr as
// [Classify] expects, and ExitCode is 127 for a program that was not found, 126 for one that could
// not be executed, and otherwise 125.
func (c *Cmd) Start() error {
	if c.done != nil {
		return errors.New("native: already started")
	}
	c.done = make(chan struct{})
	if err := c.runner.admit(); err != nil {
		return c.refuse(err)
	}
	ctx, cancel := context.WithCancelCause(c.ctx)
	stop := context.AfterFunc(c.runner.closed, func() { cancel(errClosed) })
	release := func() {
		stop()
		cancel(nil)
		c.runner.running.Done()
	}
	process, err := start(ctx, c)
	if err != nil {
		release()
		return c.refuse(err)
	}
	c.process = process
	go func() {
		status := process.wait()
		killed := context.Cause(ctx)
		release() // before the output, whose reader may be the one that closes the runner
		err := process.drain()
		switch {
		case status != 0 && killed != nil:
			c.finish(sandbox.StatusKilled, killed)
		case status != 0:
			c.finish(status, &sandbox.ExitError{Status: status})
		case err != nil:
			c.finish(1, err)
		default:
			c.finish(0, nil)
		}
	}()
	return nil
}

func (c *Cmd) refuse(err error) error {
	status := sandbox.StatusLauncher
	if failed, ok := errors.AsType[startError](err); ok {
		status = failed.status
	} else {
		err = fmt.Errorf("%w; nothing was run", err)
	}
	if c.Stderr != nil {
		fmt.Fprintf(c.Stderr, "landlock-run: %s\n", message.Printable(err.Error()))
	}
	c.finish(status, err)
	return err
}

func (c *Cmd) finish(status int, err error) {
	for _, owned := range c.owned {
		owned.Close()
	}
	c.status, c.err = status, err
	close(c.done)
}

var errNotStarted = errors.New("native: not started")

// Wait waits until the program has ended, which ends all that it started. The error is nil for
// status 0, the context's cause if that ended it, that of Stdout or Stderr if output was lost, and
// otherwise a *sandbox.ExitError.
// It does not flush the tree.
func (c *Cmd) Wait() error {
	if c.done == nil {
		return errNotStarted
	}
	<-c.done
	return c.err
}

// ExitCode is the status once Run or Wait has returned, and -1 before. Signal N gives 128+N.
func (c *Cmd) ExitCode() int {
	select {
	case <-c.done:
		return c.status
	default:
		return -1
	}
}

// Signal sends a signal to the program. Those that a terminal would send (SIGINT, SIGQUIT and
// SIGHUP) go to its whole process group. After its end, the error is os.ErrProcessDone.
func (c *Cmd) Signal(signal os.Signal) error {
	if c.process == nil {
		return errNotStarted
	}
	return c.process.signal(signal)
}

// StdinPipe sets Stdin to a pipe and returns its other end.
func (c *Cmd) StdinPipe() (io.WriteCloser, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c.Stdin, c.owned = r, append(c.owned, r)
	return w, nil
}

// StdoutPipe sets Stdout to a pipe and returns its other end, which reads to the end of the output
// even after Wait. The caller closes it.
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stdout) }

// StderrPipe is StdoutPipe for Stderr.
func (c *Cmd) StderrPipe() (io.ReadCloser, error) { return c.outputPipe(&c.Stderr) }

func (c *Cmd) outputPipe(stream *io.Writer) (io.ReadCloser, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	*stream, c.owned = w, append(c.owned, w)
	return r, nil
}

// Output runs the program and returns its standard output. Unless Stderr is set, a
// *sandbox.ExitError has the standard error. A program that writes more than 64 MiB is killed, and
// the error wraps sandbox.ErrLimit.
func (c *Cmd) Output() ([]byte, error) {
	stdout, stderr := c.collector(), c.collector()
	c.Stdout = stdout
	if c.Stderr == nil {
		c.Stderr = stderr
	}
	err := c.Run()
	if exit, ok := errors.AsType[*sandbox.ExitError](err); ok {
		exit.Stderr = stderr.buf.Bytes()
	}
	return stdout.buf.Bytes(), err
}

// CombinedOutput is Output for both streams together.
func (c *Cmd) CombinedOutput() ([]byte, error) {
	both := c.collector()
	c.Stdout, c.Stderr = both, both
	err := c.Run()
	return both.buf.Bytes(), err
}

const maxOutput = 64 << 20

// A collector keeps output, and kills the program that writes too much of it.
type collector struct {
	buf  bytes.Buffer
	kill context.CancelCauseFunc
}

func (c *Cmd) collector() *collector {
	ctx, kill := context.WithCancelCause(c.ctx)
	c.ctx = ctx
	c.owned = append(c.owned, closer(func() { kill(nil) }))
	return &collector{kill: kill}
}

type closer func()

func (c closer) Close() error {
	c()
	return nil
}

func (c *collector) Write(data []byte) (int, error) {
	n, _ := c.buf.Write(data[:min(len(data), maxOutput-c.buf.Len())])
	if n == len(data) {
		return n, nil
	}
	err := fmt.Errorf("%w: more than %d bytes of output", sandbox.ErrLimit, maxOutput)
	c.kill(err)
	return n, err
}

// Classify is sandbox.Classify for native programs. To them, what they may not change is a
// read-only file system, and what lies outside the workspace is on another device.
func Classify(status int, stderr []byte) sandbox.Verdict {
	verdict := sandbox.Classify(status, stderr)
	if verdict != sandbox.Neither || status == 0 {
		return verdict
	}
	text := bytes.ToLower(stderr)
	if bytes.Contains(text, []byte("read-only file system")) || bytes.Contains(text, []byte("cross-device link")) {
		return sandbox.Denied
	}
	return sandbox.Neither
}
