package sandbox

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/plumbing"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/job"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/message"
)

// A Command is an executable. It returns its exit status, and must return soon after ctx ends.
type Command func(ctx context.Context, p *Process) int

// A Table holds executables by name.
type Table map[string]Command

// Options configure a sandbox. The zero value of each field is its default.
type Options struct {
	// Commands are the executables besides landlock-run. The one named "sh" runs the scripts in
	// the tree that have no #! line.
	Commands Table
	// Fallback is asked for each command that the sandbox lacks, and returns nil if it lacks it too.
	// The name is a bare one, such as "git", or else the path of a binary program in the tree.
	// It is also asked by `command -v`, so it should only look, and leave the work to the Command.
	Fallback func(name string) Command
	// Jobs is for sandboxes on one tree to share, so that a script in one can kill a job of another.
	Jobs *Jobs
	// TempDir is the absolute path in the tree that /tmp stands for, or /tmp itself. Default /dsh/tmp.
	// A process that may write everywhere sees the tree's own /tmp instead, if it has one.
	TempDir string
	// MaxProcesses caps the processes and subshells that one [Cmd] has at a time. Default 256.
	MaxProcesses int
	// MaxOutput caps the bytes that [Cmd.Output] and [Cmd.CombinedOutput] collect. Default 64 MiB.
	MaxOutput int
	// MaxBuffered caps the input that the processes of one [Cmd] together hold in memory, as sort
	// does. Default 1 GiB.
	MaxBuffered int64
	// Charge is for a budget that many commands share. It is told, in whole MiB, of each change in what a
	// [Cmd] holds of input and shell variables. An error ends that Cmd, which later gives back all that it was charged.
	Charge func(bytes int64) error
	// Yield is for js, where nothing interrupts a busy goroutine. Processes call it at each step
	// and write, and it may park them to give the event loop a turn. The default only lets other
	// goroutines and Go's timers run.
	Yield func()
}

// Jobs knows the background jobs of scripts by their pids. The zero value is ready to use.
type Jobs struct{ table job.Table }

// A Sandbox starts processes over one tree. It is safe for concurrent use.
type Sandbox struct {
	opts  Options
	names iter.Seq[string] // of its commands
	top   FS               // with no grants, and starting at "/"
}

// New returns a sandbox with landlock-run and the commands of opts. Nil options are the defaults.
func New(fsys *memvfs.FS, opts *Options) *Sandbox {
	s := new(Sandbox)
	if opts != nil {
		s.opts = *opts
	}
	s.opts.TempDir = path.Join("/", cmp.Or(s.opts.TempDir, "/dsh/tmp"))
	s.opts.MaxProcesses = cmp.Or(s.opts.MaxProcesses, 256)
	s.opts.MaxOutput = cmp.Or(s.opts.MaxOutput, 64<<20)
	s.opts.MaxBuffered = cmp.Or(s.opts.MaxBuffered, 1<<30)
	if s.opts.Jobs == nil {
		s.opts.Jobs = new(Jobs)
	}
	if s.opts.Yield == nil && runtime.GOOS == "js" {
		s.opts.Yield = yieldSometimes
	}
	commands := Table{}
	maps.Copy(commands, s.opts.Commands)
	commands[launcherName] = launch
	s.opts.Commands, s.names = commands, maps.Keys(commands)
	if !memvfs.Within(s.opts.TempDir, "/tmp") {
		fsys = plumbing.Of(fsys).WithFallbackAlias("tmp", s.opts.TempDir)
	}
	s.top = FS{FS: fsys, unguarded: fsys, tempDir: s.opts.TempDir}
	return s
}

var yields atomic.Uint32

func yieldSometimes() {
	count := yields.Add(1)
	if count%1024 == 0 {
		runtime.Gosched()
	}
}

// binDirs are where the commands of the table seem to be.
var binDirs = []string{"/usr/bin", "/bin"}

