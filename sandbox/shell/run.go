package shell

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"
)

func (sh *shell) stmts(list []*syntax.Stmt) {
	if len(list) == 0 {
		sh.status = 0
	}
	for _, stmt := range list {
		sh.stmt(stmt)
	}
}

func (sh *shell) stmt(stmt *syntax.Stmt) {
	if stmt.Background {
		sh.startJob(stmt)
	} else {
		sh.foreground(stmt)
	}
}

func (sh *shell) foreground(stmt *syntax.Stmt) {
	sh.descend()
	defer sh.unreserve(sh.scratch)
	defer sh.closeSubstitutions(len(sh.opened))
	sh.line = sh.lineOffset + stmt.Pos().Line()
	if stmt.Negated {
		sh.tested++
		sh.redirected(stmt)
		sh.tested--
		sh.status = statusOf(sh.status != 0)
	} else if sh.redirected(stmt) && sh.status != 0 && sh.tested == 0 {
		sh.failed()
	}
	sh.ascend()
}

func statusOf(ok bool) int {
	if ok {
		return 0
	}
	return 1
}

// failed is what follows a failure that nothing tests.
func (sh *shell) failed() {
	if action := sh.traps["ERR"]; action != "" && !sh.inTrap && (len(sh.calls) == 0 || sh.options&errTrace != 0) {
		sh.runTrap(action)
	}
	if sh.options&errExit != 0 {
		sh.leave(jumpExit, sh.status)
	}
}

func (sh *shell) runTrap(action string) {
	sh.inTrap, sh.trappedStatus = true, sh.status
	defer func() { sh.inTrap = false }()
	sh.runScript(strings.NewReader(action), sh.line)
	sh.status = sh.trappedStatus
}

// redirected runs a statement under its redirections. It reports whether the status is the
// statement's own, and not that of a command inside it, which has had its consequences.
func (sh *shell) redirected(stmt *syntax.Stmt) (own bool) {
	var saved []savedStream
	defer func() { sh.restoreStreams(saved) }()
	redirect := func() bool { return sh.redirect(stmt.Redirs, &saved) }
	switch cmd := stmt.Cmd.(type) {
	case nil:
		sh.simple(&syntax.CallExpr{}, redirect)
	case *syntax.CallExpr:
		if !sh.inTrap {
			sh.current = stmt
		}
		sh.simple(cmd, redirect)
	case *syntax.BinaryCmd:
		if cmd.Op == syntax.AndStmt || cmd.Op == syntax.OrStmt {
			if sh.test(cmd.X) == (cmd.Op == syntax.AndStmt) {
				sh.stmt(cmd.Y)
			}
			return false
		}
		sh.pipeline(cmd)
		return true
	default:
		if !redirect() {
			sh.status = 1
		} else if !sh.single(cmd) {
			sh.compound(cmd)
			return false
		}
	}
	sh.pipeStatus = []int{sh.status}
	return true
}

// test runs a condition.
func (sh *shell) test(list ...*syntax.Stmt) bool {
	sh.tested++
	sh.stmts(list)
	sh.tested--
	return sh.status == 0
}

// single runs cmd if it is one with a status of its own.
func (sh *shell) single(cmd syntax.Command) bool {
	switch cmd := cmd.(type) {
	case *syntax.Subshell:
		sub := sh.fork(false)
		sh.status = sub.run(sh.ctx, func() { sub.stmts(cmd.Stmts) })
	case *syntax.ArithmCmd:
		sh.status = sh.arithmeticStatus(func() int64 { return sh.calculate(cmd.X) })
	case *syntax.LetClause:
		sh.status = sh.arithmeticStatus(func() (last int64) {
			for _, expr := range cmd.Exprs {
				last = sh.calculate(expr)
			}
			return last
		})
	case *syntax.TestClause:
		sh.status = sh.condition(cmd.X)
	case *syntax.DeclClause:
		sh.status = sh.declareClause(cmd)
	case *syntax.FuncDecl:
		if cmd.Name == nil {
			sh.misuse("syntax error: a function needs a name")
		}
		sh.keep(functionCost(cmd) - functionCost(sh.functions[cmd.Name.Value]))
		sh.functions[cmd.Name.Value], sh.status = cmd, 0
	default:
		return false
	}
	return true
}

