package native

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/sandbox"
)

// initArgument, as its only one, makes this executable the first process of a run.
const initArgument = "vfsmirror: init"

// The descriptors that the first process inherits. Its own standard error is bubblewrap's.
const (
	controlFD    = 3 // it reads a spec, writes an outcome, and then reads signals
	executableFD = 4
	stderrFD     = 5 // the program's
)

// A spec is what the first process is to do.
type spec struct {
	Args, Env  []string
	SearchPath string
	Dir        string
	Umask      int      // or -1 to keep it
	Links      []string // to make, each to the same path beneath SessionDir
	Rules      []rule
	Ports      []forward
	Terminal   bool // standard input is the program's controlling terminal
	// Advice is about a program of this name that the host has and the view hides.
	Advice string
}

// An outcome says whether the program started.
type outcome struct {
	Failure string
	Errno   syscall.Errno
	Status  int
}

func init() {
	if len(os.Args) == 2 && os.Args[1] == initArgument && os.Getpid() == 1 {
		os.Exit(runInit())
	}
}

// runInit is the whole life of the first process.
func runInit() (status int) {
	control := os.NewFile(controlFD, "control")
	decoder := gob.NewDecoder(control)
	var s spec
	if decoder.Decode(&s) != nil {
		return sandbox.StatusLauncher
	}
	pid, result := s.start()
	if gob.NewEncoder(control).Encode(result) != nil || result.Failure != "" {
		return sandbox.StatusLauncher
	}
	for _, port := range s.Ports {
		go port.serve()
	}
	go func() {
		var signal syscall.Signal
		for decoder.Decode(&signal) == nil {
			target := pid
			if signal == syscall.SIGINT || signal == syscall.SIGQUIT || signal == syscall.SIGHUP {
				target = -pid
			}
			_ = syscall.Kill(target, signal) // it may just have exited
		}
		os.Exit(sandbox.StatusKilled) // the caller has hung up, or is dead
	}()
	return reapUntil(pid)
}

// reapUntil collects orphans until the program ends, and returns its status as a shell would.
func reapUntil(program int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return sandbox.StatusLauncher
		case pid == program && status.Signaled():
			return 128 + int(status.Signal())
		case pid == program:
			return status.ExitStatus()
		}
	}
}

// start starts the program from a thread that is confined first, and that ends with the call.
func (s *spec) start() (pid int, result outcome) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err := s.seal(); err != nil {
			result = failure(sandbox.StatusLauncher, err, "cannot seal the program: "+err.Error())
			return
		}
		var err error
		pid, err = s.exec()
		if err != nil {
			result = s.cannotRun(err)
		}
	}()
	<-done
	return pid, result
}

func failure(status int, err error, text string) outcome {
	errno, _ := errors.AsType[syscall.Errno](err)
	return outcome{Failure: text, Errno: errno, Status: status}
}

func (s *spec) seal() error {
	// The program is to get no descriptor that the caller happened to have, and no hold on this process.
	if err := unix.CloseRange(controlFD, ^uint(0), unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	// A new, empty keyring in place of the user's. It fails where there are no keyrings to use.
	_, _ = unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
	for _, name := range s.Links {
		if err := os.Symlink(SessionDir+name, name); err != nil {
			return err
		}
	}
	if os.Geteuid() == 0 {
		if err := protectDevices(); err != nil {
			return err
		}
		if err := dropCapabilities(); err != nil {
			return err
		}
	}
	if s.Umask >= 0 {
		unix.Umask(s.Umask)
	}
	if err := os.Chdir(s.Dir); err != nil {
		return err
	}
	return restrictThread(s.Rules)
}

// protectDevices keeps root from changing the mode of the host's /dev/null and the like. A device
// on a read-only mount can still be written, but bubblewrap makes no such mount.
func protectDevices() error {
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		err := unix.MountSetattr(unix.AT_FDCWD, "/dev/"+name, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
		if err != nil {
			return &fs.PathError{Op: "remount", Path: "/dev/" + name, Err: err}
		}
	}
	return nil
}

// dropCapabilities leaves the thread none, and none to regain by exec.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // past the last one
			break
		} else if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}

func (s *spec) exec() (pid int, err error) {
	if err := os.Setenv("PATH", s.SearchPath); err != nil {
		return 0, err
	}
	program, err := exec.LookPath(s.Args[0])
	if err != nil && !errors.Is(err, exec.ErrDot) { // a relative directory in PATH is the user's choice
		return 0, err
	}
	if s.Advice != "" && !onFUSE(program) {
		_, _ = unix.Write(stderrFD, fmt.Appendf(nil, "vfsmirror: running %s, as %s\n", program, s.Advice))
	}
	return syscall.ForkExec(program, s.Args, &syscall.ProcAttr{
		Env: s.Env, Files: []uintptr{0, 1, stderrFD}, Sys: &syscall.SysProcAttr{Setsid: true, Setctty: s.Terminal},
	})
}

func onFUSE(name string) bool {
	var volume unix.Statfs_t
	return unix.Statfs(name, &volume) == nil && volume.Type == unix.FUSE_SUPER_MAGIC
}

func (s *spec) cannotRun(err error) outcome {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	text := "cannot run " + sandbox.Quote(s.Args[0]) + ": "
	switch {
	case !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, fs.ErrNotExist):
		return failure(sandbox.StatusCannotRun, err, text+err.Error())
	case s.Advice != "":
		return failure(sandbox.StatusNotFound, syscall.ENOENT, text+s.Advice)
	}
	return failure(sandbox.StatusNotFound, syscall.ENOENT, text+err.Error())
}

// err returns the failure as an error that matches its errno.
func (o outcome) err() error {
	switch {
	case o.Failure == "":
		return nil
	case o.Status == sandbox.StatusLauncher:
		return o
	}
	return startError{o, o.Status}
}

func (o outcome) Error() string { return o.Failure }
func (o outcome) Unwrap() error { return o.Errno }
