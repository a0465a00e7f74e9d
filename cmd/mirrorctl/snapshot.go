package main

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const groupHistory = "History"

func init() { register(groupHistory, (*app).snapshotCommand, (*app).diffCommand, (*app).forkCommand) }

func (a *app) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "snapshot",
		Short:   "Create, list, restore, delete and prune snapshots",
		Example: "  mirrorctl snapshot create session.db good\n  mirrorctl snapshot restore session.db good",
	}
	cmd.AddCommand(a.createSnapshotCommand(), a.listSnapshotsCommand(), a.restoreCommand(), a.deleteSnapshotCommand(), a.pruneCommand())
	return cmd
}

func (a *app) createSnapshotCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "create STORE [NAME]",
		Short:   "Record the session as it is now, and print the snapshot's name",
		Long:    "Record the session as it is now. No content is copied. NAME defaults to the time in UTC.",
		Example: "  mirrorctl snapshot create session.db good",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.session(cmd.Context(), args[0], editing, func(s live.Session) error {
				var name string
				if len(args) > 1 {
					name = args[1]
				}
				snapshot, err := s.CreateSnapshot(cmd.Context(), name)
				if err != nil {
					return err
				}
				return a.printer().print(protocol.NewSnapshot(snapshot), "%s\n", quote(snapshot.Name))
			})
		},
	}
}

func (a *app) listSnapshotsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list STORE",
		Short:   "List the snapshots, oldest first",
		Long:    "List the snapshots, oldest first. OWN is what deleting that snapshot would free in the store.",
		Example: "  mirrorctl snapshot list session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
				list, err := s.Snapshots(cmd.Context())
				if err != nil {
					return err
				}
				return out.printSnapshots(list)
			})
		},
	}
}

func (p printer) printSnapshots(list []mirror.Snapshot) error {
	table := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	if len(list) > 0 && !p.json {
		fmt.Fprintln(table, "NAME\tTIME\tENTRIES\tSIZE\tOWN") // the table keeps it until Flush
	}
	rows := printer{table, p.json}
	for _, s := range list {
		err := rows.print(protocol.NewSnapshot(s), "%s\t%s\t%d\t%s\t%s\n",
			quote(s.Name), s.Time.Local().Format(time.DateTime), s.Entries, humanBytes(s.Bytes), humanBytes(s.OwnBytes))
		if err != nil {
			return err
		}
	}
	return table.Flush()
}

func (a *app) deleteSnapshotCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "delete STORE NAME...",
		Short:   "Delete snapshots, and free what only they held",
		Example: "  mirrorctl snapshot delete session.db good",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.session(cmd.Context(), args[0], editing, func(s live.Session) error {
				return client.DeleteSnapshots(cmd.Context(), s, args[1:])
			})
		},
	}
}

func (a *app) restoreCommand() *cobra.Command {
	var opts mirror.RestoreOptions
	cmd := &cobra.Command{
		Use:   "restore STORE NAME [PATH]...",
		Short: "Make the session, or some paths of it, as in a snapshot",
		Long: `Make the session, or the given paths, as in a snapshot, in one commit, and list what changed.
What is replaced is first kept in a snapshot of its own, whose name is printed last.`,
		Example: "  mirrorctl snapshot restore session.db good --exclude '*.jsonl'",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			need := editing
			opts.Paths = args[2:]
			if opts.DryRun {
				need = reading
			}
			var restored *live.Restored
			err := a.session(cmd.Context(), args[0], need, func(s live.Session) (err error) {
				restored, err = s.Restore(cmd.Context(), args[1], &opts)
				return err
			})
			if err != nil {
				return err
			}
			return a.printer().printRestored(args[1], restored, opts.DryRun)
		},
	}
	excludeFlag(cmd, &opts.Exclude)
	cmd.Flags().BoolVarP(&opts.DryRun, "dry-run", "n", false, "only list what would change")
	return cmd
}

func (p printer) printRestored(name string, restored *live.Restored, dryRun bool) error {
	if err := p.printDifferences(restored.Differences); err != nil {
		return err
	}
	o := object{"kind": kindDone, "snapshot": name, "backup": restored.Backup, "dry_run": dryRun}
	switch {
	case dryRun:
		return p.print(o, "")
	case restored.Backup == "":
		return p.print(o, "already as in %s\n", quote(name))
	}
	return p.print(o, "restored %s; what it replaced is in snapshot %s\n", quote(name), quote(restored.Backup))
}

func (a *app) forkCommand() *cobra.Command {
	var shared bool
	cmd := &cobra.Command{
		Use:   "fork STORE NEW",
		Short: "Copy the session, or a snapshot, to a new store",
		Long: `Copy the session as it is at one moment to a new, compact store with its own id and no
snapshots. This is the safe way to back up a running session.`,
		Example: "  mirrorctl fork session.db backup.db\n  mirrorctl fork template.db preview.db --at ready",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, p := cmd.Context(), a.progress("forking")
			defer p.stop()
			fork := func(s live.Session) error {
				return s.Fork(ctx, args[1], &mirror.ForkOptions{At: a.at, Shared: shared, Progress: p.set})
			}
			var err error
			if shared { // it copies rows, so a crashed store's journal must be folded in
				err = a.session(ctx, args[0], editing, fork)
			} else {
				err = a.read(ctx, args[0], func(s live.Session, _ printer) error { return fork(s) })
			}
			p.stop()
			if err != nil {
				return err
			}
			return a.summarize("forked", p, object{})
		},
	}
	cmd.Flags().BoolVar(&shared, "shared", false, "keep a clone's template, and copy only the session's changes")
	return a.withAt(cmd)
}
