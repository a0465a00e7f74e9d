package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
)

func init() {
	register(groupRepo, (*app).publishCommand, (*app).cloneCommand, (*app).discardCommand, (*app).pushCommand, (*app).resumeCommand, (*app).repoCommand)
}

func (a *app) publishCommand() *cobra.Command {
	return a.withAt(&cobra.Command{
		Use:   "publish STORE REPO NAME",
		Short: "Make the session, or a snapshot, a template",
		Long: `Make the session, or a snapshot, the newest version of the template NAME. Clones of older
versions keep theirs. REPO is a directory or s3://BUCKET/PREFIX, and is made on first use.`,
		Example: "  mirrorctl publish app.db ./repo app\n  mirrorctl publish app.db s3://previews/repo app --at ready",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name := cmd.Context(), args[2]
			if err := repo.CheckName(name); err != nil {
				return usageError{err}
			}
			p := a.progress("publishing")
			defer p.stop()
			return a.read(ctx, args[0], func(s live.Session, out printer) error {
				r, err := a.openRepo(ctx, args[1], creating)
				if err != nil {
					return err
				}
				v, err := client.Publish(ctx, s, r, name, p.bytes.Store)
				p.stop()
				if err != nil {
					return err
				}
				return out.print(object{"name": name, "version": v.Number, "entries": v.Entries, "bytes": v.Bytes},
					"published %s, version %d: %s\n", name, v.Number, amount(v.Entries, v.Bytes))
			})
		},
	})
}

func (a *app) cloneCommand() *cobra.Command {
	var fetch bool
	cmd := &cobra.Command{
		Use:   "clone REPO NAME STORE",
		Short: "Make a session on a template",
		Long: `Make a new store on the newest version of the template NAME. Nothing is copied: the store
holds only its own changes, and needs REPO from then on. Delete it with mirrorctl discard.`,
		Example: "  mirrorctl clone ./repo app session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, name, store := cmd.Context(), args[1], args[2]
			r, err := a.openRepo(ctx, args[0], reading)
			if err != nil {
				return err
			}
			version, err := client.Clone(ctx, r, name, store)
			if err != nil {
				return err
			}
			if fetch {
				if err := a.fetch(ctx, store); err != nil {
					return fmt.Errorf("%s is cloned, but: %w", store, err)
				}
			}
			return a.printer().print(object{"name": name, "version": version}, "cloned %s, version %d\n", name, version)
		},
	}
	fetchFlag(cmd, &fetch)
	return cmd
}

func fetchFlag(cmd *cobra.Command, fetch *bool) {
	cmd.Flags().BoolVar(fetch, "fetch", false, "bring all content into the disk cache now, instead of on first use")
}

func (a *app) fetch(ctx context.Context, store string) error {
	p := a.progress("fetching")
	defer p.stop()
	m, err := mirror.Open(ctx, store, a.options(reading))
	if err != nil {
		return err
	}
	return errors.Join(m.Fetch(ctx, p.bytes.Store), m.Close())
}

func (a *app) discardCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "discard STORE...",
		Short: "Delete stores, and tell their templates",
		Long: `Delete each store with the files beside it. A clone's template no longer counts it, so the
template can be deleted. A session that was pushed stays in its repository.`,
		Example: "  mirrorctl discard session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			var failed problems
			for _, store := range args {
				if err := mirror.Remove(cmd.Context(), store, a.options(editing)); err != nil {
					failed = append(failed, err)
				}
			}
			return failed.orNil()
		},
	}
}
