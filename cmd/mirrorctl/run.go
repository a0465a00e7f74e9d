package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/client/daemon"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/native"
)

func init() { register(groupNative, (*app).runCommand) }

// A nativeRun is one use of mirrorctl run.
type nativeRun struct {
	*app
	store, workspace string
	mode             sandbox.Mode
	argv             []string
	host             hostFlags
	ports            portList

	attached, started bool
}

func (a *app) runCommand() *cobra.Command {
	r := &nativeRun{app: a}
	var modeName string
	cmd := &cobra.Command{
		Use:   "run STORE -- CMD [ARG]...",
		Short: "Run a native program in a session, sealed from the host (Linux)",
		Long: `Run CMD in the session's workspace. Other commands, and other runs, work on the session
meanwhile. A missing store is made if the whole session is writable.

CMD sees the session, the host's system directories, and a /tmp and HOME of its own. It has no
network, no other file or process of the host, and little of the environment; the flags open
these one by one. If it cannot be sealed so, nothing is run and the status is 125. Otherwise
the status is CMD's, unless the last flush fails.`,
		Example: `  mirrorctl run session.db -- git status
  mirrorctl run session.db --workspace /app --net -- npm install
  mirrorctl run session.db --workspace /app --port 5173 -- npm run dev`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case len(args) == 0 || dash == 0 || args[0] == "":
				return usagef("missing STORE")
			case dash != 1 || len(args) == 1:
				return usagef("STORE must be followed by -- and a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			r.store, r.argv, r.workspace = args[0], args[1:], path.Join("/", r.workspace)
			r.mode, err = chooseMode(modeName, r.workspace)
			if err != nil {
				return usageError{err}
			}
			return r.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&modeName, "mode", "", "what CMD may change in the session: read-only, workspace-write (the default) or danger-full-access")
	cmd.Flags().StringVar(&r.workspace, "workspace", "", "the `path` in the session where CMD starts and may write (default /)")
	cmd.Flags().Var(&r.ports, "port", "bring CMD's port N out to 127.0.0.1:N, or with HOST:N to that port, where 0 is a free one")
	r.host.register(cmd)
	return a.withSnapshotFirst(cmd)
}

func (r *nativeRun) run(ctx context.Context) error {
	need := editing
	if r.mode == sandbox.ReadOnly && r.snapshot == "" {
		need = reading
	} else if r.mode != sandbox.ReadOnly && r.workspace == "/" {
		need = creating
	}
	if err := native.Check(); err != nil {
		return r.notRun(err)
	}
	err := r.runOnOwner(ctx, need)
	if status, failed := errors.AsType[daemon.Failed](err); failed {
		return exitStatus(status)
	}
	return err
}

// runOnOwner starts a daemon if nobody serves the store.
func (r *nativeRun) runOnOwner(ctx context.Context, need access) error {
	var started *daemon.Process
	for attempt := 0; ; attempt++ {
		owner, err := dial(ctx, r.store, need == reading, livenative.Handler)
		if err == nil {
			err = r.runOn(ctx, owner)
		}
		if started != nil {
			refused := r.attached && !r.started
			if err := started.Release(!refused); err != nil {
				return err
			}
		}
		switch {
		case r.attached:
			return err
		case owner != nil && !client.OwnerGone(err), client.IsURL(r.store), attempt == ownerAttempts:
			return r.notRun(err)
		}
		started, err = r.startDaemon(ctx, r.store, need)
		if errors.Is(err, daemon.ErrUnable) {
			return r.share(ctx, r.store, r.mountOptions(need), livenative.Handler, func(s live.Session) error { return r.runOn(ctx, s) })
		} else if err != nil {
			return err
		}
	}
}

// notRun reports a failure as native.Cmd does, so that native.Classify knows it.
func (r *nativeRun) notRun(err error) error {
	if errors.Is(err, context.Canceled) {
		return err
	}
	fmt.Fprintf(r.stderr, "landlock-run: %s; nothing was run\n", oneLine(err.Error()))
	return exitStatus(sandbox.StatusLauncher)
}

func (r *nativeRun) runOn(ctx context.Context, s live.Session) error {
	return livenative.With(ctx, s, func(ctx context.Context, runner *native.Runner) error {
		r.attached = true
		signals, restore := r.divertSignals()
		defer restore()
		if err := r.snapshotFirst(ctx, s); err != nil {
			return r.notRun(err)
		}
		cmd := runner.Command(ctx, r.argv...)
		cmd.Mode, cmd.Workspace, cmd.Env, cmd.Host, cmd.Ports = r.mode, r.workspace, r.host.env, r.host.Host, slices.Clone(r.ports)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = r.stdin, r.stdout, r.stderr
		if cmd.Start() != nil {
			if r.snapshot != "" && r.snapshot != byTime {
				_ = s.DeleteSnapshot(ctx, r.snapshot) // so that the command can be tried again
			}
			return exitStatus(cmd.ExitCode())
		}
		r.started = true
		for i, port := range cmd.Ports {
			if r.ports[i].Host == 0 {
				r.warnf("port %d is at 127.0.0.1:%d", port.Program, port.Host)
			}
		}
		go func() {
			for signal := range signals {
				_ = cmd.Signal(signal) // it may just have exited
			}
		}()
		err := cmd.Wait()
		switch {
		case errors.As(err, new(*sandbox.ExitError)):
			return exitStatus(cmd.ExitCode())
		case client.OwnerGone(context.Cause(ctx)):
			return fmt.Errorf("%w, so the program was killed", live.ErrDisconnected)
		}
		return err
	})
}

// divertSignals leaves it to the program what a signal means, until restore is called.
func (a *app) divertSignals() (_ <-chan os.Signal, restore func()) {
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, append(endingSignals(), programSignals...)...)
	signal.Stop(a.signals)
	return caught, func() {
		signal.Notify(a.signals, endingSignals()...)
		signal.Stop(caught)
		close(caught)
	}
}
