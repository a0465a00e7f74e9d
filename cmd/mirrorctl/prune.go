package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func (a *app) pruneCommand() *cobra.Command {
	var opts mirror.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune STORE",
		Short: "Delete old snapshots, and list them",
		Long: `Delete the snapshots that neither --keep-last nor --keep-within keeps, and list them. The backups
that restores make count like any other.`,
		Example: "  mirrorctl snapshot prune session.db --keep-last 20 --keep-within 7d",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.KeepLast <= 0 && opts.KeepWithin == 0 || opts.KeepLast < 0 {
				return usagef("give --keep-last or --keep-within, above zero")
			}
			need := editing
			if opts.DryRun {
				need = reading
			}
			var deleted []mirror.Snapshot
			err := a.session(cmd.Context(), args[0], need, func(s live.Session) (err error) {
				deleted, err = mirror.PruneSnapshots(cmd.Context(), s, opts)
				return err
			})
			return errors.Join(err, a.printer().printSnapshots(deleted))
		},
	}
	cmd.Flags().IntVar(&opts.KeepLast, "keep-last", 0, "keep the newest `N`")
	cmd.Flags().Func("keep-within", "keep those younger than `AGE`, such as 90m, 12h or 7d", func(text string) (err error) {
		opts.KeepWithin, err = parseAge(text)
		return err
	})
	cmd.Flags().BoolVarP(&opts.DryRun, "dry-run", "n", false, "only list what would be deleted")
	return cmd
}

// parseAge reads a duration above zero, or a number of days.
func parseAge(text string) (time.Duration, error) {
	age, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var count uint64
		count, err = strconv.ParseUint(days, 10, 16)
		age = time.Duration(count) * 24 * time.Hour
	}
	if err != nil || age <= 0 {
		return 0, errors.New("an age is like 90m, 12h or 7d")
	}
	return age, nil
}