func functionCost(f *syntax.FuncDecl) int64 {
	if f == nil {
		return 0
	}
	return int64(f.End().Offset()-f.Pos().Offset()) * treeBytes
}

func (sh *shell) compound(cmd syntax.Command) {
	switch cmd := cmd.(type) {
	case *syntax.Block:
		sh.stmts(cmd.Stmts)
	case *syntax.IfClause:
		for clause := cmd; clause != nil; clause = clause.Else {
			if len(clause.Cond) == 0 || sh.test(clause.Cond...) {
				sh.stmts(clause.Then)
				return
			}
		}
		sh.status = 0
	case *syntax.WhileClause:
		sh.loop(func() bool { return sh.test(cmd.Cond...) != cmd.Until }, cmd.Do)
	case *syntax.ForClause:
		sh.forLoop(cmd)
	case *syntax.CaseClause:
		sh.caseClause(cmd)
	case *syntax.TimeClause:
		sh.timeClause(cmd)
	default:
		sh.discard("coproc is not supported")
	}
}

// loop runs body for as long as next says.
func (sh *shell) loop(next func() bool, body []*syntax.Stmt) {
	sh.loops++
	defer func() { sh.loops-- }()
	status := 0
	for more := true; more; {
		kind := sh.catch(jumpBreak|jumpContinue, func() {
			sh.step()
			defer sh.unreserve(sh.scratch)
			more = next()
			if more {
				sh.stmts(body)
				status = sh.status
			}
		})
		if kind != 0 {
			sh.jump.levels--
			if sh.jump.levels > 0 {
				sh.leave(kind, 0)
			}
			status, more = 0, kind == jumpContinue
		}
	}
	sh.status = status
}

func (sh *shell) forLoop(cmd *syntax.ForClause) {
	if cmd.Select {
		sh.discard("select is not supported")
	}
	switch head := cmd.Loop.(type) {
	case *syntax.WordIter:
		items := sh.params
		if head.InPos.IsValid() {
			items = sh.fields(head.Items...)
		}
		sh.loop(func() bool {
			if len(items) == 0 {
				return false
			}
			sh.set(head.Name.Value, items[0])
			items = items[1:]
			return true
		}, cmd.Do)
	case *syntax.CStyleLoop:
		advance := head.Init
		sh.loop(func() bool {
			sh.calculate(advance)
			advance = head.Post
			return head.Cond == nil || sh.calculate(head.Cond) != 0
		}, cmd.Do)
	}
}

func (sh *shell) caseClause(cmd *syntax.CaseClause) {
	word, falling, ran := sh.literal(cmd.Word), false, false
	matches := func(pattern *syntax.Word) bool {
		return sh.match(sh.pattern(pattern), word, sh.options&noCaseMatch != 0)
	}
	for _, item := range cmd.Items {
		if falling || slices.ContainsFunc(item.Patterns, matches) {
			sh.stmts(item.Stmts)
			ran, falling = true, item.Op == syntax.Fallthrough
			if item.Op == syntax.Break {
				break
			}
		}
	}
	if !ran {
		sh.status = 0
	}
}

// timeClause reports only the time that passed: goroutines have no CPU time of their own.
func (sh *shell) timeClause(cmd *syntax.TimeClause) {
	began := time.Now()
	if cmd.Stmt != nil {
		sh.stmt(cmd.Stmt)
	}
	if took := time.Since(began); cmd.PosixFormat {
		fmt.Fprintf(sh.writer(2), "real %.2f\n", took.Seconds())
	} else {
		fmt.Fprintf(sh.writer(2), "\nreal\t%dm%.3fs\n", took/time.Minute, (took % time.Minute).Seconds())
	}
}
