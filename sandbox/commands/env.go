package commands

import (
	"slices"
	"strings"
)

// statusNotRun is that of env and timeout when they fail themselves.
const statusNotRun = 125

var envUtility = utility{run: env, usage: "[NAME=VALUE]... [COMMAND [ARG]...]", ordered: true, trouble: statusNotRun,
	flags: "0|null C|chdir= i|ignore-environment u|unset=",
	rewrite: func(args []string) []string {
		if len(args) > 0 && strings.HasPrefix(args[0], "-S") { // as in "#!/usr/bin/env -S bash -e"
			return append(strings.Fields(args[0][2:]), args[1:]...)
		}
		return args
	}}

func env(c *call) error {
	child, args := c.Child(), c.operands
	child.Env = slices.Clone(c.Env)
	if c.has("i") {
		child.Env = nil
	}
	if len(args) > 0 && args[0] == "-" {
		child.Env, args = nil, args[1:]
	}
	drop := func(name string) {
		child.Env = slices.DeleteFunc(child.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	for _, name := range c.values("u") {
		drop(name)
	}
	for ; len(args) > 0 && strings.Contains(args[0], "=") && !c.stopped(); args = args[1:] {
		drop(args[0][:strings.Index(args[0], "=")])
		child.Env = append(child.Env, args[0])
	}
	if len(args) == 0 {
		printEnvironment(c, child.Env...)
		return nil
	}
	if dir := c.value("C", ""); c.has("C") {
		if err := child.Chdir(dir); err != nil {
			return while(err, "cannot change directory to %s", dir)
		}
	}
	child.Args = args
	c.status = c.runChild(c.ctx, child)
	return nil
}

func printEnvironment(c *call, lines ...string) {
	for _, line := range lines {
		c.print(line)
		if c.has("0") {
			c.writeByte(0)
		} else {
			c.writeByte('\n')
		}
	}
}

var printenvUtility = utility{run: printenv, usage: "[NAME]...", flags: "0|null", trouble: 2}

func printenv(c *call) error {
	if len(c.operands) == 0 {
		printEnvironment(c, c.Env...)
	}
	for _, name := range c.operands {
		if value, ok := c.LookupEnv(name); ok {
			printEnvironment(c, value)
		} else {
			c.status = 1
		}
	}
	return nil
}

var whichUtility = utility{run: which, usage: "COMMAND...", trouble: 2}

func which(c *call) error {
	if len(c.operands) == 0 {
		c.status = 1
	}
	for _, name := range c.operands {
		if file, err := c.LookPath(name); err == nil {
			c.printLine(file)
		} else {
			c.status = 1
		}
	}
	return nil
}
