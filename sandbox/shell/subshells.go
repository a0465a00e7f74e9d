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
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// run runs body in a subshell from fork, as a process of its own, and returns its status.
func (sh *shell) run(ctx context.Context, body func()) (status int) {
	defer sh.release()
	limits := job.Of(ctx)
	limits.Enter()
	defer limits.Leave()
	defer func() {
		if reason := recover(); reason != nil {
			sh.errorf("internal error: %v", reason)
			status = sandbox.StatusPanic
		}
	}()
	sh.ctx = ctx
	status = sh.live(body) & 0xff
	if ctx.Err() != nil {
		return sandbox.StatusKilled
	}
	return status
}

func newPipe() (r, w *openFile) {
	reader, writer := stream.Pipe()
	return newStream(reader, func() { reader.Close() }), newStream(writer, func() { writer.Close() })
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
	var input *openFile
	defer func() { // only if a fork passed a limit is there anything left to do
		input.drop()
		running.Wait()
	}()
	for i, stage := range stages {
		sub := sh.fork(false)
		if input != nil {
			sub.replaceStream(0, input)
		}
		input = nil
		if i < len(stages)-1 {
			var output *openFile
			input, output = newPipe()
			sub.replaceStream(1, output)
			if stage.withStderr {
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
	r, w := newPipe()
	defer r.drop()
	sub := sh.fork(false)
	sub.replaceStream(1, w)
	if sh.options&inheritErrExit == 0 {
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
	out, _ := sh.readAll(stream.Until(sh.ctx, r.file.(io.Reader))) // a pipe fails only when the shell is ended
	return strings.TrimRight(strings.ReplaceAll(out, "\x00", ""), "\n")
}

func (sh *shell) substitutionBody(stmts []*syntax.Stmt) {
	if len(stmts) != 1 || stmts[0].Cmd != nil || len(stmts[0].Redirs) != 1 || stmts[0].Redirs[0].Op != syntax.RdrIn {
		sh.stmts(stmts)
		return
	}
	sh.status = 1
	if sh.redirect(stmts[0].Redirs, nil) { // $(<file)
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
	ours, theirs := newPipe()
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
