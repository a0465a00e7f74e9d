package main

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() { register(groupInspect, (*app).lsCommand) }

type lsOptions struct {
	long, recursive, directory, human, inode, classify, byTime, bySize, reverse bool
	fullPaths                                                                   bool
}

func (a *app) lsCommand() *cobra.Command {
	var o lsOptions
	cmd := &cobra.Command{
		Use:     "ls STORE [PATH]...",
		Short:   "List directories",
		Long:    "List directories, one entry a line and dotfiles included. With -R or several paths, entries have their full path.",
		Example: "  mirrorctl ls -l session.db /workspace",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			paths := pathsOrTop(args[1:])
			o.fullPaths = o.recursive || len(paths) > 1
			q := live.Query{Depth: 1, NoContent: true}
			if o.directory {
				q.Depth = 0
			} else if o.recursive {
				q.Depth = -1
			}
			return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
				failed := client.ListEach(cmd.Context(), s, paths, q, func(name string, entries []memvfs.Entry) error {
					if entries[0].Target != "" && posix.ListsThroughSymlink(o.long, o.directory, o.classify) {
						if target, err := s.List(cmd.Context(), name+"/", q); err == nil {
							defer target.Close()
							entries = target.Entries
						}
					}
					return o.list(out, name, entries)
				})
				return problems(failed).orNil()
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.long, "long", "l", false, "show mode, links, size and mtime")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "list all that is beneath")
	flags.BoolVarP(&o.directory, "directory", "d", false, "list a directory itself")
	flags.BoolVarP(&o.human, "human-readable", "h", false, "show sizes such as 1.5MiB")
	flags.BoolVarP(&o.inode, "inode", "i", false, "show inode numbers")
	flags.BoolVarP(&o.classify, "classify", "F", false, "mark directories with /, symlinks with @ and executables with *")
	flags.BoolVarP(&o.byTime, "sort-time", "t", false, "newest first")
	flags.BoolVarP(&o.bySize, "sort-size", "S", false, "largest first")
	flags.BoolVarP(&o.reverse, "reverse", "r", false, "reverse the order")
	alwaysOn(cmd, "all", "a")
	alwaysOn(cmd, "almost-all", "A")
	alwaysOn(cmd, "one-per-line", "1")
	return a.withAt(cmd)
}

// alwaysOn accepts a flag of the command's namesake that asks for what it does anyway.
func alwaysOn(cmd *cobra.Command, name, shorthand string) {
	cmd.Flags().BoolP(name, shorthand, false, "accepted, and always on")
}

func (o *lsOptions) list(out printer, operand string, entries []memvfs.Entry) error {
	itself := o.directory || !entries[0].Mode.IsDir()
	if !itself {
		entries = entries[1:]
	}
	key := posix.ByName
	if o.bySize {
		key = posix.BySize
	} else if o.byTime {
		key = posix.ByMtime
	}
	slices.SortStableFunc(entries, func(a, b memvfs.Entry) int { return key.Compare(&a, &b) })
	if o.reverse {
		slices.Reverse(entries)
	}
	rows := make([][]string, len(entries))
	for i := range entries {
		rows[i] = o.columns(&entries[i])
	}
	for i, columns := range posix.Columns(rows) {
		e := &entries[i]
		name := path.Base(e.Path)
		if itself {
			name = operand
		} else if o.fullPaths {
			name = e.Path
		}
		if err := out.printEntry(e, columns+quote(name)+o.suffix(e)+"\n"); err != nil {
			return err
		}
	}
	return nil
}

func (o *lsOptions) columns(e *memvfs.Entry) (row []string) {
	if o.inode {
		row = append(row, fmt.Sprint(e.Ino))
	}
	if o.long {
		mtime := time.Unix(0, e.Mtime).Format("2006-01-02 15:04")
		row = append(row, posix.ModeText(e.Mode), fmt.Sprint(e.Links), sizeText(e.Size(), o.human), mtime)
	}
	return row
}

func (o *lsOptions) suffix(e *memvfs.Entry) string {
	switch {
	case o.long && e.Target != "":
		return arrow(e)
	case o.classify:
		return posix.Indicator(e.Mode)
	}
	return ""
}

// arrow shows where a symlink points, and is empty for other entries.
func arrow(e *memvfs.Entry) string {
	if e.Target == "" {
		return ""
	}
	return " -> " + quote(e.Target)
}

// printEntry prints text, or with --json all that is known of e.
func (p printer) printEntry(e *memvfs.Entry, text string) error {
	if !p.json {
		return p.print(nil, "%s", text)
	}
	return p.print(protocol.NewEntry(e), "")
}