// DefaultPath is the PATH of a process that is given no environment.
const DefaultPath = "/usr/local/bin:/usr/bin:/bin"

// LookPath returns the path that running name would use. The commands of the table are in
// /usr/bin and /bin, and are found by name whatever PATH holds. The error is a *fs.PathError.
func (p *Process) LookPath(name string) (string, error) {
	file, _, err := p.find(name)
	return file, err
}

// find returns the path of an executable and, unless it is a script, its command.
func (p *Process) find(name string) (string, Command, error) {
	commands := p.sandbox.opts.Commands
	if strings.Contains(name, "/") {
		dir, base := path.Split(name)
		if command := commands[base]; command != nil && (base == launcherName || slices.Contains(binDirs, path.Clean(dir))) {
			return name, command, nil
		}
		err := p.executable(name)
		if err != nil && slices.Contains(binDirs, path.Clean(dir)) {
			command := p.sandbox.fallback(base)
			if command != nil {
				return name, command, nil
			}
		}
		return name, nil, err
	}
	search, ok := p.LookupEnv("PATH")
	if !ok {
		search = DefaultPath
	}
	for dir := range strings.SplitSeq(search, ":") {
		file := strings.TrimSuffix(cmp.Or(dir, "."), "/") + "/" + name
		if command := commands[name]; command != nil && slices.Contains(binDirs, dir) {
			return file, command, nil
		}
		if p.executable(file) == nil {
			return file, nil, nil
		}
	}
	if command := p.sandbox.command(name); command != nil {
		return binDirs[0] + "/" + name, command, nil
	}
	return "", nil, &fs.PathError{Op: "exec", Path: name, Err: syscall.ENOENT}
}

// command returns the command with this bare name, or nil.
func (s *Sandbox) command(name string) Command {
	command := s.opts.Commands[name]
	if command == nil {
		return s.fallback(name)
	}
	return command
}

func (s *Sandbox) fallback(name string) Command {
	if s.opts.Fallback == nil || name == "" {
		return nil
	}
	return s.opts.Fallback(name)
}

func (p *Process) executable(file string) error {
	switch info, err := p.FS.Stat(file); {
	case err != nil:
		return &fs.PathError{Op: "exec", Path: file, Err: message.Cause(err)}
	case !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
		return &fs.PathError{Op: "exec", Path: file, Err: message.ErrNotExecutable}
	}
	return nil
}

// maxShebang is how much of a script's first line counts, as on Linux.
const maxShebang = 256

// interpreter returns the command that runs a script, and the words that precede its path.
func (p *Process) interpreter(file string) (Command, []string, error) {
	entry, err := p.FS.Lookup(file)
	if err != nil {
		return nil, nil, err
	}
	head := make([]byte, min(maxShebang, entry.Size()))
	if n, err := entry.Content.ReadAt(head, 0); n < len(head) {
		return nil, nil, err
	}
	line, _, _ := strings.Cut(string(head), "\n")
	if strings.Contains(line, "\x00") {
		command := p.sandbox.fallback(file)
		if command == nil {
			return nil, nil, &fs.PathError{Op: "exec", Path: file, Err: syscall.ENOEXEC}
		}
		return command, nil, nil
	}
	words := shebang(line)
	command := p.sandbox.command(path.Base(words[0]))
	if command == nil {
		return nil, nil, &fs.PathError{Op: "exec", Path: file, Err: badInterpreter(words[0])}
	}
	return command, words, nil
}

// shebang returns the interpreter that a script's first line names, and its argument if it has one.
func shebang(line string) []string {
	line, ok := strings.CutPrefix(strings.TrimPrefix(line, "\ufeff"), "#!")
	line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
	if !ok || line == "" {
		return []string{"sh"}
	}
	name, arg, _ := strings.Cut(line, " ")
	if arg == "" {
		return []string{name}
	}
	return []string{name, strings.TrimSpace(arg)}
}
