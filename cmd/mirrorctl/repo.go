package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/repo"
	_ "github.com/vfsmirror/vfsmirror/repo/s3"
)

// repoOptions are those with which every command opens a repository.
func (a *app) repoOptions() *repo.Options {
	if a.keyFile != "" || a.passphraseFile != "" {
		return &repo.Options{KeyFile: a.keyFile, PassphraseFile: a.passphraseFile}
	}
	return &repo.Options{KeyFile: os.Getenv("VFSMIRROR_KEY_FILE"), PassphraseFile: os.Getenv("VFSMIRROR_PASSPHRASE_FILE")}
}

// secretFlag refuses an empty name, so that an unset shell variable does not make a plain repository.
func secretFlag(root *cobra.Command, to *string, flag, usage string) {
	root.PersistentFlags().Func(flag, usage, func(path string) (err error) {
		if path == "" {
			return errors.New("a file has a name")
		}
		*to, err = filepath.Abs(path) // for an owner in another directory
		return err
	})
}

func (a *app) openRepo(ctx context.Context, location string, need access) (*repo.Repo, error) {
	opts := a.repoOptions()
	opts.MustExist = need != creating
	return repo.Open(ctx, location, opts)
}

func (a *app) repoCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "repo COMMAND", Short: "List, check and tidy a repository", Example: "  mirrorctl repo list ./repo"}
	cmd.AddCommand(a.repoListCommand(), a.repoVerifyCommand(), a.repoGCCommand(), a.repoDeleteCommand(), a.repoRelinkCommand())
	return cmd
}

// onRepo is the body of a command whose first argument is a repository that exists.
func (a *app) onRepo(do func(ctx context.Context, r *repo.Repo, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := a.openRepo(cmd.Context(), args[0], reading)
		if err != nil {
			return err
		}
		return do(cmd.Context(), r, args[1:])
	}
}

func (a *app) repoListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list REPO",
		Short:   "List the templates and sessions",
		Example: "  mirrorctl repo list ./repo",
		Args:    operands,
		RunE: a.onRepo(func(ctx context.Context, r *repo.Repo, _ []string) error {
			entries, err := r.List(ctx)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(a.results, 0, 0, 2, ' ', 0)
			for _, e := range entries {
				o, detail := describeEntry(e)
				err := printer{table, a.json}.print(o, "%s\t%s\t%s\t%s\n", e.Name, e.Kind, e.Time.Local().Format(time.DateTime), detail)
				if err != nil {
					return err
				}
			}
			return table.Flush()
		}),
	}
}

func describeEntry(e repo.Entry) (o object, detail string) {
	o = object{"name": e.Name, "kind": e.Kind}
	if e.Kind == repo.Damaged {
		return o, "see repo verify"
	}
	o["time"], o["version"] = jsonTime(e.Time.UnixNano()), e.Version
	if e.Kind == repo.Template {
		o["entries"], o["bytes"], o["clones"] = e.Entries, e.Bytes, e.Clones
		return o, fmt.Sprintf("version %d, %s, %s", e.Version, amount(e.Entries, e.Bytes), counted(int64(e.Clones), "clone", "clones"))
	}
	o["template"], o["owner"], o["address"], o["held"] = e.Template, e.Owner, e.Address, e.Held
	if e.Template != "" {
		detail = fmt.Sprintf("on %s, version %d, ", e.Template, e.Version)
	}
	if e.Held {
		return o, detail + "held by " + quote(e.Owner)
	}
	return o, detail + "last at " + quote(e.Owner)
}

func (a *app) repoVerifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "verify REPO",
		Short:   "Read and check everything, and list the files that are damaged",
		Example: "  mirrorctl repo verify ./repo",
		Args:    operands,
		RunE: a.onRepo(func(ctx context.Context, r *repo.Repo, _ []string) error {
			p := a.progress("verifying")
			report, err := r.Verify(ctx, &repo.VerifyOptions{Progress: p.bytes.Store})
			p.stop()
			if report == nil {
				return err
			}
			return errors.Join(err, a.printRepoReport(report))
		}),
	}
}

