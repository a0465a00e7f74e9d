package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// Limits. Passing one ends the whole sandbox.Cmd with sandbox.ErrLimit.
const (
	// MaxMemory bounds the bytes in the variables, functions and expanded words of all the shells
	// of one Cmd.
	MaxMemory = 256 << 20
	// MaxNesting bounds how deep commands, calls and expressions lie inside each other.
	MaxNesting = 4000
	// MaxCommandSize bounds the text of one command, with its here-documents.
	MaxCommandSize = 4 << 20
)

const (
	stringOverhead = 64   // what is charged for a string besides its bytes
	stepsPerYield  = 1024 // on js, timers fire only when a busy goroutine yields
)

// shell is one shell or subshell. Only one goroutine uses it at a time.
type shell struct {
	*family
	ctx  context.Context
	proc *sandbox.Process // see process
	fds  map[int]*stream

	name      string // $0
	params    []string
	scopes    []scope
	functions map[string]*syntax.FuncDecl
	exports   []string // the functions that go to other shells
	options   option
	traps     map[string]string
	dir       string // the working directory as it was spelled
	dirStack  []string
	jobs      []*job
	lastJob   int
	started   time.Time

	status       int
	pipeStatus   []int
	substitution int // the status of the current command's last $(...)
	line         uint
	lineOffset   uint     // of the text that eval or a trap is running
	calls        []string // function names, outermost first
	sources      []string // script names, outermost first
	lastWord     string   // $_
	builtin      string   // the one that is running, for messages
	sourcing     int      // how many of them return could leave
	loops        int      // that break could leave
	tested       int      // above 0, a failure is being tested and is no error
	subshells    int
	optionOffset int // of getopts, within an argument
	keepStreams  bool
	inTrap       bool

	jump       jump
	nesting    int
	steps      uint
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
		fds:       map[int]*stream{0: newStream(p.Stdin, nil), 1: newStream(p.Stdout, nil), 2: newStream(p.Stderr, nil)},
		scopes:    []scope{{vars: map[string]*variable{}}},
		functions: map[string]*syntax.FuncDecl{}, traps: map[string]string{},
	}
	maps.Copy(sh.functions, from.functions)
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
	sh.reserve(sh.forkCost(detached))
	sub := *sh
	sub.proc = sh.proc.Child(sh.proc.Args...)
	sub.fds, sub.functions = maps.Clone(sh.fds), maps.Clone(sh.functions)
	for _, s := range sub.fds {
		s.hold()
	}
	sub.scopes = slices.Clone(sh.scopes)
	for i := range sub.scopes {
		vars := maps.Clone(sub.scopes[i].vars)
		if sub.scopes[i].vars = vars; detached {
			for name, v := range vars {
				vars[name] = v.clone(&sub)
			}
		}
	}
	sub.traps = map[string]string{}
	if sh.options&errTrace != 0 {
		sub.traps["ERR"] = sh.traps["ERR"]
	}
	sub.calls, sub.sources, sub.dirStack = slices.Clone(sh.calls), slices.Clone(sh.sources), slices.Clone(sh.dirStack)
	sub.jobs, sub.opened, sub.held, sub.paramsSize, sub.loops = nil, nil, 0, 0, 0
	sub.scratch = sh.forkCost(detached)
	sh.scratch -= sub.scratch
	sub.subshells++
	return &sub
}

