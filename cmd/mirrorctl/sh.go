package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livenative"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

const groupShell = "Confined shell"

func init() { register(groupShell, (*app).shCommand, (*app).landlockRunCommand) }

func (a *app) shCommand() *cobra.Command {
	var script string
	var flags shellFlags
	cmd := &cobra.Command{
		Use:   "sh STORE",
		Short: "Run a shell inside a session",
		Long: `Run bash, with the usual file utilities, on the session's files. Without --native, nothing of
the host can be reached. The script is that of -c, or else standard input; on a terminal the shell
is interactive.

With neither --mode nor --workspace the whole session is writable, and a missing store is made.
The status is the script's, unless the last flush fails.`,
		Example: `  mirrorctl sh session.db -c 'grep -rn main /src'
  mirrorctl sh session.db --workspace /src < fix.sh`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			mode, dir, err := a.chooseShell(&flags)
			if err != nil {
				return err
			}
			ctx, need := cmd.Context(), editing
			if mode == sandbox.FullAccess {
				need = creating
			}
			switch {
			case cmd.Flags().Changed("command"):
				return a.runConfined(ctx, args[0], need, dir, mode.Wrap(dir, "bash", "-c", "--", script))
			case isTerminal(a.stdin) && isTerminal(a.stderr):
				return a.converse(ctx, args[0], need, dir, mode.Wrap(dir, "bash", "-i"))
			}
			return a.runConfined(ctx, args[0], need, dir, mode.Wrap(dir, "bash"))
		},
	}
	cmd.Flags().StringVarP(&script, "command", "c", "", "the `script` to run")
	flags.register(cmd)
	return a.withSnapshotFirst(cmd)
}

func (a *app) landlockRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "landlock-run STORE [ARG]...",
		Short: "Run one command inside a session, under grants",
		Long: `After STORE come the launcher's own arguments:

  [--ro PATH]... [--rw PATH]... -- COMMAND [ARG]...
  --probe

Paths are in the session. The status is COMMAND's, or 125 if it could not be launched.`,
		Example: "  mirrorctl landlock-run session.db --ro / --rw /src -- touch /src/new",
		Args: func(cmd *cobra.Command, args []string) error {
			return operands(cmd, args[:min(1, len(args))])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runConfined(cmd.Context(), args[0], editing, "/", append([]string{"landlock-run"}, args[1:]...))
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// inShell calls run with the session of a shell, once the snapshot is taken if one was asked for. A
// shell that is interactive or may run native programs is long-running, and so serves its store.
func (a *app) inShell(ctx context.Context, store string, need access, interactive bool, run func(live.Session) (int, error)) error {
	do := func(s live.Session) error {
		if err := a.snapshotFirst(ctx, s); err != nil {
			return err
		}
		if a.fallback != nil {
			s = livenative.Shell(s, *a.fallback)
		}
		return shellResult(run(s))
	}
	switch {
	case a.fallback != nil:
		return a.share(ctx, store, a.mountOptions(need), livenative.Handler, do)
	case interactive:
		return a.share(ctx, store, a.options(need), "", do)
	}
	return a.session(ctx, store, need, do)
}

func (a *app) runConfined(ctx context.Context, store string, need access, dir string, argv []string) error {
	return a.inShell(ctx, store, need, false, func(s live.Session) (int, error) {
		return liveshell.Run(ctx, s, dir, argv, live.Stdio{Stdin: a.stdin, Stdout: a.results, Stderr: spool.Impatient(ctx, a.stderr)})
	})
}

func (a *app) converse(ctx context.Context, store string, need access, dir string, argv []string) error {
	return a.inShell(ctx, store, need, true, func(s live.Session) (int, error) { return a.runOnTerminal(ctx, s, dir, argv) })
}

func shellResult(status int, err error) error {
	switch {
	case errors.Is(err, live.ErrNoHandler):
		return fmt.Errorf("%w; to allow it, that program can call live.Serve(m, liveshell.Options(nil))", err)
	case errors.Is(err, context.Canceled): // as a status, it keeps what was done in a new store
		return exitStatus(exitInterrupted)
	case err == nil && status != 0:
		return exitStatus(status)
	}
	return err
}
