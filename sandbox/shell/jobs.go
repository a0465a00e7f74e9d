package shell

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// run runs body in a subshell from fork, as a process of its own, and returns its status.
func (sh *shell) run(ctx context.Context, body func()) int {
	defer sh.release()
	return sh.process().Call(ctx, func(ctx context.Context, _ *sandbox.Process) int {
		sh.ctx = ctx
		return sh.live(body)
	})
}

// pipe returns the ends of a pipe. Whoever waits on it is released when the shell is ended.
func (sh *shell) pipe() (r, w *stream) {
	reader, writer := sandbox.Pipe()
	stop := context.AfterFunc(sh.root, func() { reader.Close() })
	return newStream(reader, func() { stop(); reader.Close() }), newStream(writer, func() { writer.Close() })
}

func (sh *shell) pipeline(cmd *syntax.BinaryCmd) {
	type stage struct {
		*syntax.Stmt
		withStderr bool
	}
	stages := []stage{{Stmt: cmd.Y}}
	for {
		left, ok := cmd.X.Cmd.(*syntax.BinaryCmd)
		if !ok {
			stages = append(stages, stage{cmd.X, cmd.Op == syntax.PipeAll})
			break
		}
		stages, cmd = append(stages, stage{left.Y, cmd.Op == syntax.PipeAll}), left
	}
	slices.Reverse(stages)

	statuses := make([]int, len(stages))
	var running sync.WaitGroup
	var input *stream
	defer func() { // only if a fork passed a limit is there anything left to do
		input.drop()
		running.Wait()
	}()
	for i, stage := range stages {
		sub := sh.fork(false)
		if input != nil {
			sub.replaceStream(0, input)
		}
		if input = nil; i < len(stages)-1 {
			var output *stream
			input, output = sh.pipe()
			if sub.replaceStream(1, output); stage.withStderr {
				sub.replaceStream(2, output.hold())
			}
		}
		running.Go(func() { statuses[i] = sub.run(sub.ctx, func() { sub.stmt(stage.Stmt) }) })
	}
	running.Wait()
	sh.step()
	sh.pipeStatus = statuses
	for i, status := range statuses {
		if i == 0 || status != 0 || sh.options&pipeFail == 0 {
			sh.status = status
		}
	}
}

// substitute returns the output of $(...).
func (sh *shell) substitute(node *syntax.CmdSubst) string {
	r, w := sh.pipe()
	defer r.drop()
	sub := sh.fork(false)
	if sub.replaceStream(1, w); sh.options&inheritErrExit == 0 {
		sub.options &^= errExit
	}
	done := make(chan int, 1)
	go func() { done <- sub.run(sub.ctx, func() { sub.substitutionBody(node.Stmts) }) }()
	defer func() { // sub reads the variables of sh, which must not go on without it
		r.close()
		sh.substitution = <-done
		if sh.jump.kind == 0 {
			sh.status = sh.substitution
		}
	}()
	out, _ := sh.readAll(r.file.(io.Reader)) // a pipe fails only when the shell is ended
	return strings.TrimRight(strings.ReplaceAll(out, "\x00", ""), "\n")
}

func (sh *shell) substitutionBody(stmts []*syntax.Stmt) {
	if len(stmts) != 1 || stmts[0].Cmd != nil || len(stmts[0].Redirs) != 1 || stmts[0].Redirs[0].Op != syntax.RdrIn {
		sh.stmts(stmts)
		return
	}
	if sh.status = 1; sh.redirect(stmts[0].Redirs, nil) { // $(<file)
		if _, err := io.Copy(sh.writer(1), sh.reader(0)); err != nil {
			sh.fail(err, "read error")
			return
		}
		sh.status = 0
	}
}

// substituteProcess starts <(...) or >(...) and returns the path of its pipe.
func (sh *shell) substituteProcess(node *syntax.ProcSubst) string {
	sub := sh.fork(true)
	ours, theirs := sh.pipe()
	if node.Op == syntax.CmdIn {
		sub.replaceStream(1, theirs)
	} else {
		ours, theirs = theirs, ours
		sub.replaceStream(0, theirs)
	}
	sh.detach(sub, func() { sub.stmts(node.Stmts) })
	fd := sh.freeDescriptor(63)
	sh.fds[fd], sh.opened = ours, append(sh.opened, fd)
	return "/dev/fd/" + strconv.Itoa(fd)
}

