package main

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() {
	register(groupInspect, (*app).treeCommand, (*app).statCommand, (*app).catCommand)
}

// inspect runs a command that prints something of each path's listing. args start with the store.
func (a *app) inspect(cmd *cobra.Command, args []string, q live.Query, show func(out printer, operand string, entries []memvfs.Entry) error) error {
	return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
		failed := client.ListEach(cmd.Context(), s, pathsOrTop(args[1:]), q, func(operand string, entries []memvfs.Entry) error {
			return show(out, operand, entries)
		})
		return problems(failed).orNil()
	})
}

func (a *app) treeCommand() *cobra.Command {
	var level uint
	var dirsOnly bool
	cmd := &cobra.Command{
		Use:     "tree STORE [PATH]...",
		Short:   "Draw a directory and all that is beneath it",
		Example: "  mirrorctl tree -L 2 session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			q := live.Query{Depth: -1, Follow: true, NoContent: true}
			if cmd.Flags().Changed("level") {
				q.Depth = int(level)
			}
			return a.inspect(cmd, args, q, func(out printer, operand string, entries []memvfs.Entry) error {
				beneath := entries[1:]
				if dirsOnly {
					beneath = slices.DeleteFunc(beneath, func(e memvfs.Entry) bool { return !e.Mode.IsDir() })
				}
				if err := out.printEntry(&entries[0], quote(operand)+"\n"); err != nil {
					return err
				}
				return drawBranches(out, beneath)
			})
		},
	}
	cmd.Flags().UintVarP(&level, "level", "L", 0, "go at most so many levels down")
	cmd.Flags().BoolVarP(&dirsOnly, "directories", "d", false, "show directories only")
	alwaysOn(cmd, "all", "a")
	return a.withAt(cmd)
}

func drawBranches(out printer, entries []memvfs.Entry) error {
	lastChild, indents := make(map[uint64]int), make(map[uint64]string) // by the inode of a directory
	for i, e := range entries {
		lastChild[e.Parent] = i
	}
	var dirs int64
	for i, e := range entries {
		branch, indent := "├── ", "│   "
		if lastChild[e.Parent] == i {
			branch, indent = "└── ", "    "
		}
		if e.Mode.IsDir() {
			indents[e.Ino] = indents[e.Parent] + indent
			dirs++
		}
		if err := out.printEntry(&e, indents[e.Parent]+branch+quote(path.Base(e.Path))+arrow(&e)+"\n"); err != nil {
			return err
		}
	}
	if out.json {
		return nil
	}
	return out.print(nil, "\n%s, %s\n", counted(dirs, "directory", "directories"), counted(int64(len(entries))-dirs, "file", "files"))
}

func (a *app) statCommand() *cobra.Command {
	q := live.Query{NoContent: true}
	cmd := &cobra.Command{
		Use:     "stat STORE [PATH]...",
		Short:   "Describe entries",
		Example: "  mirrorctl stat session.db /log.jsonl",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inspect(cmd, args, q, func(out printer, _ string, entries []memvfs.Entry) error {
				const layout = "2006-01-02 15:04:05.000000000 -0700"
				e := &entries[0]
				return out.printEntry(e, fmt.Sprintf(
					"  Path: %s%s\n  Type: %s\n  Size: %d (%d allocated)\n  Mode: %s (%s)\n Inode: %d\n Links: %d\nModify: %s\nChange: %s\n",
					quote(e.Path), arrow(e), protocol.TypeName(e.Mode), e.Size(), e.Content.Allocated(), posix.ModeOctal(e.Mode), posix.ModeText(e.Mode),
					e.Ino, e.Links, time.Unix(0, e.Mtime).Format(layout), time.Unix(0, e.Ctime).Format(layout)))
			})
		},
	}
	cmd.Flags().BoolVarP(&q.Follow, "dereference", "L", false, "follow a symlink")
	return a.withAt(cmd)
}

func (a *app) catCommand() *cobra.Command {
	return a.withAt(&cobra.Command{
		Use:     "cat STORE PATH...",
		Short:   "Print files",
		Example: "  mirrorctl cat session.db /log.jsonl",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.inspect(cmd, args, live.Query{Follow: true}, func(out printer, operand string, entries []memvfs.Entry) error {
				if entries[0].Mode.IsDir() {
					return readError(operand, syscall.EISDIR)
				}
				_, err := entries[0].Content.WriteTo(out.content(entries[0].Path, 0))
				return readError(operand, err)
			})
		},
	})
}

func readError(name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: "read", Path: name, Err: err}
}