func (a *app) printRepoReport(report *repo.Report) error {
	out := a.printer()
	for _, d := range report.Damage {
		where := d.Name
		if d.Version != 0 {
			where += fmt.Sprint(", version ", d.Version)
		}
		if d.Snapshot != "" {
			where = "snapshot " + quote(d.Snapshot) + " of " + where
		}
		if d.Path != "" {
			where = quote(d.Path) + " in " + where
		}
		o := object{"kind": "damaged", "name": d.Name, "version": d.Version, "snapshot": d.Snapshot, "path": d.Path, "problem": d.Problem}
		if err := out.print(o, "damaged %s: %s\n", where, quote(d.Problem)); err != nil {
			return err
		}
	}
	o := object{"kind": kindDone, "sessions": report.Sessions, "versions": report.Versions, "bytes": report.Bytes, "damaged": len(report.Damage)}
	return out.print(o, "checked %s, %s, %s; %d damaged\n", counted(int64(report.Sessions), "session", "sessions"),
		counted(int64(report.Versions), "template version", "template versions"), humanBytes(report.Bytes), len(report.Damage))
}

func (a *app) repoGCCommand() *cobra.Command {
	var opts repo.GCOptions
	cmd := &cobra.Command{
		Use:   "gc REPO",
		Short: "Delete what no session or template needs",
		Long: `Delete what no session or template needs, and the older versions of templates that have no
clones. It is safe while the repository is in use. Garbage first waits for --grace, so that a
machine which has lost a session can still read its files.`,
		Example: "  mirrorctl repo gc ./repo --dry-run",
		Args:    operands,
		RunE: a.onRepo(func(ctx context.Context, r *repo.Repo, _ []string) error {
			if opts.Grace < 0 {
				return usagef("--grace needs a time such as 1h, or 0")
			}
			opts.Grace = cmp.Or(opts.Grace, -1)
			p := a.progress("collecting")
			c, err := r.GC(ctx, &opts)
			p.stop()
			if err != nil {
				return err
			}
			did := "deleted"
			if opts.DryRun {
				did = "would delete"
			}
			o := object{
				"packs": c.Packs, "bytes": c.Bytes, "waiting_packs": c.WaitingPacks, "waiting_bytes": c.WaitingBytes,
				"kept_packs": c.KeptPacks, "kept_bytes": c.KeptBytes, "dry_run": opts.DryRun,
			}
			return a.printer().print(o, "%s %s, %s; %s in the grace period; %s in use\n",
				did, counted(c.Packs, "pack", "packs"), humanBytes(c.Bytes), humanBytes(c.WaitingBytes), humanBytes(c.KeptBytes))
		}),
	}
	cmd.Flags().BoolVarP(&opts.DryRun, "dry-run", "n", false, "count what would be deleted, and change nothing")
	cmd.Flags().DurationVar(&opts.Grace, "grace", repo.DefaultGrace, "how long garbage stays")
	return cmd
}

func (a *app) repoDeleteCommand() *cobra.Command {
	var opts repo.DeleteOptions
	cmd := &cobra.Command{
		Use:     "delete REPO NAME",
		Short:   "Delete a session, or a template that has no clones",
		Long:    "Delete a session, or a template that has no clones. mirrorctl repo gc frees the space.",
		Example: "  mirrorctl repo delete ./repo alice",
		Args:    operands,
		RunE: a.onRepo(func(ctx context.Context, r *repo.Repo, args []string) error {
			err := r.Delete(ctx, args[0], &opts)
			switch {
			case errors.Is(err, repo.ErrHasClones):
				return fmt.Errorf("%w; discard or delete them first, or pass --force if they are gone", err)
			case errors.Is(err, repo.ErrDamaged) && !opts.Force:
				return fmt.Errorf("%w; --force deletes it", err)
			case err != nil:
				return adviseForce(err, "deletes it")
			}
			return a.printer().print(object{"name": args[0]}, "deleted %s\n", args[0])
		}),
	}
	cmd.Flags().BoolVar(&opts.Force, "force", false, "delete it although it is held or damaged, or has clones, which then cannot be read")
	return cmd
}

func (a *app) repoRelinkCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "relink REPO STORE...",
		Short:   "Tell stores that their repository has moved to REPO",
		Example: "  mirrorctl repo relink /mnt/repo sessions/*.db",
		Args:    operands,
		RunE: a.onRepo(func(ctx context.Context, r *repo.Repo, stores []string) error {
			var failed problems
			for _, store := range stores {
				err := mirror.Relink(ctx, r, store, a.options(editing))
				if err == nil {
					err = a.printer().print(object{"store": store, "repo": r.Location()}, "relinked %s\n", quote(store))
				}
				if err != nil {
					failed = append(failed, err)
				}
			}
			return failed.orNil()
		}),
	}
}
