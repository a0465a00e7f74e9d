package native

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
	"github.com/vfsmirror/vfsmirror/sandbox/internal/stream"
)

// FallbackOptions configure [Runner.Fallback]. Env and Host are as in [Cmd].
type FallbackOptions struct {
	Env  []string
	Host Host
	// TrimPath takes the directories that programs cannot see out of PATH, for a user who must not learn their names.
	TrimPath bool
}

// Fallback returns a value for sandbox.Options.Fallback, with which a shell runs the commands that
// it lacks, such as git and node, as native programs. Each gets the grants, working directory,
// exported variables, /tmp and streams that a command of the shell's own would. The shell and the
// runner must have the same view of the tree. Nil options are the defaults.
func (r *Runner) Fallback(opts *FallbackOptions) func(name string) sandbox.Command {
	f := &fallback{runner: r, searchPath: os.Getenv("PATH")}
	if opts != nil {
		f.FallbackOptions = *opts
	}
	for _, pair := range f.Env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			f.searchPath = value
		}
	}
	if f.TrimPath {
		dirs := slices.DeleteFunc(filepath.SplitList(f.searchPath), func(dir string) bool { return !f.shows(dir) })
		f.searchPath = strings.Join(dirs, ":")
	}
	return func(name string) sandbox.Command {
		if !strings.Contains(name, "/") && !f.hostHas(name) {
			return nil
		}
		return f.run
	}
}

type fallback struct {
	FallbackOptions
	runner     *Runner
	searchPath string
}

// hostHas reports whether the host has a program of this name that is not hidden.
func (f *fallback) hostHas(name string) bool {
	return slices.ContainsFunc(filepath.SplitList(f.searchPath), func(dir string) bool {
		program := filepath.Join(dir, name)
		return isProgram(program) && f.shows(program)
	})
}

// shows reports whether programs see what a path of the host leads to.
func (f *fallback) shows(name string) bool {
	real, err := filepath.EvalSymlinks(name)
	return err == nil && slices.ContainsFunc(slices.Concat(systemDirs, f.Host.ReadOnly, f.Host.ReadWrite), func(dir string) bool {
		top, err := realPath(dir)
		return err == nil && memvfs.Within(real, top)
	})
}

func (f *fallback) run(ctx context.Context, p *sandbox.Process) int {
	cmd := f.runner.Command(ctx, p.Args...)
	cmd.Dir, cmd.Env, cmd.Host, cmd.umask = p.Dir, f.environment(p), f.Host, &p.Umask
	grants := p.FS.Grants()
	if p.FS.Writable("/tmp") { // or else the program has one of its own
		temp, _ := p.FS.Lookup("/tmp")
		cmd.TempDir = temp.Path
	}
	gone := func(root string) bool {
		_, err := p.FS.FS.Lookup(root)
		return err != nil
	}
	cmd.Grants = &sandbox.Grants{ReadOnly: slices.DeleteFunc(grants.ReadOnly, gone), ReadWrite: slices.DeleteFunc(grants.ReadWrite, gone)}

	stdin, giveBack, err := lend(ctx, p.Stdin)
	if err != nil {
		return p.Fail(err, "")
	}
	defer giveBack()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, p.Stdout, p.Stderr
	_ = cmd.Run() // the status says it all, and the process notes a failure of its own output
	return cmd.ExitCode()
}

// environment leaves out the shell's variables that name other places than they would for the program.
func (f *fallback) environment(p *sandbox.Process) []string {
	env := slices.Clone(f.Env)
	for _, pair := range p.Env {
		name, _, _ := strings.Cut(pair, "=")
		if !slices.Contains([]string{"HOME", "PWD", "OLDPWD"}, name) {
			env = append(env, pair)
		}
	}
	added := slices.DeleteFunc(filepath.SplitList(p.Getenv("PATH")), func(dir string) bool {
		return slices.Contains(filepath.SplitList(sandbox.DefaultPath), dir)
	})
	return append(env, "PATH="+strings.Join(append(added, f.searchPath), ":"))
}

// lend feeds a pipe from the shell's input. giveBack returns what the program has not read, which a
// loop such as `while read` goes on with.
func lend(ctx context.Context, input io.Reader) (_ *os.File, giveBack func(), _ error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	if terminal, ok := input.(stream.Uninterrupted); ok {
		input = terminal.Reader
	}
	ctx, cancel := context.WithCancel(ctx)
	unsent := make(chan []byte, 1)
	go func() {
		defer w.Close()
		unsent <- feed(w, stream.Until(ctx, input))
	}()
	return r, func() {
		defer r.Close()
		cancel()
		w.Close()
		rest := <-unsent
		unread, _ := io.ReadAll(r)
		stream.Unread(input, append(unread, rest...))
	}, nil
}

// feed copies until either side fails, and returns what it has read and could not write.
func feed(w io.Writer, r io.Reader) []byte {
	buf := make([]byte, 32<<10)
	for {
		n, readErr := r.Read(buf)
		written, writeErr := w.Write(buf[:n])
		if readErr != nil || writeErr != nil {
			return buf[written:n]
		}
	}
}
