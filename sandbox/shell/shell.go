// Package shell is a bash for a sandbox. Every file is reached through a sandbox.Process, every
// subshell is a goroutine, and memory, nesting and time are all bounded.
//
// Package internal/syntax parses a script a line at a time. The files here are named for what
// comes next: run_* run its commands, expand_* turn their words into arguments, var_* keep the
// variables, and builtin_* are the builtins.
package shell

import (
	"context"
	"maps"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
)

// New returns a sandbox with the launcher, the shell and all the utilities. The commands of opts
// are added to those, and replace any of the same name. Nil options are the defaults.
func New(fsys *memvfs.FS, opts *sandbox.Options) *sandbox.Sandbox {
	var all sandbox.Options
	if opts != nil {
		all = *opts
	}
	table := commands.Table()
	maps.Copy(table, Table())
	maps.Copy(table, all.Commands)
	all.Commands = table
	return sandbox.New(fsys, &all)
}

// Table returns bash and sh, which are the same, and the builtins that are programs too.
func Table() sandbox.Table {
	table := sandbox.Table{"bash": bash, "sh": bash, "true": exitWith(0), ":": exitWith(0), "false": exitWith(1)}
	for _, name := range []string{"echo", "printf", "test", "[", "pwd", "cd", "export", "unset", "exit", "kill"} {
		table[name] = func(ctx context.Context, p *sandbox.Process) int {
			return start(ctx, p, func(sh *shell) {
				sh.standalone = true
				sh.status = sh.callBuiltin(name, p.Args[1:])
			})
		}
	}
	return table
}

func exitWith(status int) sandbox.Command {
	return func(context.Context, *sandbox.Process) int { return status }
}

func bash(ctx context.Context, p *sandbox.Process) int {
	return start(ctx, p, func(sh *shell) { sh.main(p.Args[1:]) })
}
