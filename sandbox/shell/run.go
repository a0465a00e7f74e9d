package shell

import (
	"slices"

	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

func (sh *shell) list(list syntax.List) {
	if len(list) == 0 {
		sh.status = 0
	}
	for _, command := range list {
		sh.command(command)
	}
}

// command runs any command, and then what its failure or a signal calls for.
func (sh *shell) command(command syntax.Command) {
	if sh.options[noExec] && !sh.options[interactive] {
		return
	}
	sh.descend()
	defer sh.unreserve(sh.scratch)
	defer sh.closeSubstitutions(len(sh.opened))
	trapped := sh.traps[onError] != "" // one that the command itself sets does not count
	own := sh.execute(command)
	if own && sh.status != 0 && sh.tested == 0 {
		sh.failed(trapped)
	}
	sh.handleSignals()
	sh.ascend()
}

// failed is what follows a failure that nothing tests.
func (sh *shell) failed(trapped bool) {
	if trapped {
		sh.runTrap(onError)
	}
	if sh.options[errExit] {
		sh.leave(jumpExit, sh.status)
	}
}

// execute reports whether the status is the command's own, and not that of a command inside it,
// which has had its consequences.
func (sh *shell) execute(command syntax.Command) (own bool) {
	switch c := command.(type) {
	case *syntax.Simple:
		sh.begin(c, c.Line)
		sh.simple(c)
	case *syntax.Arithmetic:
		sh.begin(c, c.Line)
		sh.status = sh.arithmeticCommand(c.Expression)
	case *syntax.Conditional:
		sh.begin(c, c.Line)
		sh.status = sh.condition(c.Test)
	case *syntax.Subshell:
		sh.subshell(c)
	case *syntax.Pipeline:
		return sh.pipeline(c)
	case *syntax.Redirected:
		return sh.redirected(c)
	default:
		sh.compound(command)
		return false
	}
	sh.pipeStatus = append(sh.pipeStatus[:0], sh.status)
	return true
}

// begin notes which command is about to run.
func (sh *shell) begin(command syntax.Command, line int) {
	sh.line = line
	if sh.runningTraps == 0 {
		sh.current = command
	}
	if len(sh.traps) > 0 {
		sh.runTrap(onDebug)
	}
}

func (sh *shell) redirected(c *syntax.Redirected) (own bool) {
	var saved []savedStream
	defer func() { sh.restoreStreams(saved) }()
	sh.line = c.Line
	undo := &saved
	if sh.isLast(c) {
		sh.last, undo = c.Command, nil
	}
	if !sh.redirect(c.Redirects, undo) {
		sh.status = 1
		return true
	}
	return sh.execute(c.Command)
}

func (sh *shell) compound(command syntax.Command) {
	switch c := command.(type) {
	case *syntax.Group:
		sh.list(c.Body)
	case *syntax.AndOr:
		sh.andOr(c)
	case *syntax.If:
		if sh.test(c.Condition...) {
			sh.list(c.Then)
		} else {
			sh.list(c.Else)
		}
	case *syntax.While:
		sh.loop(func() bool { return sh.test(c.Condition...) != c.Until }, c.Body)
	case *syntax.For:
		sh.forLoop(c)
	case *syntax.ArithmeticFor:
		sh.arithmeticLoop(c)
	case *syntax.Case:
		sh.caseCommand(c)
	case *syntax.Function:
		sh.line = c.Line
		sh.status = sh.define(c)
	case *syntax.Background:
		sh.startJob(c.Command)
	case *syntax.Coproc:
		sh.startCoprocess(c)
	}
}

// test runs a condition.
func (sh *shell) test(list ...syntax.Command) bool {
	sh.tested++
	sh.list(list)
	sh.tested--
	return sh.status == 0
}

func statusOf(ok bool) int {
	if ok {
		return 0
	}
	return 1
}

func (sh *shell) andOr(c *syntax.AndOr) {
	last := len(c.Commands) - 1
	for i, command := range c.Commands {
		switch {
		case i > 0 && c.Ands[i-1] != (sh.status == 0):
		case i < last:
			sh.test(command)
		default:
			sh.command(command)
		}
	}
}

func (sh *shell) caseCommand(c *syntax.Case) {
	sh.begin(c, c.Line)
	sh.trace(func() string { return "case " + c.Word.Text + " in" })
	word := sh.literal(c.Word)
	matches := func(choice *syntax.Word) bool { return sh.match(sh.pattern(choice), word, sh.matchMode()) }
	falling, ran := false, false
	for _, clause := range c.Clauses {
		if falling || slices.ContainsFunc(clause.Patterns, matches) {
			sh.list(clause.Body)
			ran, falling = true, clause.End == ";&"
			if clause.End == ";;" {
				break
			}
		}
	}
	if !ran {
		sh.status = 0
	}
}
