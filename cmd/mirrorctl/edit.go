package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/unixmode"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() {
	register(groupEdit, (*app).putCommand, (*app).mkdirCommand, (*app).rmCommand, (*app).mvCommand, (*app).chmodCommand)
}

// A planner returns the edits for one operand.
type planner func(ctx context.Context, s live.Session, operand string) ([]live.Edit, error)

// edit makes the edits of all operands with one flush. It goes on after one that fails.
func (a *app) edit(cmd *cobra.Command, store string, need access, operands []string, plan planner) error {
	ctx := cmd.Context()
	return a.session(ctx, store, need, func(s live.Session) error {
		var failed problems
		var edits []live.Edit
		for _, operand := range operands {
			more, err := plan(ctx, s, operand)
			edits = append(edits, more...)
			if err != nil {
				failed = append(failed, err)
			}
		}
		refused, err := s.Edit(ctx, edits...)
		failed = append(failed, refused...)
		if err != nil {
			failed = append(failed, err)
		}
		return failed.orNil()
	})
}

// modeFlag adds --mode, which changes perm as chmod would.
func modeFlag(cmd *cobra.Command, perm *fs.FileMode) {
	usage := fmt.Sprintf("`mode` of what is made, as for chmod (default %s)", unixmode.Octal(*perm))
	cmd.Flags().FuncP("mode", "m", usage, func(text string) error {
		change, err := unixmode.Parse(text)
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
			in = interruptible(ctx, in)
			return a.session(ctx, args[0], creating, func(s live.Session) error {
				if err := checkWritable(ctx, s, args[1], opts.Parents); err != nil {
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

// checkWritable finds the usual mistakes before input is taken that may be long, or not to be had again.
func checkWritable(ctx context.Context, s live.Session, name string, parents bool) error {
	e, err := lookup(ctx, s, name, true)
	if err == nil && e.Mode.IsDir() {
		return &fs.PathError{Op: "write", Path: name, Err: syscall.EISDIR}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if dir, _ := path.Split(name); !parents {
		if _, err := lookup(ctx, s, dir+".", true); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("write %s: %w; -p makes missing directories", name, syscall.ENOENT)
		}
	}
	return nil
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
			return a.edit(cmd, args[0], creating, args[1:], func(_ context.Context, _ live.Session, name string) ([]live.Edit, error) {
				if !parents {
					return []live.Edit{{Op: live.Mkdir, Path: name, Mode: perm}}, nil
				}
				last := live.Edit{Op: live.MkdirAll, Path: name, Mode: perm}
				if !cmd.Flags().Changed("mode") {
					return []live.Edit{last}, nil
				}
				return []live.Edit{{Op: live.MkdirAll, Path: path.Dir(path.Clean(name)), Mode: 0o755}, last}, nil
			})
		},
	}
	cmd.Flags().BoolVarP(&parents, "parents", "p", false, "make missing parents, and accept a directory that exists")
	modeFlag(cmd, &perm)
	return cmd
}

func (a *app) rmCommand() *cobra.Command {
	var recursive, force, emptyDirs bool
	cmd := &cobra.Command{
		Use:     "rm STORE PATH...",
		Short:   "Remove entries",
		Example: "  mirrorctl rm -r session.db /workspace/node_modules",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.edit(cmd, args[0], editing, args[1:], func(ctx context.Context, s live.Session, name string) ([]live.Edit, error) {
				switch e, err := lookup(ctx, s, name, false); {
				case force && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
					return nil, nil
				case err != nil:
					return nil, err
				case recursive:
					return []live.Edit{{Op: live.RemoveAll, Path: name}}, nil
				case e.Mode.IsDir() && !emptyDirs:
					return nil, fmt.Errorf("remove %s: %w; -r removes it with all that is in it", name, syscall.EISDIR)
				}
				return []live.Edit{{Op: live.Remove, Path: name}}, nil
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&recursive, "recursive", "r", false, "remove directories with all that is in them")
	flags.BoolVarP(&recursive, "Recursive", "R", false, "")
	flags.Lookup("Recursive").Hidden = true
	flags.BoolVarP(&force, "force", "f", false, "accept a path that is missing")
	flags.BoolVarP(&emptyDirs, "dir", "d", false, "remove empty directories")
	return cmd
}

func (a *app) mvCommand() *cobra.Command {
	var exact, keep bool
	cmd := &cobra.Command{
		Use:     "mv STORE SRC... DEST",
		Short:   "Rename an entry, or move entries into a directory",
		Example: "  mirrorctl mv session.db /draft.txt /final.txt",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			sources, dest := args[1:len(args)-1], args[len(args)-1]
			if exact && len(sources) > 1 {
				return usagef("-T takes one SRC")
			}
			taken := make(map[string]bool) // by earlier sources, which have not moved yet
			return a.edit(cmd, args[0], editing, sources, func(ctx context.Context, s live.Session, from string) ([]live.Edit, error) {
				to := dest
				if e, err := lookup(ctx, s, dest, true); err == nil && e.Mode.IsDir() && !exact {
					to = path.Join(e.Path, path.Base(from))
				} else if len(sources) > 1 {
					return nil, &os.LinkError{Op: "rename", Old: from, New: dest, Err: syscall.ENOTDIR}
				}
				switch {
				case taken[to] && keep:
					return nil, nil
				case taken[to]:
					return nil, fmt.Errorf("rename %s %s: %w; an earlier SRC has that name", from, to, syscall.EEXIST)
				case keep:
					if _, err := lookup(ctx, s, to, false); !errors.Is(err, fs.ErrNotExist) {
						return nil, err
					}
				}
				_, err := lookup(ctx, s, from, false) // the rename reports it
				taken[to] = err == nil
				return []live.Edit{{Op: live.Rename, Path: from, To: to}}, nil
			})
		},
	}
	cmd.Flags().BoolVarP(&exact, "no-target-directory", "T", false, "treat DEST as the new name, even if it is a directory")
	cmd.Flags().BoolVarP(&keep, "no-clobber", "n", false, "skip an entry whose new name is taken")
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
			change, err := unixmode.Parse(args[1])
			if err != nil {
				return usageError{err}
			}
			q := live.Query{Follow: true, NoContent: true}
			if recursive {
				q.Depth = -1
			}
			return a.edit(cmd, args[0], editing, args[2:], func(ctx context.Context, s live.Session, name string) (edits []live.Edit, _ error) {
				listing, err := s.List(ctx, name, q)
				if err != nil {
					return nil, err
				}
				defer listing.Close()
				for _, e := range listing.Entries {
					if e.Target == "" {
						edits = append(edits, live.Edit{Op: live.Chmod, Path: e.Path, Mode: change.Apply(e.Mode, 0)})
					}
				}
				return edits, nil
			})
		},
	}
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "change all that is beneath a directory too, symlinks aside")
	return cmd
}
