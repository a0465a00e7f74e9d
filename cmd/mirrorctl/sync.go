package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/mirror/liveshell"
	"github.com/vfsmirror/vfsmirror/mirror/livesync"
)

func init() { register(groupTransfer, (*app).syncCommand) }

// lastPassWait is how long an owner may take over the last pass of a watch that its client has ended.
const lastPassWait = time.Minute

type syncRun struct {
	*app
	opts           dirsync.Options
	watch, verbose bool

	watching  bool // the watch has begun
	changes   map[dirsync.Side]int64
	conflicts int64
}

func (a *app) syncCommand() *cobra.Command {
	s := &syncRun{app: a, changes: make(map[dirsync.Side]int64)}
	cmd := &cobra.Command{
		Use:   "sync STORE DIR [PATH]",
		Short: "Keep a store's tree and a directory in step, both ways",
		Long: `Carry the changes of PATH (default /) to DIR, and those of DIR to PATH. A first sync
merges the two and deletes nothing. If both sides changed a file, the directory's version
is kept as NAME.conflict-TIME and the exit code is 5. Files of DIR that are replaced or
deleted go to DIR/.vfsmirror/trash.`,
		Example: "  mirrorctl sync session.db ./project /workspace\n  mirrorctl sync session.db ./project --watch --gitignore",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.opts.Poll < 0 || s.opts.Poll > 0 && !s.watch {
				return usagef("--poll needs --watch and a time such as 2s")
			}
			s.opts.Path = pathsOrTop(args[2:])[0]
			return s.run(cmd.Context(), args[0], args[1])
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&s.watch, "watch", "w", false, "keep going until stopped, and serve the store meanwhile")
	flags.BoolVarP(&s.opts.DryRun, "dry-run", "n", false, "list what would be done, and change nothing")
	flags.BoolVarP(&s.verbose, "verbose", "v", false, "list each change")
	excludeFlag(cmd, &s.opts.Exclude)
	flags.BoolVar(&s.opts.Gitignore, "gitignore", false, "leave alone what .gitignore files and git's other ignore files match")
	flags.BoolVar(&s.opts.IncludeGit, "include-git", false, "carry .git and all that git runs, although a hook from the session then runs unconfined")
	exactModesFlag(cmd, &s.opts.ExactModes)
	flags.BoolVar(&s.opts.Reset, "reset", false, "forget the last agreed state, and merge as in a first sync")
	flags.DurationVar(&s.opts.Poll, "poll", 0, "with --watch, scan at this interval instead of waiting for events")
	flags.Var((*byteSize)(&s.opts.TrashBytes), "trash-bytes", "how much the trash keeps (default 256MiB)")
	cmd.MarkFlagsMutuallyExclusive("watch", "dry-run")
	return cmd
}

func (s *syncRun) run(ctx context.Context, store, dir string) error {
	// Never touched, so it takes no memory itself. It spares a short run the collections of a heap
	// that only grows.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	s.opts.Report, s.opts.LockWait = s.report, max(s.wait, time.Nanosecond)
	err := s.reachAndSync(ctx, store, dir)
	if s.watching && errors.Is(err, context.Canceled) {
		// A watch ends with a whole sync, so that its exit code means what that of any sync does.
		s.watch, s.opts.Reset, s.opts.LockWait = false, false, lastPassWait
		err = s.reachAndSync(context.WithoutCancel(ctx), store, dir)
	}
	incomplete := errors.As(err, new(*dirsync.IncompleteError)) || errors.Is(err, livesync.ErrIncomplete)
	switch {
	case errors.Is(err, dirsync.ErrVanished):
		return fmt.Errorf("%w; put it back, or merge the two sides afresh with --reset", err)
	case err != nil && !incomplete:
		return err
	}
	if err := s.summarize(); err != nil {
		return err
	}
	if err == nil && s.conflicts > 0 {
		return exitStatus(exitConflicts)
	}
	return err
}

func (s *syncRun) reachAndSync(ctx context.Context, store, dir string) error {
	need := creating
	if _, err := os.Stat(dir); s.opts.DryRun {
		need = reading
	} else if err != nil {
		need = editing // two mistyped names make nothing
	}
	asClient := func(session live.Session) error {
		defer s.showProgress()()
		if s.watch {
			s.watching = true
			return livesync.Watch(ctx, session, dir, &s.opts)
		}
		return livesync.Sync(ctx, session, dir, &s.opts)
	}
	return s.reach(ctx, store, s.loggingAll(s.options(need)), livesync.Handler, asClient, func(m *mirror.Mirror) error {
		if s.watch {
			return s.serve(m, nil, func(live.Session) error { return s.sync(ctx, m, dir) })
		}
		stop := client.ServeForReading(m, liveshell.Options(nil))
		err := s.sync(ctx, m, dir)
		stop()
		return closeKeepingWork(m, err)
	})
}

func (s *syncRun) showProgress() (stop func()) {
	if s.watch {
		return func() {}
	}
	p := s.progress("syncing")
	s.opts.Progress = p.set
	return p.stop
}

func (s *syncRun) sync(ctx context.Context, m *mirror.Mirror, dir string) error {
	defer s.showProgress()()
	syncer, err := dirsync.Open(ctx, m, dir, &s.opts)
	if err != nil {
		return err
	}
	defer syncer.Close()
	if s.watch {
		s.watching = true
		return syncer.Watch(ctx)
	}
	return syncer.Sync(ctx)
}

func (s *syncRun) report(e dirsync.Event) {
	trouble := e.Kind == dirsync.Conflict || e.Err != nil
	switch {
	case e.Kind == dirsync.Conflict:
		s.conflicts++
	case !trouble:
		s.changes[e.Side]++
	}
	if trouble {
		s.warnf("%v", e)
	}
	if !s.json && (trouble || !s.verbose && !s.watching && !s.opts.DryRun) {
		return
	}
	o, name := object{"kind": e.Kind, "path": e.Path}, quote(e.Path)
	if e.Side != "" {
		o["side"] = e.Side
	}
	if e.From != "" {
		o["from"] = e.From
		name += " from " + quote(e.From)
	}
	if e.Aside != "" {
		o["aside"] = e.Aside
	}
	if e.Err != nil {
		o["error"] = e.Err.Error()
	}
	_ = s.printer().print(o, "%-9s %-7s %s\n", e.Side, e.Kind, name) // a closed stdout must not stop a sync halfway
}

func (s *syncRun) summarize() error {
	inSession, inDir := s.changes[dirsync.Session], s.changes[dirsync.Directory]
	parts := []string{counted(inSession, "change", "changes") + " to the session", counted(inDir, "change", "changes") + " to the directory"}
	if s.conflicts > 0 {
		parts = append(parts, counted(s.conflicts, "conflict", "conflicts"))
	}
	did := "synced"
	if s.opts.DryRun {
		did = "dry run"
	}
	o := object{"kind": kindDone, "session": inSession, "directory": inDir, "conflicts": s.conflicts, "dry_run": s.opts.DryRun}
	return s.printer().print(o, "%s: %s\n", did, strings.Join(parts, ", "))
}
