// Package job holds the limits that all the processes of one sandbox.Cmd share. The job travels in
// the context that each of them is given.
package job

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
)

// ErrLimit is wrapped by the cause of a job that was ended for passing a limit.
var ErrLimit = errors.New("limit exceeded")

// A Job is one command line, with all that it starts.
type Job struct {
	abort        context.CancelCauseFunc
	maxProcesses int
	running      atomic.Int64
}

type key struct{}

// Start returns the context of a new job, and the function that ends it.
func Start(ctx context.Context, maxProcesses int) (context.Context, context.CancelCauseFunc) {
	ctx, abort := context.WithCancelCause(ctx)
	return context.WithValue(ctx, key{}, &Job{abort: abort, maxProcesses: maxProcesses}), abort
}

// Of returns the job of a process's context.
func Of(ctx context.Context) *Job { return ctx.Value(key{}).(*Job) }

// Exceed ends the whole job, and names the limit that it passed.
func (j *Job) Exceed(format string, args ...any) {
	j.abort(fmt.Errorf("%w: %s", ErrLimit, fmt.Sprintf(format, args...)))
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
