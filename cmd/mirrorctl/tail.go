package main

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/follow"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
)

func init() { register(groupFollow, (*app).tailCommand) }

func (a *app) tailCommand() *cobra.Command {
	var keepGoing, retry bool
	start := follow.Start{Count: 10}
	cmd := &cobra.Command{
		Use:   "tail STORE PATH",
		Short: "Print the end of a file, and with -f what is added to it",
		Long: `Print the last 10 lines of a file. With -f, go on with what is added until interrupted, also
after the file is replaced. While no program serves the store, wait without holding it.`,
		Example: "  mirrorctl tail -f session.db /log.jsonl\n  mirrorctl tail -n +2 session.db /table.csv",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[1]
			if keepGoing || retry {
				return a.following(ctx, args[0], retry, func(opts follow.Options, out printer) error {
					return follow.Tail(ctx, opts, path, start, func(offset int64, data []byte) error {
						_, err := out.content(path, offset).Write(data)
						return err
					})
				})
			}
			return a.inspect(cmd, args, live.Query{Follow: true}, func(out printer, _ string, entries []memvfs.Entry) error {
				return readError(path, out.printFrom(ctx, path, &entries[0], start))
			})
		},
	}
	flags := cmd.Flags()
	flags.FuncP("lines", "n", "print the last `N` lines, or with +N from line N on", func(text string) error { return parseStart(&start, text, false) })
	flags.FuncP("bytes", "c", "print the last `N` bytes, or with +N from byte N on", func(text string) error { return parseStart(&start, text, true) })
	flags.BoolVarP(&keepGoing, "follow", "f", false, "print what is added, and wait for a missing file")
	flags.BoolVarP(&retry, "retry", "F", false, "as -f, and wait for a store that does not exist yet")
	return cmd
}

func parseStart(start *follow.Start, text string, inBytes bool) error {
	digits, fromStart := strings.CutPrefix(text, "+")
	if !fromStart {
		digits = strings.TrimPrefix(digits, "-")
	}
	count, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return errors.New("not a count such as 20 or +2")
	}
	*start = follow.Start{Count: int64(count), InBytes: inBytes, FromStart: fromStart}
	return nil
}

func (p printer) printFrom(ctx context.Context, path string, e *memvfs.Entry, start follow.Start) error {
	if e.Mode.IsDir() {
		return syscall.EISDIR
	}
	offset, err := start.Offset(ctx, e.Content)
	if err != nil {
		return err
	}
	_, err = io.Copy(p.content(path, offset), io.NewSectionReader(e.Content, offset, e.Size()-offset))
	return err
}
