// Package shell is a bash for a sandbox.
//
// Package mvdan.cc/sh/v3/syntax parses scripts, and this package runs the syntax tree. It does not
// use that module's interpreter, which opens host files behind its handlers, can panic in
// goroutines of its own and has no bound on memory. Here every file is reached through a
// sandbox.Process, and every subshell is one.
package shell

import (
	"cmp"
	"context"
	"maps"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// New returns a sandbox with the launcher, the shell and all the utilities. The commands of opts
// are added to those, and replace any of the same name. Nil options are the defaults.
func New(fsys *memvfs.FS, opts *sandbox.Options) *sandbox.Sandbox {
	all := *cmp.Or(opts, &sandbox.Options{})
	table := commands.Table()
	maps.Copy(table, Table())
	maps.Copy(table, all.Commands)
	all.Commands = table
	return sandbox.New(fsys, &all)
}

// Table returns bash and sh, which are the same, and the builtins that are programs too.
func Table() sandbox.Table {
	table := sandbox.Table{"bash": bash, "sh": bash, "true": exitWith(0), ":": exitWith(0), "false": exitWith(1)}
	for _, name := range []string{"echo", "printf", "test", "[", "pwd", "cd", "export", "unset", "exit"} {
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

// longOptions are what bash takes before its short ones. No profile is ever read.
var longOptions = map[string]bool{"--login": true, "--noprofile": true, "--norc": true}

func bash(ctx context.Context, p *sandbox.Process) int {
	return start(ctx, p, func(sh *shell) {
		args := p.Args[1:]
		for len(args) > 0 && longOptions[args[0]] {
			args = args[1:]
		}
		args, _, own := sh.parseOptions(args, "cils")
		switch {
		case strings.Contains(own, "c") && len(args) == 0:
			sh.status = sh.usage("-c: option requires an argument")
		case strings.Contains(own, "c"):
			if len(args) > 1 {
				sh.name, sh.params = args[1], args[2:]
			}
			sh.fromString = true
			sh.runScript(strings.NewReader(args[0]), 1)
		case len(args) == 0 && strings.Contains(own, "i"):
			sh.interact()
		case len(args) == 0 || strings.Contains(own, "s"):
			sh.params = args
			sh.runScript(sh.reader(0), 1)
		default:
			sh.runFile(args[0], args[1:])
		}
	})
}

func (sh *shell) runFile(name string, params []string) {
	file, err := sh.process().FS.Open(name)
	if err != nil {
		sh.fail(err, name)
		sh.status = message.StatusOf(err)
		return
	}
	defer file.Close()
	sh.name, sh.params, sh.sources = name, params, []string{name}
	sh.runScript(file, 1)
}
