package sandbox

import (
	"context"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// Exit statuses with a fixed meaning.
const (
	StatusLauncher   = 125 // landlock-run itself failed
	StatusCannotRun  = 126
	StatusNotFound   = 127
	StatusPanic      = 134 // as by SIGABRT
	StatusKilled     = 137 // the context ended, as by SIGKILL
	StatusBrokenPipe = 141 // the reader of the output went away, as by SIGPIPE
)

// A Process is one run of a command.
type Process struct {
	Args  []string    // Args[0] is the name that it was started by
	Env   []string    // NAME=value; shared with the parent, so replace it instead of changing it
	Dir   string      // the absolute working directory; see Chdir
	Umask fs.FileMode // for the command to take out of the modes that it creates with

	// The streams are never nil. One that is redirected to a file of the tree has a Stat method.
	// If a write to Stdout fails, so does the process, whatever its command returns; if the
	// reader has gone, its context ends too.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Files are the descriptors above 2, each an io.Reader, an io.Writer or both. The map is
	// shared with the parent.
	Files map[int]any

	// FS is the tree as this process may use it.
	FS *FS

	sandbox  *Sandbox
	job      *job.Job
	buffered *job.Account // what all the processes of the job have reserved
	reserved int64
}

// Name is the command's name, for messages.
func (p *Process) Name() string { return path.Base(p.Args[0]) }

// Getenv returns the value of an environment variable, or "".
func (p *Process) Getenv(name string) string {
	value, _ := p.LookupEnv(name)
	return value
}

// LookupEnv returns the last value of an environment variable, and whether there is one.
func (p *Process) LookupEnv(name string) (string, bool) {
	for _, pair := range slices.Backward(p.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// UTF8 reports whether the process reads text as UTF-8, which is the default, and not as bytes.
// The first of LC_ALL, LC_CTYPE and LANG that is not empty decides: LC_ALL=C gives bytes.
func (p *Process) UTF8() bool {
	for _, variable := range []string{"LC_ALL", "LC_CTYPE", "LANG"} {
		name := p.Getenv(variable)
		if name != "" {
			name, _, _ = strings.Cut(name, "@")
			_, encoding, _ := strings.Cut(name, ".")
			return strings.EqualFold(encoding, "UTF-8") || strings.EqualFold(encoding, "UTF8")
		}
	}
	return true
}

// Chdir moves Dir, and the start of relative paths in FS, to dir. Dir has symlinks resolved.
func (p *Process) Chdir(dir string) error {
	entry, err := p.FS.Lookup(dir)
	if err == nil {
		err = p.FS.chdir(dir)
	}
	if err != nil {
		return &fs.PathError{Op: "chdir", Path: dir, Err: message.Cause(err)}
	}
	p.Dir = entry.Path
	return nil
}

// Child prepares a process with the grants, directory, environment and streams of p. Change what
// should differ, then call Run.
func (p *Process) Child(argv ...string) *Process {
	child, view := *p, *p.FS
	child.Args, child.FS, view.process = argv, &view, &child
	return &child
}

// Run finds the executable Args[0], runs it and returns its exit status. An error, which has not
// been printed, means that nothing ran; the status is then 127 or 126.
func (p *Process) Run(ctx context.Context) (int, error) {
	command, err := p.load()
	if err != nil {
		return message.StatusOf(err), err
	}
	return p.call(ctx, command), nil
}

// load finds the command for Args[0]. For a script, it puts the interpreter in front of Args.
func (p *Process) load() (Command, error) {
	if len(p.Args) == 0 {
		return nil, &fs.PathError{Op: "exec", Err: syscall.ENOENT}
	}
	file, command, err := p.find(p.Args[0])
	if err != nil || command != nil {
		return command, err
	}
	command, words, err := p.interpreter(file)
	if err == nil {
		p.Args = slices.Concat(words, []string{file}, p.Args[1:])
	}
	return command, err
}

// call runs command as the process p, and returns its exit status.
func (p *Process) call(ctx context.Context, command Command) (status int) {
	p.job.Enter()
	defer p.job.Leave()
	if ctx.Err() != nil {
		return StatusKilled
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out := p.connect(ctx, cancel)
	p.reserved = 0
	defer func() { p.buffered.Add(-p.reserved) }()
	defer func() {
		if reason := recover(); reason != nil {
			p.Errorf("internal error: %v", reason)
			status = StatusPanic
		}
	}()
	status = command(ctx, p) & 0xff
	switch failure := out.failure.Load(); {
	case failure != nil && (status == 0 || message.BrokenPipe(*failure)):
		return p.Fail(*failure, "write error")
	case ctx.Err() != nil:
		return StatusKilled
	}
	return status
}

// connect makes the streams follow ctx, and watches the standard output.
func (p *Process) connect(ctx context.Context, broken func()) *output {
	if parent, ok := p.Stdout.(*output); ok {
		p.Stdout = parent.Writer // a child's failure is its own
	}
	out := &output{Writer: stream.Until(ctx, p.Stdout), ctx: ctx, process: p, broken: broken, failure: new(atomic.Pointer[error])}
	p.Stdin, p.Stdout, p.Stderr, p.Files = stream.Until(ctx, p.Stdin), out, stream.Until(ctx, p.Stderr), maps.Clone(p.Files)
	for fd, file := range p.Files {
		p.Files[fd] = stream.Until(ctx, file)
	}
	return out
}

// Reserve says that the process is about to hold this many bytes of its input in memory. Its
// largest figure counts toward [Options.MaxBuffered] until it ends; past that, the [Cmd] is ended.
// Only one goroutine of a process may call it.
func (p *Process) Reserve(bytes int) {
	more := int64(bytes) - p.reserved
	if more <= 0 {
		return
	}
	p.reserved += more
	total := p.buffered.Add(more)
	if limit := p.sandbox.opts.MaxBuffered; total > limit {
		p.job.Exceed("more than %d bytes of input held in memory", limit)
	}
}

// Yield calls [Options.Yield]. A command that computes for long without writing should call it often.
func (p *Process) Yield() {
	if yield := p.sandbox.opts.Yield; yield != nil {
		yield()
	}
}

// output is a process's standard output. It remembers the first failure.
type output struct {
	io.Writer
	ctx     context.Context
	broken  func()
	process *Process
	failure *atomic.Pointer[error]
}

func (o *output) Write(data []byte) (int, error) {
	o.process.Yield()
	if err := o.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := o.Writer.Write(data)
	if err != nil {
		o.failure.CompareAndSwap(nil, new(err))
		if message.BrokenPipe(err) {
			o.broken()
		}
	}
	return n, err
}

// Stat describes the file that the output goes to, if it is one.
func (o *output) Stat() (fs.FileInfo, error) { return statStream(o.Writer) }

// Inner implements stream.Wrapper.
func (o *output) Inner() any { return o.Writer }

// Until implements stream.Wrapper.
func (o *output) Until(ctx context.Context) any {
	bound := *o
	bound.Writer = stream.Until(ctx, o.Writer)
	return &bound
}