func (sh *shell) forkCost(detached bool) int64 {
	count := len(sh.functions) + len(sh.fds)
	for _, s := range sh.scopes {
		count += 1 + len(s.vars)
		if detached {
			for _, v := range s.vars {
				count += len(v.list) + len(v.table)
			}
		}
	}
	return int64(count) * stringOverhead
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

// step is called by everything that can go on for long.
func (sh *shell) step() {
	if sh.steps++; sh.steps%stepsPerYield == 0 {
		runtime.Gosched()
	}
	if sh.ctx.Err() != nil {
		sh.leave(jumpExit, sandbox.StatusKilled)
	}
}

// descend is called by everything that can recurse, and is undone by ascend or catch.
func (sh *shell) descend() {
	sh.step()
	if sh.nesting++; sh.nesting > MaxNesting {
		sh.exceed("commands or expressions nested more than %d deep", MaxNesting)
	}
}

func (sh *shell) ascend() { sh.nesting-- }

func (sh *shell) exceed(format string, args ...any) {
	sh.proc.Abort(fmt.Errorf("%w: %s", sandbox.ErrLimit, fmt.Sprintf(format, args...)))
	sh.leave(jumpExit, sandbox.StatusKilled)
}

// reserve charges for memory that the current command is about to use.
func (sh *shell) reserve(bytes int64) { sh.charge(&sh.scratch, bytes) }

// keep charges for a change in memory that outlasts the command.
func (sh *shell) keep(bytes int64) { sh.charge(&sh.held, max(bytes, -sh.held)) }

func (sh *shell) charge(account *int64, bytes int64) {
	*account += bytes
	if sh.memory.Add(bytes) > MaxMemory && bytes > 0 {
		sh.exceed("more than %d MiB in shell variables and words", MaxMemory>>20)
	}
}

// unreserve gives back what was reserved since scratch was mark.
func (sh *shell) unreserve(mark int64) { sh.charge(&sh.scratch, min(0, mark-sh.scratch)) }

func cost(s string) int64 { return int64(len(s)) + stringOverhead }

// process returns the shell's process, with the streams that are in force.
func (sh *shell) process() *sandbox.Process {
	p := sh.proc
	p.Stdin, p.Stdout, p.Stderr, p.Files = sh.reader(0), sh.writer(1), sh.writer(2), nil
	for fd, s := range sh.fds {
		if fd > 2 {
			if p.Files == nil {
				p.Files = map[int]any{}
			}
			p.Files[fd] = s.file
		}
	}
	return p
}

// errorf prints a message as bash does, and returns 1.
func (sh *shell) errorf(format string, args ...any) int {
	where := ""
	if sh.line > 0 {
		where = "line " + strconv.Itoa(int(sh.line)) + ": "
	}
	if sh.builtin != "" && !sh.standalone {
		where += sh.builtin + ": "
	}
	sh.reporter(sh.name).Errorf("%s%s", where, fmt.Sprintf(format, args...))
	return 1
}

func (sh *shell) reporter(name string) *sandbox.Process {
	return &sandbox.Process{Args: []string{name}, Stderr: sh.writer(2)}
}

// usage is errorf for a command that was called wrongly.
func (sh *shell) usage(format string, args ...any) int { return 1 + sh.errorf(format, args...) }

// fail prints an error about subject, and returns 1.
func (sh *shell) fail(err error, subject string) int {
	sh.step()
	if errors.Is(err, syscall.EACCES) {
		return sh.reporter(cmp.Or(sh.builtin, sh.name)).Fail(err, "")
	}
	return sh.errorf("%s: %s", subject, sandbox.Describe(err))
}

// discard reports an error that ends the current command line.
func (sh *shell) discard(format string, args ...any) {
	sh.leave(jumpDiscard, sh.errorf(format, args...))
}

// misuse ends a builtin that was called wrongly.
func (sh *shell) misuse(format string, args ...any) { sh.leave(jumpDiscard, sh.usage(format, args...)) }

// fatal reports an error that ends a script.
func (sh *shell) fatal(format string, args ...any) {
	status := sh.errorf(format, args...)
	if sh.fromString && sh.subshells == 0 && sh.options&errExit == 0 {
		status = sandbox.StatusNotFound
	}
	if sh.options&interactive != 0 {
		sh.leave(jumpDiscard, status)
	}
	sh.leave(jumpExit, status)
}

// print writes a builtin's output and returns its status. A reader that has gone ends the shell,
// as SIGPIPE would.
func (sh *shell) print(text string) int {
	_, err := io.WriteString(sh.writer(1), text)
	switch {
	case err == nil:
		return 0
	case sandbox.BrokenPipe(err):
		sh.leave(jumpExit, sandbox.StatusBrokenPipe)
	}
	return sh.fail(err, "write error")
}

func (sh *shell) printLines(lines []string) int {
	if len(lines) == 0 {
		return 0
	}
	return sh.print(strings.Join(lines, "\n") + "\n")
}
