package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// statusUsage is that of env and timeout when they fail themselves.
const statusUsage = 125

// parseFlags reads the options that define adds, up to the first operand.
func parseFlags(p *sandbox.Process, define func(*pflag.FlagSet)) (operands []string, ok bool) {
	set := pflag.NewFlagSet(p.Name(), pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.SetInterspersed(false)
	define(set)
	if err := set.Parse(p.Args[1:]); err != nil {
		p.Errorf("%v", err)
		return nil, false
	}
	return set.Args(), true
}

func runChild(ctx context.Context, p, child *sandbox.Process) int {
	status, err := child.Run(ctx)
	if err != nil {
		p.Fail(err, "%s", sandbox.Quote(child.Args[0]))
	}
	return status
}

func env(ctx context.Context, p *sandbox.Process) int {
	var empty, null bool
	var unset []string
	var dir string
	if len(p.Args) > 1 && strings.HasPrefix(p.Args[1], "-S") { // as in "#!/usr/bin/env -S bash -e"
		p.Args = slices.Concat(p.Args[:1], strings.Fields(p.Args[1][2:]), p.Args[2:])
	}
	args, ok := parseFlags(p, func(set *pflag.FlagSet) {
		set.BoolVarP(&empty, "ignore-environment", "i", false, "")
		set.BoolVarP(&null, "null", "0", false, "")
		set.StringArrayVarP(&unset, "unset", "u", nil, "")
		set.StringVarP(&dir, "chdir", "C", "", "")
	})
	if !ok {
		return statusUsage
	}
	if len(args) > 0 && args[0] == "-" {
		empty, args = true, args[1:]
	}
	child := p.Child()
	if child.Env = nil; !empty {
		child.Env = slices.Clone(p.Env)
	}
	drop := func(name string) {
		child.Env = slices.DeleteFunc(child.Env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
	}
	for _, name := range unset {
		drop(name)
	}
	for ; len(args) > 0 && strings.Contains(args[0], "="); args = args[1:] {
		drop(args[0][:strings.Index(args[0], "=")])
		child.Env = append(child.Env, args[0])
	}
	if len(args) == 0 {
		printAll(p, child.Env, null)
		return 0
	}
	if dir != "" {
		if err := child.Chdir(dir); err != nil {
			p.Fail(err, "cannot change directory to %s", sandbox.Quote(dir))
			return statusUsage
		}
	}
	child.Args = args
	return runChild(ctx, p, child)
}

func printAll(p *sandbox.Process, lines []string, null bool) {
	for _, line := range lines {
		fmt.Fprint(p.Stdout, line, map[bool]string{false: "\n", true: "\x00"}[null])
	}
}

func printenv(_ context.Context, p *sandbox.Process) (status int) {
	var null bool
	names, ok := parseFlags(p, func(set *pflag.FlagSet) { set.BoolVarP(&null, "null", "0", false, "") })
	if !ok {
		return 2
	}
	if len(names) == 0 {
		printAll(p, p.Env, null)
	}
	for _, name := range names {
		if value, ok := p.LookupEnv(name); ok {
			printAll(p, []string{value}, null)
		} else {
			status = 1
		}
	}
	return status
}

func which(_ context.Context, p *sandbox.Process) int {
	names, ok := parseFlags(p, func(*pflag.FlagSet) {})
	if !ok {
		return 2
	}
	status := statusOf(len(names) > 0)
	for _, name := range names {
		if file, err := p.LookPath(name); err == nil {
			fmt.Fprintln(p.Stdout, file)
		} else {
			status = 1
		}
	}
	return status
}

func yes(_ context.Context, p *sandbox.Process) int {
	words, ok := parseFlags(p, func(*pflag.FlagSet) {})
	if !ok {
		return 1
	}
	if len(words) == 0 {
		words = []string{"y"}
	}
	line := strings.Join(words, " ") + "\n"
	block := []byte(strings.Repeat(line, 1+8192/len(line)))
	for {
		if _, err := p.Stdout.Write(block); err != nil {
			return p.Fail(err, "standard output")
		}
	}
}

const statusTimedOut = 124

func timeout(ctx context.Context, p *sandbox.Process) int {
	args, ok := parseFlags(p, func(*pflag.FlagSet) {})
	if !ok {
		return statusUsage
	}
	if len(args) < 2 {
		p.Errorf("usage: timeout DURATION COMMAND [ARG]...")
		return statusUsage
	}
	limit, err := time.ParseDuration(args[0])
	if err != nil {
		limit, err = time.ParseDuration(args[0] + "s")
	}
	if err != nil {
		p.Errorf("invalid time interval %s", sandbox.Quote(args[0]))
		return statusUsage
	}
	if limit > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	status := runChild(ctx, p, p.Child(args[1:]...))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return statusTimedOut
	}
	return status
}
