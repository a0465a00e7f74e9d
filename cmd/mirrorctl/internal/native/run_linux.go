package native

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/adapter/fusefs"
	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// ErrNotRun is wrapped by an error that kept the program from starting.
var ErrNotRun = errors.New("nothing was run")

// A Cmd is a program to run.
type Cmd struct {
	Args []string
	Mode sandbox.Mode
	// Workspace is the directory of the tree that the program starts in.
	Workspace      string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals are passed on to the program.
	Signals <-chan os.Signal
	// BeforeStart, if not nil, is called once all is ready. If it fails, nothing is run.
	BeforeStart func() error
}

// Run mounts fsys in a new private directory, runs c there and unmounts. It returns the program's
// status as a shell would: 128+N for signal N, 127 if it was not found, 126 if it could not be
// executed, and 125 if it could not be confined. An error other than [ErrNotRun] is from cleaning up.
func Run(fsys *memvfs.FS, c Cmd) (status int, err error) {
	s, err := prepare(fsys, c)
	if err == nil && c.BeforeStart != nil {
		err = c.BeforeStart()
	}
	if err == nil {
		status, err = s.run(c)
	}
	if err != nil {
		status, err = sandbox.StatusLauncher, fmt.Errorf("%w; %w", err, ErrNotRun)
	}
	return status, errors.Join(err, s.close())
}

// A site is a private directory of the host, with the mount and the program's temporary directory.
type site struct {
	dir       string
	mount     *fusefs.Mount
	workspace string // on the host
}

func (s *site) temp() string       { return filepath.Join(s.dir, "tmp") }
func (s *site) mountPoint() string { return filepath.Join(s.dir, "session") }

func prepare(fsys *memvfs.FS, c Cmd) (s site, err error) {
	if c.Mode != sandbox.FullAccess {
		if err := checkLandlock(); err != nil {
			return s, err
		}
	}
	workspace, err := fsys.Lookup(c.Workspace)
	if err == nil && !workspace.Mode.IsDir() {
		err = &fs.PathError{Op: "chdir", Path: c.Workspace, Err: syscall.ENOTDIR}
	}
	if err != nil {
		return s, fmt.Errorf("workspace: %w", err)
	}
	// The mode's other writable roots, /tmp and /dev/null, are on the host.
	grants := c.Mode.Grants(workspace.Path)
	if !slices.Contains(grants.ReadWrite, "/") { // a guard that allows all would only slow each open
		grants.ReadWrite = slices.DeleteFunc(grants.ReadWrite, func(root string) bool { return root != workspace.Path })
		fsys, err = sandbox.Confine(fsys, grants)
		if err != nil {
			return s, err
		}
	}

	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return s, err
	}
	s.dir, err = os.MkdirTemp(parent, "vfsmirror-run-")
	if err != nil {
		return s, err
	}
	if err := errors.Join(os.Mkdir(s.temp(), 0o700), os.Mkdir(s.mountPoint(), 0o700)); err != nil {
		return s, err
	}
	s.mount, err = fusefs.New(fsys, s.mountPoint())
	if err == nil {
		s.workspace = filepath.Join(s.mount.Dir(), workspace.Path)
	}
	return s, err
}

func (s *site) run(c Cmd) (status int, err error) {
	grants := c.Mode.Grants(s.workspace)
	if i := slices.Index(grants.ReadWrite, "/tmp"); i >= 0 {
		grants.ReadWrite[i] = s.temp()
	}
	// The child enters the workspace by itself: Go's fork holds up this process, the mount's server,
	// until the exec.
	cmd := &exec.Cmd{
		Path:  "/proc/self/exe",
		Args:  append([]string{childName}, grants.Wrap(c.Args...)[1:]...),
		Env:   append(os.Environ(), "PWD="+s.workspace, "TMPDIR="+s.temp()),
		Stdin: c.Stdin, Stdout: c.Stdout, Stderr: c.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case signal := <-c.Signals:
			_ = cmd.Process.Signal(signal) // it may just have exited
		case err := <-exited:
			if cmd.ProcessState == nil {
				return 0, err
			}
			if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
				return 128 + int(wait.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

// close never removes the whole directory at once, which after a failed unmount would empty the tree.
func (s *site) close() error {
	if s.dir == "" {
		return nil
	}
	var err error
	if s.mount != nil {
		err = s.mount.Close()
	}
	return errors.Join(err, removeTemp(s.temp()), os.Remove(s.mountPoint()), os.Remove(s.dir))
}

// removeTemp also removes read-only directories, such as those of Go's module cache.
func removeTemp(dir string) error {
	_ = os.Chmod(dir, 0o700) // here and below, RemoveAll reports what matters
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(dir)
}
