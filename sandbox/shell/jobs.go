package shell

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// job is a subshell that runs beside its parent.
type task struct {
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
		sub.replaceStream(0, newStream(stream.Null{}, nil))
	}
	sh.detach(sub, func() { sub.foreground(stmt) })
	sh.status = 0
}

func (sh *shell) detach(sub *shell, body func()) {
	ctx, kill := context.WithCancel(sh.root)
	j := &task{pid: sub.ownPID, kill: kill, done: make(chan struct{})}
	if len(sh.jobs) >= maxJobs {
		sh.jobs = slices.DeleteFunc(sh.jobs, (*task).ended)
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

func (j *task) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

func (sh *shell) await(j *task) int {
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

// awaitAny waits for whichever job ends first, and forgets it.
func (sh *shell) awaitAny() int {
	if len(sh.jobs) == 0 {
		return sandbox.StatusNotFound
	}
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(sh.ctx.Done())}}
	for _, j := range sh.jobs {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(j.done)})
	}
	i, _, _ := reflect.Select(cases)
	sh.step()
	j := sh.jobs[i-1]
	sh.jobs = slices.Delete(sh.jobs, i-1, i)
	return sh.await(j)
}

func (sh *shell) findJob(id string) *task {
	for i, j := range sh.jobs {
		if id == strconv.Itoa(j.pid) || id == "%"+strconv.Itoa(i+1) {
			return j
		}
	}
	return nil
}

func (sh *shell) wait(args []string) (status int) {
	flags, args := sh.flags(args, "n")
	if flags.has('n') {
		return sh.awaitAny()
	}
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
		traps := sh.traps
		if sh.outerTraps != nil {
			traps = sh.outerTraps
		}
		for i, name := range append(slices.Clone(signals), "ERR") {
			if action, ok := traps[name]; ok && (len(args) == 0 || slices.Contains(args, name)) {
				if i > 0 && name != "ERR" {
					name = "SIG" + name
				}
				lines = append(lines, "trap -- "+singleQuote(action)+" "+name)
			}
		}
		return sh.printLines(lines)
	}
	action := "-"
	sh.outerTraps = nil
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
		sh.keep(int64(len(action) - len(sh.traps[name])))
		sh.traps[name] = action
		if action == "-" {
			delete(sh.traps, name)
		}
	}
	return status
}
