package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() { register(groupInspect, (*app).duCommand) }

type du struct {
	all, summarize, human, apparent, grandTotal bool
	maxDepth                                    uint

	out     printer
	counted map[uint64]bool // files with several names count once
}

// A duTotal has the entries beneath a directory, or 1 for a file.
type duTotal struct{ bytes, entries int64 }

func (a *app) duCommand() *cobra.Command {
	d := du{counted: make(map[uint64]bool)}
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
				d.maxDepth = math.MaxUint
			}
			return a.read(cmd.Context(), args[0], func(s live.Session, out printer) error {
				var all duTotal
				d.out = out
				err := listEach(cmd.Context(), s, pathsOrTop(args[1:]), live.Query{Depth: -1, NoContent: true}, func(_ string, entries []memvfs.Entry) error {
					_, err := d.sum(entries, 0, &all)
					return err
				})
				if d.grandTotal && !ownerGone(err) {
					_ = d.print("total", all) // read reports a failed stdout
				}
				return err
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

// sum prints the first entry after all that is beneath it, adds them to parent, and returns the
// entries that follow.
func (d *du) sum(entries []memvfs.Entry, depth uint, parent *duTotal) (rest []memvfs.Entry, err error) {
	e, rest := &entries[0], entries[1:]
	if d.counted[e.Ino] { // under another name, or as part of an earlier operand
		if !e.Mode.IsDir() {
			parent.entries++
		}
		for len(rest) > 0 && memvfs.Within(rest[0].Path, e.Path) {
			rest = rest[1:]
		}
		return rest, nil
	}
	d.counted[e.Ino] = true
	total := duTotal{bytes: e.Content.Allocated()}
	if !e.Mode.IsDir() {
		total.entries++
	} else if depth > 0 {
		parent.entries++
	}
	if d.apparent {
		total.bytes = e.Size()
	}
	for len(rest) > 0 && rest[0].Parent == e.Ino {
		rest, err = d.sum(rest, depth+1, &total)
		if err != nil {
			return nil, err
		}
	}
	parent.bytes += total.bytes
	parent.entries += total.entries
	if depth == 0 || (d.all || e.Mode.IsDir()) && depth <= d.maxDepth {
		err = d.print(e.Path, total)
	}
	return rest, err
}

func (d *du) print(path string, total duTotal) error {
	return d.out.print(object{"path": path, "bytes": total.bytes, "entries": total.entries}, "%s\t%s\n", sizeText(total.bytes, d.human), quote(path))
}
