package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/host/hostdir"
)

const groupNative = "Native programs"

func init() { register(groupNative, (*app).mountCommand) }

func (a *app) mountCommand() *cobra.Command {
	var readOnly bool
	cmd := &cobra.Command{
		Use:   "mount STORE DIR",
		Short: "Mount a session on a directory (Linux)",
		Long: `Mount the session on the empty directory DIR, for this user alone, and print a line once it
is ready. A missing store is made. Other mirrorctl commands work on the session meanwhile.

It runs until it gets SIGINT, SIGTERM or SIGHUP, or DIR is unmounted with fusermount3 -u.
Then it flushes, and exits 0 once all is durable.`,
		Example: "  mirrorctl mount session.db ./mnt\n  mirrorctl mount --read-only session.db ./mnt",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			store, dir := args[0], args[1]
			if len(hostdir.Inside(dir, []string{store})) > 0 {
				return fmt.Errorf("the store %s is inside its mount point %s, which would hide it; keep it elsewhere", store, dir)
			}
			need := creating
			if readOnly {
				need = reading
			}
			return a.mount(cmd.Context(), store, dir, need)
		},
	}
	cmd.Flags().BoolVar(&readOnly, "read-only", false, "refuse every change")
	return cmd
}
