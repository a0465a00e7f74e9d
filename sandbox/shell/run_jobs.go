package shell

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/chardev"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// A task is a subshell that runs beside its parent.
type task struct {
	parent  *shell
	number  int            // as in %1; 0 for a process substitution
	command syntax.Command // nil for that too
	inbox   *job.Inbox
	done    chan struct{}
	status  int
}

// maxJobs is how many jobs a shell remembers before it forgets those that have ended.
const maxJobs = 4096

func (sh *shell) startJob(command syntax.Command) {
	sub := sh.fork(sh.background, true)
	if sub.fds[0] != nil && sub.fds[0].close == nil { // the caller's input stays with the foreground
		sub.replaceStream(0, newStream(chardev.Null{}, nil))
	}
	sh.detach(sub, command, func() { sub.finishWith(command) })
	sh.status = 0
}

func (sh *shell) startCoprocess(c *syntax.Coproc) {
	sub := sh.fork(sh.background, true)
	fromJob, jobOutput := newPipe()
	jobInput, toJob := newPipe()
	sub.replaceStream(0, jobInput)
	sub.replaceStream(1, jobOutput)
	sh.detach(sub, c, func() { sub.finishWith(c.Command) })
	var numbers []string
	for _, end := range []*openFile{fromJob, toJob} {
		fd := sh.highDescriptor()
		sh.fds[fd] = end
		numbers = append(numbers, strconv.Itoa(fd))
	}
	sh.setArray(c.Name, numbers)
	sh.set(c.Name+"_PID", strconv.Itoa(sh.lastJob))
	sh.status = 0
}

func (sh *shell) detach(sub *shell, command syntax.Command, body func()) {
	if len(sh.jobs) >= maxJobs {
		sh.jobs = slices.DeleteFunc(sh.jobs, (*task).ended)
	}
	t := &task{parent: sh, command: command, inbox: sub.inbox, done: make(chan struct{})}
	if command != nil {
		t.number = 1
		if current := sh.findJob("%+"); current != nil {
			t.number = current.number + 1
		}
	}
	sh.jobs, sh.lastJob, sub.jobs = append(sh.jobs, t), t.inbox.PID, nil
	started := make(chan struct{})
	sh.hasJobs.Store(true)
	sh.running.Add(1)
	sh.job.Go(func() {
		defer sub.running.Done()
		defer close(t.done)
		close(started)
		t.status = sub.run(body)
	})
	<-started // or a loop could make goroutines faster than they are counted
}

func (t *task) ended() bool {
	select {
	case <-t.done:
		return true
	default:
		return false
	}
}

// findJob returns the job with a pid, or with a name such as %1, %+, %- or %sleep, or nil.
func (sh *shell) findJob(id string) *task {
	name, isName := strings.CutPrefix(id, "%")
	seen := 0
	for _, t := range slices.Backward(sh.jobs) {
		switch {
		case !isName:
			if id == strconv.Itoa(t.inbox.PID) {
				return t
			}
		case t.number == 0:
		case name == "" || name == "%" || name == "+" || name == strconv.Itoa(t.number):
			return t
		case name == "-":
			seen++
			if seen == 2 {
				return t
			}
		case name[0] == '?' && strings.Contains(sh.sourceText(t.command), name[1:]),
			name[0] > '9' && strings.HasPrefix(sh.sourceText(t.command), name):
			return t
		}
	}
	return nil
}

// awaitAny waits for whichever of tasks ends first. A signal with a trap ends the builtin instead.
func (sh *shell) awaitAny(tasks ...*task) *task {
	receive := func(channel any) reflect.SelectCase {
		return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(channel)}
	}
	cases := []reflect.SelectCase{receive(sh.ctx.Done()), receive(sh.inbox.Wake)}
	for _, t := range tasks {
		cases = append(cases, receive(t.done))
	}
	for {
		chosen, _, _ := reflect.Select(cases)
		sh.step()
		if pending := sh.inbox.Pending(); pending != 0 {
			sh.leave(jumpFail, 128+pending)
		}
		if chosen >= 2 {
			return tasks[chosen-2]
		}
	}
}

// forgetJob takes a job off the list that jobs prints. Its pid still gives its status.
func (sh *shell) forgetJob(t *task) {
	if i := slices.Index(sh.jobs, t); i >= 0 {
		sh.jobs[i] = &task{parent: t.parent, inbox: t.inbox, done: t.done, status: t.status}
	}
}
