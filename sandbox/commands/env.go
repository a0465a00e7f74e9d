package commands

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/commands/internal/tool"
)

// statusNotRun is that of env and timeout when they fail themselves.
const statusNotRun = 125

var envUtility = tool.Utility{Run: env, Usage: "[NAME=VALUE]... [COMMAND [ARG]...]", Ordered: true, Trouble: statusNotRun,
	Flags: "0|null C|chdir= i|ignore-environment u|unset=",
	Rewrite: func(args []string) []string {
		if len(args) > 0 && strings.HasPrefix(args[0], "-S") { // as in "#!/usr/bin/env -S bash -e"
			return append(strings.Fields(args[0][2:]), args[1:]...)
		}
		return args
	}}

func env(c *tool.Call) error {
	child, args := c.Child(), c.Operands
	child.Env = slices.Clone(c.Env)
	if c.Has("i") {
		child.Env = nil
	}
	if len(args) > 0 && args[0] == "-" {
		child.Env, args = nil, args[1:]
	}
	drop := func(name string) {
		child.Env = slices.DeleteFunc(child.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	for _, name := range c.Values("u") {
		drop(name)
	}
	for ; len(args) > 0 && strings.Contains(args[0], "=") && !c.Stopped(); args = args[1:] {
		drop(args[0][:strings.Index(args[0], "=")])
		child.Env = append(child.Env, args[0])
	}
	if len(args) == 0 {
		printEnvironment(c, child.Env...)
		return nil
	}
	if dir := c.Value("C", ""); c.Has("C") {
		if err := child.Chdir(dir); err != nil {
			return tool.While(err, "cannot change directory to %s", dir)
		}
	}
	child.Args = args
	c.Status = c.RunChild(c.Ctx, child)
	return nil
}

func printEnvironment(c *tool.Call, lines ...string) {
	for _, line := range lines {
		c.Print(line)
		if c.Has("0") {
			c.PrintByte(0)
		} else {
			c.PrintByte('\n')
		}
	}
}

var printenvUtility = tool.Utility{Run: printenv, Usage: "[NAME]...", Flags: "0|null", Trouble: 2}

func printenv(c *tool.Call) error {
	if len(c.Operands) == 0 {
		printEnvironment(c, c.Env...)
	}
	for _, name := range c.Operands {
		if value, ok := c.LookupEnv(name); ok {
			printEnvironment(c, value)
		} else {
			c.Status = 1
		}
	}
	return nil
}

var whichUtility = tool.Utility{Run: which, Usage: "COMMAND...", Flags: "a", Trouble: 2}

func which(c *tool.Call) error {
	if len(c.Operands) == 0 {
		c.Status = 1
	}
	for _, name := range c.Operands {
		searchers, found := []*sandbox.Process{c.Process}, false
		if c.Has("a") && !strings.Contains(name, "/") {
			searchers = oneForEachOfPath(c)
		}
		for _, p := range searchers {
			if file, err := p.LookPath(name); err == nil {
				c.PrintLine(file)
				found = true
			}
		}
		if !found {
			c.Status = 1
		}
	}
	return nil
}

// oneForEachOfPath returns processes that each have one directory of PATH as theirs.
func oneForEachOfPath(c *tool.Call) (processes []*sandbox.Process) {
	for dir := range strings.SplitSeq(cmp.Or(c.Getenv("PATH"), sandbox.DefaultPath), ":") {
		p := c.Child()
		p.Env = []string{"PATH=" + cmp.Or(dir, ".")}
		processes = append(processes, p)
	}
	return processes
}
