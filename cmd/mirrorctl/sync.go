package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/ignore"
	"github.com/vfsmirror/vfsmirror/internal/reconcile"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

const recordHandler = "record-import"

func init() {
	register(groupTransfer, (*app).syncCommand)
	handlers[recordHandler] = recordImport
}

type syncRun struct {
	*app
	opts           dirsync.Options
	watch, verbose bool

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
			if _, err := ignore.Parse(s.opts.Exclude); err != nil {
				return usagef("--exclude: %w", err)
			} else if s.opts.Poll < 0 || s.opts.Poll > 0 && !s.watch {
				return usagef("--poll needs --watch and a time such as 2s")
			}
			s.opts.Path = pathsOrTop(args[2:])[0]
			return s.run(cmd.Context(), args[0], args[1])
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&s.watch, "watch", "w", false, "keep going until interrupted, and serve the store meanwhile")
	flags.BoolVarP(&s.opts.DryRun, "dry-run", "n", false, "list what would be done, and change nothing")
	flags.BoolVarP(&s.verbose, "verbose", "v", false, "list each change")
	flags.StringArrayVar(&s.opts.Exclude, "exclude", nil, "leave alone what this `pattern` of .gitignore syntax matches; may be repeated")
	flags.BoolVar(&s.opts.Gitignore, "gitignore", false, "leave alone what .gitignore files match")
	flags.BoolVar(&s.opts.IncludeGit, "include-git", false, "carry .git too, although a hook from the session then runs unconfined")
	flags.BoolVar(&s.opts.Reset, "reset", false, "forget the last agreed state, and merge as in a first sync")
	flags.DurationVar(&s.opts.Poll, "poll", 0, "with --watch, scan at this interval instead of waiting for events")
	flags.Var((*byteSize)(&s.opts.TrashBytes), "trash-size", "how much the trash keeps (default 256MiB)")
	cmd.MarkFlagsMutuallyExclusive("watch", "dry-run")
	return cmd
}

func (s *syncRun) run(ctx context.Context, store, dir string) error {
	// Never touched, so it takes no memory itself. It spares a short run the collections of a heap
	// that only grows.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	need := creating
	if _, err := os.Stat(dir); s.opts.DryRun {
		need = reading
	} else if err != nil {
		need = editing // two mistyped names make nothing
	}
	opts := s.options(need)
	s.opts.Report, s.opts.LockWait = s.report, opts.LockWait
	err := s.own(ctx, store, opts, func(m *mirror.Mirror) error { return s.sync(ctx, m, dir) })
	_, incomplete := errors.AsType[*dirsync.Incomplete](err)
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

func (s *syncRun) sync(ctx context.Context, m *mirror.Mirror, dir string) error {
	if !s.watch {
		p := s.progress("syncing")
		defer p.stop()
		s.opts.Progress = p.set
	}
	syncer, err := dirsync.Open(ctx, m, dir, &s.opts)
	if err != nil {
		return err
	}
	defer syncer.Close()
	if s.watch {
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
	if !s.json && (trouble || !s.verbose && !s.watch && !s.opts.DryRun) {
		return
	}
	o, name := object{"event": e.Kind, "path": e.Path}, quote(e.Path)
	if e.Side != "" {
		o["side"] = e.Side
	}
	if e.Other != "" {
		o["other"], name = e.Other, quote(e.Other)+" -> "+name
	}
	if e.Err != nil {
		o["error"] = e.Err.Error()
	}
	_ = s.printer().print(o, "%-10s %-10s %s\n", e.Side, e.Kind, name) // a closed stdout must not stop a sync halfway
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
	o := object{"event": "done", "session": inSession, "directory": inDir, "conflicts": s.conflicts, "dry_run": s.opts.DryRun}
	return s.printer().print(o, "%s: %s\n", did, strings.Join(parts, ", "))
}

// importDir copies a directory into a session, and records its state for a later sync.
func (a *app) importDir(ctx context.Context, s live.Session, dir, root string, opts transfer.Options) error {
	source := reconcile.NewImport(dir)
	err := s.Apply(ctx, root, func(stage live.Stage) transfer.Changes {
		opts.Stage = stage
		return source.Read(ctx, opts)
	})
	if err != nil {
		return err
	}
	state, err := source.State()
	if err == nil {
		_, err = s.Run(context.WithoutCancel(ctx), recordHandler, []string{root}, live.Stdio{Stdin: bytes.NewReader(state)})
	}
	if err != nil && !errors.Is(err, live.ErrNoHandler) { // a program that owns the store has mirror.ImportDir
		a.warnf("imported, but a later sync will merge as if it were the first: %v", err)
	}
	return nil
}

func recordImport(ctx context.Context, call *live.Call) (int, error) {
	if call.ReadOnly || len(call.Args) != 1 {
		return 0, errors.New(recordHandler + " needs a session that can be changed, and one path")
	}
	state, err := io.ReadAll(call.Stdin)
	if err != nil {
		return 0, err
	}
	return 0, reconcile.Record(ctx, call.FS, call.Mirror, call.Args[0], state)
}
