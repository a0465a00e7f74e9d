package main

import (
	"fmt"
	"io"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/edit"
	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() {
	register(groupEdit, (*app).putCommand, (*app).mkdirCommand, (*app).rmCommand, (*app).mvCommand, (*app).chmodCommand)
}

func (a *app) edit(cmd *cobra.Command, store string, need access, operands []string, plan edit.Planner) error {
	return a.session(cmd.Context(), store, need, func(s live.Session) error {
		return problems(edit.Run(cmd.Context(), s, operands, plan)).orNil()
	})
}

// modeFlag adds --mode, which changes perm as chmod would.
func modeFlag(cmd *cobra.Command, perm *fs.FileMode) {
	usage := fmt.Sprintf("`mode` of what is made, as for chmod (default %s)", posix.ModeOctal(*perm))
	cmd.Flags().FuncP("mode", "m", usage, func(text string) error {
		change, err := posix.ParseMode(text)
		if err == nil {
			*perm = change.Apply(*perm, 0)
		}
		return err
	})
}

func (a *app) putCommand() *cobra.Command {
	var opts live.PutOptions
	perm := fs.FileMode(0o644)
	cmd := &cobra.Command{
		Use:     "put STORE PATH",
		Short:   "Write stdin to a file",
		Long:    "Write stdin to a file, all at once when the input ends, or not at all. A missing store is made.",
		Example: "  echo hello | mirrorctl put session.db /hello.txt\n  date | mirrorctl put --append -p session.db /logs/runs.txt",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, in := cmd.Context(), a.stdin
			if isTerminal(in) {
				a.warnf("reading from the terminal; end with Ctrl-D")
			} else {
				p := a.progress("reading")
				defer p.stop()
				in = io.TeeReader(in, p)
			}
			in = spool.Interruptible(ctx, in)
			return a.session(ctx, args[0], creating, func(s live.Session) error {
				if err := edit.CheckPut(ctx, s, args[1], opts.Parents); err != nil {
					return err
				}
				return s.Put(ctx, args[1], in, perm, &opts)
			})
		},
	}
	cmd.Flags().BoolVarP(&opts.Append, "append", "a", false, "add to the end of the file")
	cmd.Flags().BoolVarP(&opts.Parents, "parents", "p", false, "make missing directories")
	modeFlag(cmd, &perm)
	return cmd
}

func (a *app) mkdirCommand() *cobra.Command {
	var parents bool
	perm := fs.ModeDir | 0o755
	cmd := &cobra.Command{
		Use:     "mkdir STORE PATH...",
		Short:   "Make directories",
		Long:    "Make directories. A missing store is made.",
		Example: "  mirrorctl mkdir -p session.db /workspace/src",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.edit(cmd, args[0], creating, args[1:], edit.Mkdir(perm, parents))
		},
	}
	cmd.Flags().BoolVarP(&parents, "parents", "p", false, "make missing parents, and accept a directory that exists")
	modeFlag(cmd, &perm)
	return cmd
}

func (a *app) rmCommand() *cobra.Command {
	var how posix.RemoveFlags
	cmd := &cobra.Command{
		Use:     "rm STORE PATH...",
		Short:   "Remove entries",
		Example: "  mirrorctl rm -r session.db /workspace/node_modules",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.edit(cmd, args[0], editing, args[1:], edit.Remove(how))
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&how.Recursive, "recursive", "r", false, "remove directories with all that is in them")
	flags.BoolVarP(&how.Recursive, "Recursive", "R", false, "")
	flags.Lookup("Recursive").Hidden = true
	flags.BoolVarP(&how.Force, "force", "f", false, "accept a path that is missing")
	flags.BoolVarP(&how.EmptyDirs, "dir", "d", false, "remove empty directories")
	return cmd
}

func (a *app) mvCommand() *cobra.Command {
	var move edit.Move
	cmd := &cobra.Command{
		Use:     "mv STORE SRC... DEST",
		Short:   "Rename an entry, or move entries into a directory",
		Example: "  mirrorctl mv session.db /draft.txt /final.txt",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			sources := args[1 : len(args)-1]
			move.Dest, move.Several = args[len(args)-1], len(sources) > 1
			if move.Exact && move.Several {
				return usagef("-T takes one SRC")
			}
			return a.edit(cmd, args[0], editing, sources, move.Plan)
		},
	}
	cmd.Flags().BoolVarP(&move.Exact, "no-target-directory", "T", false, "treat DEST as the new name, even if it is a directory")
	cmd.Flags().BoolVarP(&move.NoClobber, "no-clobber", "n", false, "skip an entry whose new name is taken")
	alwaysOn(cmd, "force", "f")
	return cmd
}

func (a *app) chmodCommand() *cobra.Command {
	var recursive bool
	cmd := &cobra.Command{
		Use:     "chmod STORE MODE PATH...",
		Short:   "Change modes",
		Long:    "Change modes. MODE is octal, such as 755, or symbolic, such as u+x or go-w,a+rX. There is no umask.",
		Example: "  mirrorctl chmod session.db a-w /notes.txt\n  mirrorctl chmod -R session.db u=rwX,go=rX /workspace",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := posix.ParseMode(args[1])
			if err != nil {
				return usageError{err}
			}
			return a.edit(cmd, args[0], editing, args[2:], edit.Chmod(change, recursive))
		},
	}
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "change all that is beneath a directory too, symlinks aside")
	return cmd
}
