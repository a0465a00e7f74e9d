package main

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client"
	"github.com/vfsmirror/vfsmirror/internal/posix"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() { register(groupInspect, (*app).duCommand) }

type duOptions struct {
	all, summarize, human, apparent, grandTotal bool
	maxDepth                                    uint
}

func (a *app) duCommand() *cobra.Command {
	var d duOptions
	cmd := &cobra.Command{
		Use:     "du STORE [PATH]...",
		Short:   "Sum up the bytes beneath directories",
		Long:    "Sum up the bytes beneath directories. Holes do not count, and a file with several names counts once.",
		Example: "  mirrorctl du -h -d 1 session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			if d.summarize {
				d.maxDepth = 0
			} else if !cmd.Flags().Changed("max-depth") {
				d.maxDepth = math.MaxInt
			}
			return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
				return d.run(cmd.Context(), s, out, pathsOrTop(args[1:]))
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&d.all, "all", "a", false, "show files too")
	flags.BoolVarP(&d.summarize, "summarize", "s", false, "show one sum for each path")
	flags.UintVarP(&d.maxDepth, "max-depth", "d", 0, "show sums at most so many levels down")
	flags.BoolVarP(&d.human, "human-readable", "h", false, "show sizes such as 1.5MiB")
	flags.BoolVarP(&d.apparent, "apparent-size", "b", false, "count holes and the targets of symlinks")
	flags.BoolVarP(&d.grandTotal, "total", "c", false, "end with a grand total")
	return a.withAt(cmd)
}

func (d *duOptions) run(ctx context.Context, s live.Session, out printer, paths []string) error {
	usage := posix.DiskUsage{Size: d.size, All: d.all, MaxDepth: int(min(d.maxDepth, math.MaxInt))}
	usage.Show = func(path string, sum posix.Usage) {
		o := object{"path": path, "bytes": sum.Bytes, "entries": sum.Entries}
		_ = out.print(o, "%s\t%s\n", sizeText(sum.Bytes, d.human), quote(path)) // read reports a failed stdout
	}
	failed := client.ListEach(ctx, s, paths, live.Query{Depth: -1, NoContent: true}, func(_ string, entries []memvfs.Entry) error {
		usage.Add(entries)
		return nil
	})
	err := problems(failed).orNil()
	if d.grandTotal && !client.OwnerGone(err) {
		usage.Show("total", usage.Total)
	}
	return err
}

func (d *duOptions) size(e *memvfs.Entry) int64 {
	if d.apparent {
		return e.Size()
	}
	return e.Content.Allocated()
}
