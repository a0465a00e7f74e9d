package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/vfsmirror/vfsmirror/internal/client/lineedit"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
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
	e := lineedit.New(a.stdin.(*os.File), a.stderr, interrupt)
	defer e.Restore()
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

	stdio := live.Stdio{Stdin: e, Stdout: a.results, Stderr: e}
	if isTerminal(a.stdout) {
		stdio.Stdout = e
	}
	return remote.Run(ctx, dir, argv, stdio)
}