func (sh *shell) closeSubstitutions(keep int) {
	for _, fd := range sh.opened[keep:] {
		sh.replaceStream(fd, nil)
	}
	sh.opened = sh.opened[:keep]
}

// job is a subshell that runs beside its parent.
type job struct {
	pid    int
	kill   func()
	done   chan struct{}
	status int
	signal int // that it was killed with
}

// maxJobs is how many jobs a shell remembers before it forgets those that have ended.
const maxJobs = 4096

func (sh *shell) startJob(stmt *syntax.Stmt) {
	sub := sh.fork(true)
	if sub.fds[0] != nil && sub.fds[0].close == nil { // the caller's input stays with the foreground
		sub.replaceStream(0, newStream(strings.NewReader(""), nil))
	}
	sh.detach(sub, func() { sub.foreground(stmt) })
	sh.status = 0
}

func (sh *shell) detach(sub *shell, body func()) {
	ctx, kill := context.WithCancel(sh.root)
	j := &job{pid: newPID(), kill: kill, done: make(chan struct{})}
	if len(sh.jobs) >= maxJobs {
		sh.jobs = slices.DeleteFunc(sh.jobs, (*job).ended)
	}
	sh.jobs, sh.lastJob = append(sh.jobs, j), j.pid
	started := make(chan struct{})
	sh.background.Go(func() {
		defer close(j.done)
		defer kill()
		close(started)
		j.status = sub.run(ctx, body)
	})
	<-started // or a loop could make goroutines faster than they are counted
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (sh *shell) await(j *job) int {
	select {
	case <-j.done:
	case <-sh.ctx.Done():
		sh.leave(jumpExit, sandbox.StatusKilled)
	}
	if j.signal != 0 && j.status == sandbox.StatusKilled {
		return 128 + j.signal
	}
	return j.status
}

func (sh *shell) findJob(id string) *job {
	for i, j := range sh.jobs {
		if id == strconv.Itoa(j.pid) || id == "%"+strconv.Itoa(i+1) {
			return j
		}
	}
	return nil
}

func (sh *shell) wait(args []string) (status int) {
	_, args = sh.flags(args, "")
	if len(args) == 0 {
		for _, j := range sh.jobs {
			sh.await(j)
		}
		sh.jobs = nil
	}
	for _, id := range args {
		if j := sh.findJob(id); j != nil {
			status = sh.await(j)
		} else {
			sh.errorf("pid %s is not a child of this shell", id)
			status = sandbox.StatusNotFound
		}
	}
	return status
}

// signals are the names that trap and kill know, by number.
var signals = strings.Fields("EXIT HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM")

func signalNumber(name string) int {
	if n, err := strconv.Atoi(name); err == nil && n < len(signals) {
		return n
	}
	return slices.Index(signals, strings.TrimPrefix(strings.ToUpper(name), "SIG"))
}

// kill ends jobs. No signal can be caught.
func (sh *shell) kill(args []string) (status int) {
	name := "TERM"
	if len(args) > 1 && args[0] == "-s" {
		name, args = args[1], args[2:]
	} else if len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name, args = args[0][1:], args[1:]
	}
	signal := signalNumber(name)
	if signal < 0 {
		return sh.errorf("%s: invalid signal specification", name)
	}
	if len(args) == 0 {
		return sh.usage("usage: kill [-SIGNAL] JOB...")
	}
	for _, id := range args {
		if j := sh.findJob(id); j == nil || j.ended() {
			status = sh.errorf("(%s) - No such process", id)
		} else if signal != 0 {
			j.signal = signal
			j.kill()
		}
	}
	return status
}

func (sh *shell) trap(args []string) (status int) {
	flags, args := sh.flags(args, "p")
	if flags.has('p') || len(args) == 0 {
		var lines []string
		for i, name := range append(slices.Clone(signals), "ERR") {
			if action, ok := sh.traps[name]; ok && (len(args) == 0 || slices.Contains(args, name)) {
				if i > 0 && name != "ERR" {
					name = "SIG" + name
				}
				lines = append(lines, "trap -- "+singleQuote(action)+" "+name)
			}
		}
		return sh.printLines(lines)
	}
	action := "-"
	if len(args) > 1 {
		action, args = args[0], args[1:]
	}
	for _, name := range args {
		if n := signalNumber(name); n >= 0 {
			name = signals[n]
		} else if name != "ERR" {
			status = sh.errorf("%s: invalid signal specification", name)
			continue
		}
		if sh.traps[name] = action; action == "-" {
			delete(sh.traps, name)
		}
	}
	return status
}
