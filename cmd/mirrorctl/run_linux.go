package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/cmd/mirrorctl/internal/native"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// runNative serves no live socket, since the program could edit the whole session through it.
func (a *app) runNative(ctx context.Context, store string, mode sandbox.Mode, workspace string, argv []string) error {
	need := editing
	if mode == sandbox.ReadOnly && a.snapshot == "" {
		need = reading
	} else if mode != sandbox.ReadOnly && workspace == "/" {
		need = creating
	}
	m, err := mirror.Open(ctx, store, a.mountOptions(need))
	if err != nil {
		return err
	}
	signals, restore := a.divertSignals()
	if err := ctx.Err(); err != nil {
		restore()
		return closeAfter(m, err)
	}
	status, err := native.Run(m.FS(), native.Cmd{
		Args: argv, Mode: mode, Workspace: workspace, Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr, Signals: signals,
		BeforeStart: func() error { return a.snapshotFirst(ctx, live.Local(m, nil)) },
	})
	restore()
	if err != nil {
		a.warnf("%v", err)
	}
	if errors.Is(err, native.ErrNotRun) {
		_ = closeAfter(m, err) // there is nothing to flush; this removes a store that was just made
		return exitStatus(status)
	}
	return closeAfter(m, exitStatus(status))
}

// divertSignals leaves it to the program what a signal means, until restore is called. It returns
// those that the program would not get otherwise: a terminal sends its own to both processes.
func (a *app) divertSignals() (_ <-chan os.Signal, restore func()) {
	ending := endingSignals()
	caught, passed := make(chan os.Signal, 4), make(chan os.Signal, 4)
	signal.Notify(caught, append(ending, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2)...)
	signal.Stop(a.signals)
	go func() {
		for s := range caught {
			if s != os.Interrupt && s != syscall.SIGQUIT || !inForeground() {
				select {
				case passed <- s:
				default:
				}
			}
		}
	}()
	return passed, func() {
		signal.Notify(a.signals, ending...)
		signal.Stop(caught)
		close(caught)
	}
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetUint32(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}
