package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() {
	register(groupMaintain, (*app).infoCommand, (*app).verifyCommand, (*app).compactCommand, (*app).salvageCommand)
}

func (a *app) infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "info STORE",
		Short:   "Describe a store and, if it is in use, how its owner is keeping up",
		Example: "  mirrorctl info session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
				info, err := s.Info(cmd.Context())
				if err != nil {
					return err
				}
				_, served := s.(*live.Client)
				return printInfo(out, info, served)
			})
		},
	}
}

func printInfo(out printer, info live.Info, served bool) error {
	o := object{"live": served}
	var text strings.Builder
	row := func(key string, value any, label, shown string) {
		o[key] = value
		fmt.Fprintf(&text, "%-12s%s\n", label+":", quote(shown))
	}
	row("id", info.ID, "ID", info.ID)
	row("format", info.Format, "Format", fmt.Sprint(info.Format))
	row("generation", info.Generation, "Generation", fmt.Sprint(info.Generation))
	row("roots", info.Roots, "Roots", strings.Join(info.Roots, ", "))
	row("entries", info.Usage.Entries, "Entries", fmt.Sprint(info.Usage.Entries))
	row("bytes", info.Usage.Bytes, "Content", humanBytes(info.Usage.Bytes))
	row("store_bytes", info.StoreBytes, "On disk", humanBytes(info.StoreBytes))
	o["recovery"] = info.Recovery
	if info.Recovery != "" {
		row("recovery", info.Recovery, "Recovery", info.Recovery)
	}
	if info.Repo != "" {
		row("repo", info.Repo, "Repository", info.Repo)
	}
	if info.Template != "" {
		row("template", info.Template, "Template", fmt.Sprintf("%s, version %d", info.Template, info.TemplateVersion))
		o["template_version"] = info.TemplateVersion
	}
	if info.Session != "" {
		row("session", info.Session, "Session", info.Session)
		if !info.Pushed.IsZero() {
			row("pushed", jsonTime(info.Pushed.UnixNano()), "Pushed", info.Pushed.Local().Format(time.DateTime))
		}
		row("unpushed", info.Unpushed, "Unpushed", fmt.Sprint(info.Unpushed))
		if served {
			row("push_lag_ms", float64(info.PushLag.Microseconds())/1000, "Push lag", info.PushLag.String())
		}
		row("push_error", info.PushError, "Push error", cmp.Or(info.PushError, "none"))
	}
	if served {
		row("pid", info.PID, "Owner", fmt.Sprint("process ", info.PID))
		row("read_only", info.ReadOnly, "Read-only", fmt.Sprint(info.ReadOnly))
		row("handlers", append([]string{}, info.Handlers...), "Handlers", cmp.Or(strings.Join(info.Handlers, ", "), "none"))
		row("pending_bytes", info.PendingBytes, "Pending", humanBytes(info.PendingBytes))
		row("lag_ms", float64(info.Lag.Microseconds())/1000, "Lag", info.Lag.String())
		row("last_error", info.LastError, "Last error", cmp.Or(info.LastError, "none"))
	}
	return out.print(o, "%s", text.String())
}

// alone runs a command that needs the store to itself.
func (a *app) alone(cmd *cobra.Command, doing string, do func() error) error {
	defer a.progress(doing).stop()
	err := do()
	if errors.Is(err, mirror.ErrInUse) {
		return fmt.Errorf("%w; %s needs it closed", err, cmd.Name())
	}
	return err
}

// servedOrAlone runs a command through the store's owner, or else with the store to itself.
func (a *app) servedOrAlone(cmd *cobra.Command, doing, store string, served func(live.Session) error, closed func() error) error {
	return a.alone(cmd, doing, func() error {
		owner, err := dial(cmd.Context(), store, false, "")
		if err == nil {
			err = served(owner)
		}
		if client.IsURL(store) || owner != nil && !client.OwnerGone(err) {
			return err
		}
		return closed()
	})
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify STORE",
		Short:   "Check every checksum and reference, and list what is damaged",
		Example: "  mirrorctl verify session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			var report *mirror.Report
			err := a.servedOrAlone(cmd, "verifying", args[0], func(s live.Session) (err error) {
				report, err = s.Verify(cmd.Context())
				return err
			}, func() (err error) {
				report, err = mirror.Verify(cmd.Context(), args[0], a.options(reading))
				return err
			})
			damaged := errors.Is(err, mirror.ErrDamaged)
			if err != nil && !damaged {
				return err
			}
			if damaged && !client.IsURL(args[0]) {
				err = fmt.Errorf("%w; mirrorctl salvage copies what is readable to a new store", err)
			}
			if report == nil {
				return err
			}
			printErr := a.printReport(report, "damaged", "checked")
			if err != nil {
				return err // the damage decides the exit code
			}
			return printErr
		},
	}
}

func (a *app) salvageCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "salvage STORE NEW",
		Short:   "Copy all that is still readable to a new store, and list what was lost",
		Long:    "Copy all that is still readable to a new store, and list what was lost. STORE is not changed.\nIf anything was lost, NEW is complete all the same and the exit code is 3.",
		Example: "  mirrorctl salvage session.db rescued.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			var report *mirror.Report
			err := a.alone(cmd, "salvaging", func() (err error) {
				report, err = mirror.Salvage(cmd.Context(), args[0], args[1], a.options(editing))
				return err
			})
			if err == nil {
				err = a.printReport(report, "lost", "salvaged")
			}
			if err != nil || len(report.Damage) == 0 {
				return err
			}
			a.warnf("%s holds all that was readable, but not all that %s held", args[1], args[0])
			return exitStatus(exitDamaged)
		},
	}
}

// printReport prints each damaged path, and then the totals.
func (a *app) printReport(report *mirror.Report, fate, did string) error {
	out := a.printer()
	if report.Recovery != "" {
		a.warnf("read the store as recovery would: %s", report.Recovery)
	}
	for _, d := range report.Damage {
		o, where := object{"kind": "damaged", "path": d.Path, "problem": d.Problem, "snapshot": d.Snapshot}, quote(cmp.Or(d.Path, "(no path)"))
		if d.Snapshot != "" {
			where += " in snapshot " + quote(d.Snapshot)
		}
		if err := out.print(o, "%s %s: %s\n", fate, where, quote(d.Problem)); err != nil {
			return err
		}
	}
	return out.print(object{"kind": kindDone, "entries": report.Entries, "bytes": report.Bytes, "damaged": len(report.Damage), "recovery": report.Recovery},
		"%s %s; %d %s\n", did, amount(report.Entries, report.Bytes), len(report.Damage), fate)
}

func (a *app) compactCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "compact STORE",
		Short:   "Shrink a store's file to what it holds",
		Example: "  mirrorctl compact session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			var before, after int64
			err := a.servedOrAlone(cmd, "compacting", args[0], func(s live.Session) (err error) {
				before, after, err = s.Compact(cmd.Context())
				return err
			}, func() (err error) {
				before, after, err = mirror.Compact(cmd.Context(), args[0], a.options(editing))
				return err
			})
			if err != nil {
				return err
			}
			return a.printer().print(protocol.Compacted{OldStoreBytes: before, StoreBytes: after},
				"compacted from %s to %s\n", humanBytes(before), humanBytes(after))
		},
	}
}
