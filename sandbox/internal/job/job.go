// Package job holds what all the processes of one sandbox.Cmd share: its limits, its work in the
// background and its Ctrl-C. The job travels in the context that each of them is given.
package job

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"
)

// ErrLimit is wrapped by the cause of a job that was ended for passing a limit.
var ErrLimit = errors.New("limit exceeded")

// A Job is one command line, with all that it starts.
type Job struct {
	// Context outlasts the command, for as long as anything goes on in the background.
	Context context.Context
	Abort   context.CancelCauseFunc
	Table   *Table
	// Commands yields the names of the sandbox's own.
	Commands iter.Seq[string]
	// Interrupt is what Ctrl-C does, if an interactive shell has said.
	Interrupt atomic.Pointer[context.CancelFunc]
	// Charge, if not nil, is sandbox.Options.Charge.
	Charge func(bytes int64) error

	held         atomic.Int64 // in all accounts, if there is a Charge
	maxProcesses int
	running      atomic.Int64
	users        atomic.Int64 // the command, and each piece of work in the background
	done         chan struct{}
	err          error
}

type key struct{}

// Start returns a new job, which lasts until Release.
func Start(ctx context.Context, table *Table, maxProcesses int) *Job {
	j := &Job{Table: table, maxProcesses: maxProcesses, done: make(chan struct{})}
	j.Context, j.Abort = context.WithCancelCause(context.WithValue(ctx, key{}, j))
	j.users.Store(1)
	return j
}

// Of returns the job of a process's context.
func Of(ctx context.Context) *Job { return ctx.Value(key{}).(*Job) }

// Go runs work that may outlast the command.
func (j *Job) Go(work func()) {
	j.users.Add(1)
	go func() {
		defer j.Release()
		work()
	}()
}

// Release says that the command has ended. The job ends with the last of its work.
func (j *Job) Release() {
	left := j.users.Add(-1)
	if left == 0 {
		j.err = context.Cause(j.Context)
		j.Abort(nil)
		j.hold(-j.held.Load())
		close(j.done)
	}
}

// Wait waits for the end of the job, and returns the cause if it was cut short.
func (j *Job) Wait() error {
	<-j.done
	return j.err
}

// Exceed ends the whole job, and names the limit that it passed.
func (j *Job) Exceed(format string, args ...any) {
	j.Abort(fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...)))
}

// Enter counts a process or subshell until Leave. One too many ends the job.
func (j *Job) Enter() {
	running := j.running.Add(1)
	if running > int64(j.maxProcesses) {
		j.Exceed("more than %d processes", j.maxProcesses)
	}
}

// Leave undoes Enter.
func (j *Job) Leave() { j.running.Add(-1) }
