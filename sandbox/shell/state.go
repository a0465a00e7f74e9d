package shell

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
	"github.com/vfsmirror/vfsmirror/sandbox/shell/internal/syntax"
)

// shell is one shell or subshell. Only one goroutine uses it at a time.
type shell struct {
	*family
	ctx       context.Context
	proc      *sandbox.Process // see process
	connected connection
	inbox     *job.Inbox
	fds       map[int]*openFile

	name      string // $0
	params    []string
	scopes    []scope
	functions map[string]*function
	aliases   map[string]string
	options   options
	traps     map[signal]string
	// outerTraps are what a subshell lists, but never runs, until it sets a trap. $(trap -p) relies on that.
	outerTraps map[signal]string
	dir        string   // the working directory as it was spelled
	dirStack   []string // the top is first
	jobs       []*task
	lastJob    int
	started    time.Time
	random     uint32 // the state behind $RANDOM, or 0 before its first use
	patterns   patternCache
	ascii      string // the last long text that was found to be ASCII

	status        int
	pipeStatus    []int
	substitution  int // the status of the current command's last $(...)
	line          int
	frames        []frame        // the calls and sourced files in progress, outermost first
	current       syntax.Command // $BASH_COMMAND
	last          syntax.Command // after which a subshell has nothing left to do
	lastWord      string         // $_
	builtin       string         // the one that is running, for messages
	loops         int            // that break could leave
	tested        int            // above 0, a failure is being tested and is no error
	subshells     int
	traceDepth    int // how many evals and substitutions are in progress
	optionOffset  int // of getopts, within an argument
	keepStreams   bool
	trappedStatus int    // as it was when the running trap began
	runningTraps  uint64 // a bit for each signal

	jump       jump
	nesting    int
	held       int64 // charged for variables and functions
	paramsSize int64 // the part of held that is for what set gave this call
	scratch    int64 // charged for the commands in progress
	opened     []int // descriptors of the process substitutions of those commands
}

// family is what a shell shares with its subshells.
type family struct {
	job        *job.Job
	root       context.Context // of the shell itself
	background context.Context // of its jobs
	running    sync.WaitGroup  // counts those
	killJobs   context.CancelFunc
	hasJobs    atomic.Bool
	inbox      *job.Inbox // $$
	memory     *job.Account
	invokedAs  string // "c" for bash -c, and "s" for a script on the standard input
	startFile  string // from BASH_ENV or --rcfile
	standalone bool   // a builtin run as a program
}

// A frame is a call of a function, a sourced file, or the script itself.
type frame struct {
	name       string
	file       string
	callLine   int
	isFunction bool
	canReturn  bool
}

// live runs the whole life of a shell or subshell and returns its exit status.
func (sh *shell) live(body func()) int {
	sh.catch(anyJump, body)
	fatal := sh.inbox.Fatal()
	if fatal != 0 && fatal != job.SignalKill {
		sh.ctx = sh.background // for the trap
	}
	if sh.traps[onExit] != "" && sh.ctx.Err() == nil {
		sh.catch(anyJump, func() { sh.runTrap(onExit) })
	}
	if fatal != 0 {
		return 128 + fatal
	}
	return sh.status
}

// release gives back what an ended shell held.
func (sh *shell) release() {
	for _, s := range sh.fds {
		s.drop()
	}
	sh.memory.Add(-sh.held - sh.scratch)
}

// fork returns a subshell, which must be run. It shares variables with sh until it changes them,
// so sh must wait for it unless it is detached.
func (sh *shell) fork(ctx context.Context, detached bool) *shell {
	size := sh.forkCost(detached)
	sh.reserve(size)
	sh.scratch -= size // the subshell gives it back
	sub := *sh
	sub.proc = sh.proc.Child(sh.proc.Args...)
	sub.inbox, sub.ctx = sh.job.Table.Open(ctx, sh.inbox.Writable)
	sub.fds, sub.functions, sub.aliases = maps.Clone(sh.fds), maps.Clone(sh.functions), maps.Clone(sh.aliases)
	for _, s := range sub.fds {
		s.hold()
	}
	sub.scopes = slices.Clone(sh.scopes)
	for i := range sub.scopes {
		vars := maps.Clone(sub.scopes[i].vars)
		sub.scopes[i].vars = vars
		if detached {
			for name, v := range vars {
				vars[name] = v.clone(&sub)
			}
		}
	}
	sub.inheritTraps()
	sub.frames, sub.dirStack, sub.pipeStatus = slices.Clone(sh.frames), slices.Clone(sh.dirStack), slices.Clone(sh.pipeStatus)
	sub.jobs, sub.opened, sub.patterns = slices.Clone(sh.jobs), nil, patternCache{}
	sub.held, sub.paramsSize, sub.scratch, sub.loops, sub.random = 0, 0, size, 0, 0
	sub.last = nil
	sub.subshells++
	return &sub
}

// forkCost counts the values too for a detached subshell, which may outlive them in its parent.
func (sh *shell) forkCost(detached bool) int64 {
	size := int64(len(sh.functions)+len(sh.aliases)+len(sh.fds)) * stringOverhead
	for _, s := range sh.scopes {
		size += int64(1+len(s.vars)) * stringOverhead
		if detached {
			for _, v := range s.vars {
				size += v.size
			}
		}
	}
	return size
}

// A connection is what the standard streams of a process were made from.
type connection struct {
	ctx                   context.Context
	stdin, stdout, stderr *openFile
}

// process returns the shell's process, with the streams that are in force.
func (sh *shell) process() *sandbox.Process {
	p := sh.proc
	now := connection{sh.ctx, sh.fds[0], sh.fds[1], sh.fds[2]}
	if now != sh.connected {
		p.Stdin, p.Stdout, p.Stderr, sh.connected = sh.reader(0), sh.writer(1), sh.writer(2), now
	}
	p.Files = nil
	for fd, s := range sh.fds {
		if fd > 2 {
			if p.Files == nil {
				p.Files = map[int]any{}
			}
			p.Files[fd] = stream.Until(sh.ctx, s.file)
		}
	}
	return p
}
