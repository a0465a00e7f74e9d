package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/internal/transfer"
	"github.com/vfsmirror/vfsmirror/internal/transfer/tarball"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() { register(groupTransfer, (*app).importCommand, (*app).exportCommand) }

func (a *app) importCommand() *cobra.Command {
	var opts mirror.ImportOptions
	cmd := &cobra.Command{
		Use:   "import STORE SRC [PATH]",
		Short: "Copy a directory or a tar archive into a store",
		Long: `Copy what SRC holds to PATH (default /), all at once or not at all. SRC is a directory,
a tar archive, plain or gzip, or - for one on stdin. A missing store is made.`,
		Example: "  mirrorctl import session.db ./project /workspace --exclude node_modules\n  git archive HEAD | mirrorctl import session.db -",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, store, root := cmd.Context(), args[0], pathsOrTop(args[2:])[0]
			src := args[1]
			archive, err := a.openArchive(src)
			if err != nil {
				return err
			}
			var skipped int64
			p := a.progress("importing")
			opts.Progress, opts.Skipped = p.set, a.warnSkipped(&skipped)
			err = a.session(ctx, store, creating, func(s live.Session) error {
				if archive == nil {
					return a.importDir(ctx, s, src, root, &opts)
				}
				how := transfer.Options{Exclude: opts.Exclude, Skipped: opts.Skipped, Progress: opts.Progress}
				return nameArchive(src, transfer.ImportTar(ctx, s.Apply, spool.Interruptible(ctx, archive), root, how))
			})
			p.stop()
			if err != nil {
				return err
			}
			return a.summarize("imported", p, object{"skipped": skipped})
		},
	}
	excludeFlag(cmd, &opts.Exclude)
	return cmd
}

// importDir succeeds once the files are in, whatever becomes of the state for a later sync.
func (a *app) importDir(ctx context.Context, s live.Session, dir, root string, opts *mirror.ImportOptions) error {
	err := s.ImportDir(ctx, dir, root, opts)
	if errors.Is(err, mirror.ErrNotRecorded) {
		a.warnf("%v", err)
		return nil
	}
	return err
}

// openArchive opens the source of an import, for as long as the process lives. It returns nil for
// a directory.
func (a *app) openArchive(src string) (io.Reader, error) {
	if src == "-" && isTerminal(a.stdin) {
		return nil, usagef("stdin is a terminal, not an archive")
	}
	if src == "-" {
		return a.stdin, nil
	}
	if info, err := os.Stat(src); err != nil || info.IsDir() {
		return nil, err
	}
	return os.Open(src)
}

// nameArchive adds the archive's name to an error about it.
func nameArchive(name string, err error) error {
	if name == "-" {
		name = "stdin"
	}
	if _, ok := errors.AsType[tarball.ReadError](err); !ok {
		return err
	}
	if errors.Is(err, tarball.ErrNotTar) && !errors.Is(err, tarball.ErrOtherFormat) {
		return fmt.Errorf("%s: %w; to store one file, use mirrorctl put", name, err)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// warnSkipped returns a function that names and counts the entries that are left out.
func (a *app) warnSkipped(count *int64) func(path, what string) {
	return func(path, what string) {
		*count++
		a.warnf("skipped %s: %s", path, what)
	}
}

func (a *app) summarize(did string, p *progress, o object) error {
	entries, bytes := p.entries.Load(), p.bytes.Load()
	o["entries"], o["bytes"] = entries, bytes
	return a.printer().print(o, "%s %s\n", did, amount(entries, bytes))
}

func (a *app) exportCommand() *cobra.Command {
	var opts transfer.Options
	cmd := &cobra.Command{
		Use:   "export STORE DEST [PATH]",
		Short: "Copy a store's tree to a directory or a tar archive",
		Long: `Copy PATH (default /) as it is at one moment. DEST is an archive if it ends in .tar,
.tar.gz or .tgz, an archive on stdout if it is -, and otherwise a directory.
Hooks and settings that git would run are held back under names that end in .held. In a
directory that is not empty, .git is skipped. Setuid and setgid bits are never set.`,
		Example: "  mirrorctl export session.db ./out /workspace\n  mirrorctl export session.db - | tar -t",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, store, dest := cmd.Context(), args[0], args[1]
			format, err := transfer.FormatOf(dest)
			switch {
			case err != nil:
				return usagef("%v; for another kind, pipe - to its tool, and for a directory, end the name in /", err)
			case dest == "-" && isTerminal(a.stdout):
				return usagef("an archive is not written to a terminal")
			case dest == "-" && a.json:
				return usagef("stdout cannot take both the archive and --json")
			case dest != "-" && opts.Gzip && format != transfer.TarGzip:
				return usagef("--gzip is for -; a file's name decides its format")
			}
			var skipped int64
			p := a.progress("exporting")
			opts.Progress, opts.Skipped, opts.StoreFiles = p.set, a.warnSkipped(&skipped), mirror.StoreFiles(store)
			err = a.inspect(cmd, append([]string{store}, args[2:]...), live.Query{Depth: -1, Follow: true}, func(out printer, _ string, entries []memvfs.Entry) error {
				defer p.stop()
				if dest == "-" {
					return transfer.ToTar(out)(ctx, entries, opts)
				}
				err := format.To(dest)(ctx, entries, opts)
				if client.OwnerGone(err) && format == transfer.Dir {
					return fmt.Errorf("%v; %s is incomplete", err, dest) //nolint:errorlint // so that it is not tried again
				}
				return err
			})
			p.stop()
			switch {
			case errors.Is(err, mirror.ErrNotEmpty):
				return fmt.Errorf("%s: %w; --force writes over it", dest, mirror.ErrNotEmpty)
			case err != nil || dest == "-":
				return err
			}
			return a.summarize("exported", p, object{"skipped": skipped})
		},
	}
	cmd.Flags().BoolVarP(&opts.Force, "force", "f", false, "write over a destination that is not empty")
	cmd.Flags().BoolVar(&opts.IncludeGit, "include-git", false, "write .git and all that git runs as it is, although a hook from the session then runs unconfined")
	exactModesFlag(cmd, &opts.ExactModes)
	cmd.Flags().BoolVarP(&opts.Gzip, "gzip", "z", false, "compress the archive on stdout")
	return a.withAt(cmd)
}
