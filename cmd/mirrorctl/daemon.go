package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/heldcall"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
)

// A daemon is a copy of mirrorctl that owns a store for as long as any command uses it. A run that
// owned the store itself could not end before the others on its mount, and they may be servers.
//
// The run that starts it counts as a user until it closes the daemon's standard input. It hears
// these lines on the daemon's standard output.
const (
	daemonReady    = "ready\n"    // someone serves the store now
	daemonUnable   = "unable\n"   // the store cannot be written, or cannot have a socket
	daemonStaying  = "staying\n"  // others still use it
	nothingWasDone = "not used\n" // to the daemon: a store that it made may go
)

func init() { register(groupNative, (*app).daemonCommand) }

func (a *app) daemonCommand() *cobra.Command {
	var create bool
	cmd := &cobra.Command{
		Use: "daemon STORE", Hidden: true, Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			need := editing
			if create {
				need = creating
			}
			ready := func(live.Session) error {
				fmt.Fprint(a.stdout, daemonReady)
				return nil
			}
			var opened bool
			err := a.reach(cmd.Context(), args[0], a.loggingAll(a.mountOptions(need)), livenative.Handler, ready, func(m *mirror.Mirror) error {
				opened = true
				return a.serveWhileUsed(cmd.Context(), m)
			})
			if !opened && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) {
				fmt.Fprint(a.stdout, daemonUnable)
				return nil
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&create, "create", false, "make a missing store")
	return cmd
}

var errUnused = errors.New("nothing was run")

func (a *app) serveWhileUsed(ctx context.Context, m *mirror.Mirror) error {
	users := &userCount{count: 1, none: make(chan struct{})}
	opts, runner := offer(m, nil)
	opts.Handlers[client.KeepOpen] = func(ctx context.Context, call *live.Call) (int, error) {
		if err := heldcall.Ready(call.Stdout, ""); err != nil {
			return 0, err
		}
		<-ctx.Done()
		return 0, nil
	}
	for name, handler := range opts.Handlers {
		opts.Handlers[name] = users.counting(handler)
	}
	server, err := live.Serve(m, opts)
	if err != nil {
		defer fmt.Fprint(a.stdout, daemonUnable)
		return m.Close()
	}
	fmt.Fprint(a.stdout, daemonReady)
	unused := make(chan struct{})
	go func() {
		if said, _ := io.ReadAll(a.stdin); string(said) == nothingWasDone {
			close(unused)
		}
		if users.leave() {
			fmt.Fprint(a.stdout, daemonStaying)
		}
	}()
	select {
	case <-users.none:
	case <-ctx.Done():
	}
	server.Close()
	select {
	case <-unused:
		err = errUnused
	default:
	}
	err = a.closeServed(m, runner, err)
	if errors.Is(err, errUnused) {
		return nil
	}
	return err
}

// A userCount counts those who need a daemon. Once it has reached 0 it stays there.
type userCount struct {
	mu    sync.Mutex
	count int
	none  chan struct{}
}

func (u *userCount) counting(handler live.Handler) live.Handler {
	return func(ctx context.Context, call *live.Call) (int, error) {
		if !u.enter() {
			return 0, live.ErrDisconnected
		}
		defer u.leave()
		return handler(ctx, call)
	}
}

func (u *userCount) enter() (ok bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.count > 0 {
		u.count++
	}
	return u.count > 0
}

func (u *userCount) leave() (othersRemain bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.count--
	if u.count == 0 {
		close(u.none)
	}
	return u.count > 0
}

// A daemonProcess is a daemon as the run that started it knows it.
type daemonProcess struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

var errNoDaemon = errors.New("the store cannot be served")

// startDaemon returns once someone serves the store. It fails with errNoDaemon if nobody can.
func (a *app) startDaemon(ctx context.Context, store string, need access) (*daemonProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	d := &daemonProcess{cmd: exec.Command(self, "daemon", fmt.Sprint("--create=", need == creating), fmt.Sprint("--wait=", a.wait))}
	if a.maxBytes != 0 {
		d.cmd.Args = append(d.cmd.Args, fmt.Sprint("--max-bytes=", a.maxBytes))
	}
	d.cmd.Args = append(d.cmd.Args, fmt.Sprint("--max-entries=", a.maxEntries), "--", store)
	d.cmd.Stderr = struct{ io.Writer }{a.stderr} // through a pipe: it may outlast whoever waits for the end of ours
	d.cmd.SysProcAttr = detached()
	d.stdin, err = d.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := d.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	d.stdout = bufio.NewReader(stdout)
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = d.cmd.Process.Signal(syscall.SIGTERM) })
	line, _ := d.stdout.ReadString('\n')
	stop()
	if line == daemonReady {
		return d, nil
	}
	if err := d.release(false); err != nil {
		return nil, err
	}
	return nil, errNoDaemon
}

// release lets the daemon go. Unless others use it, it returns once the store is closed.
func (d *daemonProcess) release(unused bool) error {
	if unused {
		_, _ = io.WriteString(d.stdin, nothingWasDone) // it may be gone
	}
	d.stdin.Close()
	if line, _ := d.stdout.ReadString('\n'); line == daemonStaying {
		return nil
	}
	err := d.cmd.Wait()
	if status := d.cmd.ProcessState.ExitCode(); status > 0 {
		return exitStatus(status) // it has said why
	} else if err != nil {
		return fmt.Errorf("the store's owner ended: %w", err)
	}
	return nil
}
