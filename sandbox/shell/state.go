package shell

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// shell is one shell or subshell. Only one goroutine uses it at a time.
type shell struct {
	*family
	ctx  context.Context
	proc *sandbox.Process // see process
	fds  map[int]*openFile

	name      string // $0
	params    []string
	scopes    []scope
	functions map[string]*syntax.FuncDecl
	exports   []string // the functions that go to other shells
	options   option
	traps     map[string]string
	// outerTraps are what a subshell lists, but never runs, until it sets a trap. $(trap -p) relies on that.
	outerTraps map[string]string
	dir        string // the working directory as it was spelled
	dirStack   []string
	jobs       []*task
	lastJob    int
	started    time.Time

	status        int
	pipeStatus    []int
	substitution  int // the status of the current command's last $(...)
	line          uint
	lineOffset    uint         // of the text that eval or a trap is running
	calls         []string     // function names, outermost first
	sources       []string     // script names, outermost first
	current       *syntax.Stmt // $BASH_COMMAND
	ownPID        int          // $BASHPID
	lastWord      string       // $_
	builtin       string       // the one that is running, for messages
	sourcing      int          // how many of them return could leave
	loops         int          // that break could leave
	tested        int          // above 0, a failure is being tested and is no error
	subshells     int
	optionOffset  int // of getopts, within an argument
	keepStreams   bool
	trappedStatus int // as it was when the running trap began
	inTrap        bool

	jump       jump
	nesting    int
	held       int64 // charged for variables and functions
	paramsSize int64 // the part of held that is for what set gave this call
	scratch    int64 // charged for the commands in progress
	opened     []int // descriptors of the process substitutions of those commands
}

// family is what a shell shares with its subshells.
type family struct {
	root       context.Context // outlasts any subshell
	memory     *atomic.Int64
	background sync.WaitGroup
	patterns   patternCache
	pid        int
	fromString bool // bash -c
	standalone bool // a builtin run as a program
}

// inheritance is what a shell hands to the shells that it starts as programs.
type inheritance struct {
	memory    *atomic.Int64
	nesting   int
	functions map[string]*syntax.FuncDecl
}

type inheritanceKey struct{}

var lastPID atomic.Int32

func newPID() int { return 1000 + int(lastPID.Add(1)) }

// start runs body in a new shell, and waits for the jobs that it leaves behind.
func start(ctx context.Context, p *sandbox.Process, body func(*shell)) int {
	from, ok := ctx.Value(inheritanceKey{}).(inheritance)
	if !ok {
		from.memory = new(atomic.Int64)
	}
	sh := &shell{
		family:  &family{root: ctx, memory: from.memory, pid: newPID()},
		started: time.Now(),
		ctx:     ctx, proc: p.Child(p.Args...), name: p.Args[0], nesting: from.nesting, options: defaultOptions,
		fds:       map[int]*openFile{0: newStream(p.Stdin, nil), 1: newStream(p.Stdout, nil), 2: newStream(p.Stderr, nil)},
		scopes:    []scope{{vars: map[string]*variable{}}},
		functions: map[string]*syntax.FuncDecl{}, traps: map[string]string{},
	}
	sh.ownPID = sh.pid
	maps.Copy(sh.functions, from.functions)
	sh.exports = slices.Collect(maps.Keys(from.functions))
	for fd, file := range p.Files {
		sh.fds[fd] = newStream(file, nil)
	}
	defer sh.background.Wait()
	defer sh.release()
	return sh.live(func() {
		sh.importEnvironment()
		body(sh)
	})
}

func (sh *shell) importEnvironment() {
	for _, pair := range sh.proc.Env {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "IFS" && name != "" {
			sh.set(name, value)
			sh.writable(name).attrs |= exported
		}
	}
	sh.dir = sh.proc.Dir
	if pwd := sh.get("PWD"); path.IsAbs(pwd) {
		if resolved, _ := sh.proc.FS.Resolve(pwd); resolved == sh.dir {
			sh.dir = path.Clean(pwd)
		}
	}
	sh.set("PWD", sh.dir)
	sh.writable("PWD").attrs |= exported
	for name, value := range map[string]string{
		"IFS": " \t\n", "OPTIND": "1", "PS4": "+ ", "PATH": sandbox.DefaultPath, "BASH": "/usr/bin/bash",
		"BASH_VERSION": "5.2.0(1)-release", "OSTYPE": "linux-gnu",
	} {
		if sh.find(name) == nil {
			sh.set(name, value)
		}
	}
}

// live runs the whole life of a shell or subshell and returns its exit status.
func (sh *shell) live(body func()) int {
	sh.catch(anyJump, body)
	if action := sh.traps["EXIT"]; action != "" && sh.ctx.Err() == nil {
		sh.catch(anyJump, func() { sh.runTrap(action) })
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
func (sh *shell) fork(detached bool) *shell {
	size := sh.forkCost(detached)
	sh.reserve(size)
	sh.scratch -= size // the subshell gives it back
	sub := *sh
	sub.proc = sh.proc.Child(sh.proc.Args...)
	sub.fds, sub.functions = maps.Clone(sh.fds), maps.Clone(sh.functions)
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
	sub.traps = map[string]string{}
	if sh.outerTraps == nil && len(sh.traps) > 0 {
		sub.outerTraps = maps.Clone(sh.traps)
	}
	if sh.options&errTrace != 0 {
		sub.traps["ERR"] = sh.traps["ERR"]
	}
	sub.calls, sub.sources, sub.dirStack = slices.Clone(sh.calls), slices.Clone(sh.sources), slices.Clone(sh.dirStack)
	sub.jobs, sub.opened, sub.held, sub.paramsSize, sub.loops = nil, nil, 0, 0, 0
	sub.scratch, sub.ownPID = size, newPID()
	sub.subshells++
	return &sub
}

// forkCost counts the values too for a detached subshell, which may outlive them in its parent.
func (sh *shell) forkCost(detached bool) int64 {
	size := int64(len(sh.functions)+len(sh.fds)) * stringOverhead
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

// A jump leaves the commands in progress, as a panic that catch stops.
type jump struct {
	kind   jumpKind
	levels int // of loops
}

type jumpKind uint8

const (
	jumpBreak jumpKind = 1 << iota
	jumpContinue
	jumpReturn
	jumpDiscard // the rest of the command line, after an error in an expansion
	jumpExit
	anyJump = 1<<iota - 1
)

func (sh *shell) leave(kind jumpKind, status int) {
	sh.jump.kind, sh.status = kind, status
	panic(&sh.jump)
}

// catch runs body, and returns the kind of jump that left it if that is one of kinds.
func (sh *shell) catch(kinds jumpKind, body func()) (caught jumpKind) {
	nesting, tested, builtin := sh.nesting, sh.tested, sh.builtin
	defer func() {
		if sh.jump.kind&kinds != 0 {
			_ = recover()
			caught, sh.jump.kind = sh.jump.kind, 0
			sh.nesting, sh.tested, sh.builtin = nesting, tested, builtin
		}
	}()
	body()
	return 0
}

// process returns the shell's process, with the streams that are in force.
func (sh *shell) process() *sandbox.Process {
	p := sh.proc
	p.Stdin, p.Stdout, p.Stderr, p.Files = sh.reader(0), sh.writer(1), sh.writer(2), nil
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
