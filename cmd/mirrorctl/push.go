package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/livepush"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/repo"
)

type pushRun struct {
	*app
	store, location string
	request         livepush.Request
}

func (a *app) pushCommand() *cobra.Command {
	p := &pushRun{app: a, request: livepush.Request{Check: true}}
	var follow bool
	var replication mirror.Replication
	cmd := &cobra.Command{
		Use:   "push STORE [REPO] [NAME]",
		Short: "Send the session's changes to a repository",
		Long: `Send what has changed since the last push, snapshots included. The first push needs REPO and
NAME, and the store remembers them. REPO is a directory or s3://BUCKET/PREFIX, and is made on
first use. If another machine has resumed the session, what had not been pushed is kept as
NAME.conflict-TIME, and the exit code is 4.`,
		Example: "  mirrorctl push session.db s3://previews/repo alice\n  mirrorctl push session.db --follow",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			p.store = args[0]
			switch {
			case len(args) == 2:
				return usagef("missing NAME")
			case !follow && replication != mirror.Replication{}:
				return usagef("--on-flush, --interval and --lease need --follow")
			case replication.Interval < 0 || replication.Lease < 0:
				return usagef("--interval and --lease need a time such as 2s")
			case len(args) == 3:
				p.location, p.request.Name = args[1], args[2]
				if err := repo.CheckName(args[2]); err != nil {
					return usageError{err}
				}
			}
			if follow {
				return p.follow(cmd.Context(), &replication)
			}
			return p.once(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&follow, "follow", "f", false, "keep pushing until stopped, and serve the store meanwhile")
	flags.BoolVar(&replication.OnFlush, "on-flush", false, "with --follow, make every flush wait for its push")
	flags.DurationVar(&replication.Interval, "interval", 0, "with --follow, the least time between pushes (default 500ms)")
	flags.DurationVar(&replication.Lease, "lease", 0, "with --follow, how long after a push resume needs --force (default 30s)")
	flags.BoolVar(&p.request.All, "all", false, "send everything again, which repairs a damaged session")
	return cmd
}

func (p *pushRun) once(ctx context.Context) error {
	do := func(s live.Session) error {
		progress := p.progress("pushing")
		defer progress.stop()
		if err := p.send(ctx, s, progress.bytes.Store); err != nil {
			return err
		}
		info, err := s.Info(ctx)
		progress.stop()
		if err != nil {
			return err
		}
		bytes := progress.bytes.Load()
		return p.printer().print(object{"repo": info.Repo, "name": info.Session, "bytes": bytes},
			"pushed %s to %s: %s of content\n", info.Session, quote(info.Repo), humanBytes(bytes))
	}
	return p.reach(ctx, p.store, p.options(editing), livepush.Handler, do, func(m *mirror.Mirror) error {
		stop := client.ServeForReading(m, liveshell.Options(nil))
		err := do(live.Local(m, livepush.Offer(nil)))
		stop()
		return closeAfter(m, err)
	})
}

func (p *pushRun) follow(ctx context.Context, replication *mirror.Replication) error {
	p.request.Follow = replication
	var begun bool
	err := p.share(ctx, p.store, p.mountOptions(editing), livepush.Handler, func(s live.Session) error {
		begun = true
		return p.send(ctx, s, nil)
	})
	failed := ctx.Err() == nil && err != nil && !client.OwnerGone(err)
	if failed || !begun {
		return err
	}
	// It ends with a push of its own, so that its exit code says whether the repository has everything.
	p.request.Follow, p.request.All, p.wait = nil, false, lastPassWait
	return p.once(context.WithoutCancel(ctx))
}

// send opens the repository only once the store is known to exist, since that may create it.
func (p *pushRun) send(ctx context.Context, s live.Session, progress func(int64)) error {
	if p.location != "" && p.request.Repo == "" {
		r, err := p.openRepo(ctx, p.location, creating)
		if err != nil {
			return err
		}
		opts := p.repoOptions()
		p.request.Repo, p.request.KeyFile, p.request.PassphraseFile = r.Location(), opts.KeyFile, opts.PassphraseFile
	}
	return livepush.Push(ctx, s, p.request, progress)
}

func (a *app) resumeCommand() *cobra.Command {
	var force, fetch bool
	cmd := &cobra.Command{
		Use:   "resume REPO NAME STORE",
		Short: "Take a pushed session over, here",
		Long: `Take the session NAME over, into STORE. Its content comes on first use. From now on, the
machine that had it can push nothing more to it. STORE may be an older copy of the session:
then only the difference is fetched, and what it never pushed is kept as NAME.conflict-TIME.`,
		Example: "  mirrorctl resume s3://previews/repo alice session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			name, store := args[1], args[2]
			r, err := a.openRepo(cmd.Context(), args[0], reading)
			if err != nil {
				return err
			}
			p := a.progress("resuming")
			err = client.Resume(cmd.Context(), r, name, store, a.options(editing).LockWait, force)
			p.stop()
			if err != nil {
				return adviseForce(err, "takes it")
			}
			if fetch {
				if err := a.fetch(cmd.Context(), store); err != nil {
					return fmt.Errorf("%s is resumed, but: %w", store, err)
				}
			}
			return a.printer().print(object{"name": name}, "resumed %s\n", name)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "take the session although another holds its lease")
	fetchFlag(cmd, &fetch)
	return cmd
}

func adviseForce(err error, does string) error {
	if errors.As(err, new(*repo.HeldError)) {
		return fmt.Errorf("%w; --force %s", err, does)
	}
	return err
}
