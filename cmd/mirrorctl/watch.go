package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/client/follow"
	"github.com/vfsmirror/vfsmirror/internal/client/spool"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/watch"
)

func init() { register(groupFollow, (*app).watchCommand) }

func (a *app) watchCommand() *cobra.Command {
	var retry, shallow bool
	var what watch.Options
	cmd := &cobra.Command{
		Use:   "watch STORE [PATH]",
		Short: "Print changes as they happen",
		Long: `Print each change at or beneath PATH (default /) until interrupted. While no program serves
the store, wait without holding it. What changed meanwhile is reported too, as "missed".`,
		Example: "  mirrorctl watch session.db /workspace\n  mirrorctl watch --json --exclude '*.tmp' session.db",
		Args:    operands,
		RunE: func(cmd *cobra.Command, args []string) error {
			what.Recursive = !shallow
			return a.following(cmd.Context(), args[0], retry, func(opts follow.Options, out printer) error {
				return follow.Watch(cmd.Context(), opts, pathsOrTop(args[1:])[0], what, out.printEvent)
			})
		},
	}
	flags := cmd.Flags()
	excludeFlag(cmd, &what.Exclude)
	flags.BoolVar(&what.Existing, "existing", false, "start with each entry that exists, as added")
	flags.BoolVar(&shallow, "shallow", false, "leave out what lies deeper than the children of PATH")
	flags.BoolVar(&retry, "retry", false, "wait for a store that does not exist yet")
	return cmd
}

// following runs a command that follows a store until it is stopped.
func (a *app) following(ctx context.Context, store string, retry bool, do func(follow.Options, printer) error) error {
	out := spool.New(ctx, a.stdout)
	defer out.Close()
	opts := follow.Options{Store: store, Retry: retry, Patience: min(a.wait, defaultWait), Notice: a.warnf, Stderr: a.stderr}
	err := do(opts, printer{out, a.json})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (p printer) printEvent(e *live.Event, missed bool) error {
	if p.json {
		return p.printEventJSON(e, missed)
	}
	if e.Type == watch.Overflow {
		return p.print(nil, "overflow\n")
	}
	text := quote(e.Path)
	if e.From != "" {
		text += " from " + quote(e.From)
	}
	if e.Appended {
		text += fmt.Sprintf(" +%d", e.Changed.Len)
	}
	if missed {
		text += " (missed)"
	}
	return p.print(nil, "%-8s %s\n", e.Summary(), text)
}

// printEventJSON prints the protocol's event, less what a missed one could not have.
func (p printer) printEventJSON(e *live.Event, missed bool) error {
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	var keys map[string]json.RawMessage
	if err := json.Unmarshal(data, &keys); err != nil {
		return err
	}
	delete(keys, "detail")
	if e.Kind == memvfs.KindRemove {
		for _, key := range []string{"inode", "mode", "size", "mtime"} {
			delete(keys, key)
		}
	}
	if missed {
		keys["missed"] = json.RawMessage("true")
	}
	return p.print(keys, "")
}
