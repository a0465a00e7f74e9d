package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/mirror/live"
)

// withAt lets a reading command look at a snapshot instead.
func (a *app) withAt(cmd *cobra.Command) *cobra.Command {
	snapshotFlag(cmd, &a.at, "at", "use the snapshot of this `name`")
	return cmd
}

// snapshotFlag refuses an empty name, so that an unset shell variable does not pass for no flag.
func snapshotFlag(cmd *cobra.Command, to *string, flag, usage string) {
	cmd.Flags().Func(flag, usage, func(name string) error {
		*to = name
		if name == "" {
			return errors.New("a snapshot has a name")
		}
		return nil
	})
}

// byTime is the value of a bare --snapshot. No snapshot can have it as its name.
const byTime = "-"

// withSnapshotFirst adds the flag that [app.snapshotFirst] acts on.
func (a *app) withSnapshotFirst(cmd *cobra.Command) *cobra.Command {
	snapshotFlag(cmd, &a.snapshot, "snapshot", "``take a snapshot first; --snapshot=NAME names it, and - stands for the time")
	cmd.Flags().Lookup("snapshot").NoOptDefVal = byTime
	return cmd
}

// snapshotFirst takes the snapshot, if one was asked for, and names it on stderr.
func (a *app) snapshotFirst(ctx context.Context, s live.Session) error {
	name := a.snapshot
	switch name {
	case "":
		return nil
	case byTime:
		name = ""
	}
	snapshot, err := s.CreateSnapshot(ctx, name)
	if err == nil {
		a.warnf("took snapshot %s", quote(snapshot.Name))
	}
	return err
}
