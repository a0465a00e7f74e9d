package daemon

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A Process is a daemon as its starter knows it.
type Process struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

// A Failed is the exit status of a daemon that has said on stderr why it failed.
type Failed int

func (f Failed) Error() string { return fmt.Sprintf("the store's owner exited with status %d", int(f)) }

// Start runs this executable with the arguments that make it a daemon, and returns once someone
// serves the store. It fails with [ErrUnable] if nobody can.
func Start(ctx context.Context, args []string, stderr io.Writer) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self, args...)}
	p.cmd.Stderr = struct{ io.Writer }{stderr} // through a pipe: it may outlast whoever waits for the end of ours
	p.cmd.SysProcAttr = detached()
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.stdout = bufio.NewReader(stdout)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) })
	line, _ := p.stdout.ReadString('\n')
	stop()
	if line == Ready {
		return p, nil
	}
	if err := p.Release(true); err != nil {
		return nil, err
	}
	return nil, ErrUnable
}

// Release lets the daemon go. Unless others use it, it returns once the store is closed. Without
// used, a store that the daemon made and that is still empty is removed.
func (p *Process) Release(used bool) error {
	if !used {
		_, _ = io.WriteString(p.stdin, unused) // it may be gone
	}
	p.stdin.Close()
	line, _ := p.stdout.ReadString('\n')
	if line == staying {
		return nil
	}
	err := p.cmd.Wait()
	status := p.cmd.ProcessState.ExitCode()
	switch {
	case status > 0:
		return Failed(status)
	case err != nil:
		return fmt.Errorf("the store's owner ended: %w", err)
	}
	return nil
}
