package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

const groupShell = "Confined shell"

func init() { register(groupShell, (*app).shCommand, (*app).landlockRunCommand) }

func (a *app) shCommand() *cobra.Command {
	var script, modeName, workspace string
	cmd := &cobra.Command{
		Use:   "sh STORE",
		Short: "Run a shell inside a session",
		Long: `Run bash, with the usual file utilities, on the session's files. Nothing of the host can be
reached. The script is that of -c, or else standard input; on a terminal the shell is interactive.

With neither --mode nor --workspace the whole session is writable, and a missing store is made.
The status is the script's, unless the last flush fails.`,
		Example: `  mirrorctl sh session.db -c 'grep -rn main /src'
  mirrorctl sh session.db --workspace /src < fix.sh`,
		Args: operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			mode, err := chooseMode(modeName, workspace)
			if err != nil {
				return usageError{err}
			}
			ctx, dir, need := cmd.Context(), path.Join("/", workspace), editing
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
	cmd.Flags().StringVar(&modeName, "mode", "", "read-only, workspace-write or danger-full-access")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the `path` in the session where the shell starts; implies workspace-write")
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

func (a *app) runConfined(ctx context.Context, store string, need access, dir string, argv []string) error {
	return a.session(ctx, store, need, func(s live.Session) error {
		if err := a.snapshotFirst(ctx, s); err != nil {
			return err
		}
		status, err := liveshell.Run(ctx, s, dir, argv, live.Stdio{Stdin: a.stdin, Stdout: a.stdout, Stderr: a.stderr})
		return shellResult(status, err)
	})
}

// converse runs an interactive shell. If it has to open the store, it serves it meanwhile.
func (a *app) converse(ctx context.Context, store string, need access, dir string, argv []string) error {
	run := func(s live.Session) error {
		if err := a.snapshotFirst(ctx, s); err != nil {
			return err
		}
		return shellResult(a.runOnTerminal(ctx, s, dir, argv))
	}
	client, m, err := a.reach(ctx, store, a.loggingAll(a.options(need)))
	switch {
	case err != nil:
		return err
	case client != nil:
		return run(client)
	}
	return a.serve(m, func(m *mirror.Mirror) error {
		return run(live.Local(m, &live.Options{Handlers: handlers}))
	})
}

func shellResult(status int, err error) error {
	switch {
	case errors.Is(err, live.ErrNoHandler):
		return fmt.Errorf("%w; to allow it, that program can call live.Serve(m, liveshell.Options(nil))", err)
	case errors.Is(err, context.Canceled): // as a status, it keeps what was done in a new store
		return exitStatus(exitInterrupted)
	case status != 0:
		return cmp.Or[error](err, exitStatus(status))
	}
	return err
}
