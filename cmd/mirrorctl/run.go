package main

import (
	"cmp"

	"github.com/spf13/cobra"
)

func init() { register(groupNative, (*app).runCommand) }

func (a *app) runCommand() *cobra.Command {
	var modeName, workspace string
	cmd := &cobra.Command{
		Use:   "run STORE -- CMD [ARG]...",
		Short: "Run a native program in a session, confined (Linux)",
		Long: `Mount the session privately, run CMD in its workspace, unmount and flush. A missing store is
made if the whole session is writable.

By default CMD can read the host, but write only the workspace, $TMPDIR and /dev/null. The
kernel enforces that with Landlock; if it cannot, nothing is run and the status is 125.
Otherwise the status is CMD's, unless the last flush fails.`,
		Example: "  mirrorctl run session.db -- git status\n  mirrorctl run session.db --workspace /app -- make test",
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case len(args) == 0 || dash == 0 || args[0] == "":
				return usagef("missing STORE")
			case dash != 1 || len(args) == 1:
				return usagef("STORE must be followed by -- and a command")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			workspace = cmp.Or(workspace, "/")
			mode, err := chooseMode(modeName, workspace)
			if err != nil {
				return usageError{err}
			}
			return a.runNative(cmd.Context(), args[0], mode, workspace, args[1:])
		},
	}
	cmd.Flags().StringVar(&modeName, "mode", "", "read-only, workspace-write (the default) or danger-full-access")
	cmd.Flags().StringVar(&workspace, "workspace", "", "the `path` in the session where CMD starts and may write (default /)")
	return a.withSnapshotFirst(cmd)
}
