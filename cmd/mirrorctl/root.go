package main

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// defaultWait leaves time to say who holds a store within a second.
const defaultWait = 700 * time.Millisecond

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mirrorctl",
		Short: "Inspect, edit and maintain vfsmirror stores",
		Long: `mirrorctl COMMAND STORE [ARGS] inspects, edits and maintains a vfsmirror store.
If a running program holds the store and serves it, commands act on its session.

Exit codes: 0 done, 1 failed, 2 usage, 3 damaged store, 4 store in use,
5 done with conflicts, 130 interrupted, 141 stdout closed. A command that runs
until it is stopped, such as mount or watch, is done when a signal stops it.`,
		Example:       "  mirrorctl import session.db ./project\n  mirrorctl ls -l session.db",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)

	root.Flags().Bool("version", false, "print the version") // no -v, which is verbose elsewhere
	flags := root.PersistentFlags()
	flags.Bool("help", false, "show help") // no -h here: ls and du have their own
	flags.BoolVar(&a.json, "json", false, "print results as JSON, one object a line")
	flags.DurationVar(&a.wait, "wait", defaultWait, "how long to wait for a store that is in use")
	flags.Var((*byteSize)(&a.maxBytes), "max-bytes", "cap on the session's content (default 16GiB)")
	flags.Int64Var(&a.maxEntries, "max-entries", 0, "cap on the session's entries (default 5000000)")
	secretFlag(root, &a.keyFile, "key-file", "the `file` with the age key of an encrypted repository")
	secretFlag(root, &a.passphraseFile, "passphrase-file", "the `file` with the passphrase of an encrypted repository")

	titles := []string{groupTransfer, groupInspect, groupEdit, groupFollow, groupRepo, groupMaintain}
	for _, title := range slices.Concat(titles, slices.Sorted(maps.Keys(commands))) {
		if root.ContainsGroup(title) {
			continue
		}
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, newCommand := range commands[title] {
			cmd := newCommand(a)
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(a.versionCommand())
	root.InitDefaultCompletionCmd()
	markFailures(root)
	root.Version = version
	return root
}

// markFailures wraps what commands return, so that any other error is known to be about usage.
// A command that only has subcommands refuses to run without one.
func markFailures(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return failure{err}
			}
			return nil
		}
	} else if cmd.Run == nil {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
	}
	for _, sub := range cmd.Commands() {
		markFailures(sub)
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return usagef("missing COMMAND")
	}
	cmd.SuggestionsMinimumDistance = min(2, len(args[0])/2)
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown command %q", args[0])
}
