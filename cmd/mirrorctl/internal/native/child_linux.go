package native

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/landlock-lsm/go-landlock/landlock"
	kernel "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/launcher"
	"github.com/vfsmirror/vfsmirror/sandbox"
)

// childName is the argv[0] of the copy that confines itself. Its arguments are the launcher's, its
// directory is $PWD, and its failures read like the launcher's, so that sandbox.Classify knows them.
const childName = "vfsmirror: landlock-run"

// minLandlock is the first version that can deny truncation. It came with Linux 6.2.
const minLandlock = 3

func init() {
	if len(os.Args) > 0 && os.Args[0] == childName {
		status, err := becomeProgram(os.Args[1:])
		fmt.Fprintln(os.Stderr, "landlock-run:", err)
		os.Exit(status)
	}
}

func checkLandlock() error {
	version, err := kernel.LandlockGetABIVersion()
	if err == nil && version < minLandlock {
		err = fmt.Errorf("it has version %d", version)
	}
	if err != nil {
		return fmt.Errorf("the kernel cannot confine the command, which takes Landlock %d (Linux 6.2): %w", minLandlock, err)
	}
	return nil
}

// becomeProgram returns only if it fails.
func becomeProgram(args []string) (status int, err error) {
	line, err := launcher.Parse(args)
	grants, argv := sandbox.Grants{ReadOnly: line.ReadOnly, ReadWrite: line.ReadWrite}, line.Argv
	if err == nil {
		err = os.Chdir(os.Getenv("PWD"))
	}
	if err == nil && !slices.Contains(grants.ReadWrite, "/") {
		err = landlock.V3.RestrictPaths(rules(grants)...)
	}
	if err != nil {
		return sandbox.StatusLauncher, err
	}
	program, err := exec.LookPath(argv[0])
	if err == nil || errors.Is(err, exec.ErrDot) { // a relative directory in PATH is the user's choice
		err = syscall.Exec(program, argv, os.Environ())
	}
	status = sandbox.StatusCannotRun
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		status = sandbox.StatusNotFound
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return status, fmt.Errorf("cannot run %s: %w", sandbox.Quote(argv[0]), err)
}

func rules(grants sandbox.Grants) []landlock.Rule {
	// With the right to make a device node, root could reach the whole disk.
	const writeDir = kernel.AccessFSWriteFile | kernel.AccessFSTruncate | kernel.AccessFSRefer |
		kernel.AccessFSRemoveDir | kernel.AccessFSRemoveFile | kernel.AccessFSMakeDir | kernel.AccessFSMakeReg |
		kernel.AccessFSMakeSym | kernel.AccessFSMakeSock | kernel.AccessFSMakeFifo
	all := []landlock.Rule{landlock.RODirs(grants.ReadOnly...), landlock.RWFiles(outputFiles()...)}
	for _, root := range grants.ReadWrite {
		if root == sandbox.DevNull {
			all = append(all, landlock.RWFiles(root))
		} else {
			all = append(all, landlock.PathAccess(writeDir, root))
		}
	}
	return all
}

// outputFiles returns the terminal or files that stdout and stderr write to. The program can write
// them anyway, and with this it can also do so as /dev/stdout and /dev/stderr. Pipes need no rule.
func outputFiles() (names []string) {
	for fd, f := range map[int]*os.File{1: os.Stdout, 2: os.Stderr} {
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		if err != nil || flags&unix.O_ACCMODE == unix.O_RDONLY {
			continue
		}
		name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		named, _ := os.Stat(name)
		if opened, err := f.Stat(); err == nil && os.SameFile(named, opened) {
			names = append(names, name)
		}
	}
	return names
}
