package native

import (
	"errors"
	"fmt"
	"io/fs"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// An access is a set of Landlock's rights. None has the right to make a device node.
type access uint64

const (
	list    access = landlock.AccessFSReadDir
	read           = list | landlock.AccessFSReadFile | landlock.AccessFSExecute
	devices        = read | landlock.AccessFSWriteFile | landlock.AccessFSTruncate | landlock.AccessFSIoctlDev
	write          = read | landlock.AccessFSWriteFile | landlock.AccessFSTruncate | landlock.AccessFSRefer |
		landlock.AccessFSRemoveDir | landlock.AccessFSRemoveFile | landlock.AccessFSMakeDir | landlock.AccessFSMakeReg |
		landlock.AccessFSMakeSym | landlock.AccessFSMakeSock | landlock.AccessFSMakeFifo
	// share also connects to the sockets of programs outside the run.
	share = write | landlock.AccessFSResolveUnix

	// ofFiles are the rights that mean something for what is no directory.
	ofFiles = devices&^list | landlock.AccessFSResolveUnix
)

func (a access) writes() bool { return a&landlock.AccessFSWriteFile != 0 }

// A rule allows access to a path of the view, and all beneath it.
type rule struct {
	Path   string
	Access access
}

// minLandlock is the first version that can deny truncation. It came with Linux 6.2.
const minLandlock = 3

// newestRuleset returns all that the kernel can deny, but for the network, which a namespace holds.
func newestRuleset() (attr landlock.RulesetAttr, _ error) {
	version, err := landlock.LandlockGetABIVersion()
	if err == nil && version < minLandlock {
		err = fmt.Errorf("it has version %d", version)
	}
	if err != nil {
		return attr, fmt.Errorf("%w: the kernel must have Landlock %d (Linux 6.2, with landlock in its lsm= list): %w", ErrUnavailable, minLandlock, err)
	}
	attr.HandledAccessFS = uint64(write) | landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock
	if version >= 5 {
		attr.HandledAccessFS |= landlock.AccessFSIoctlDev
	}
	if version >= 6 {
		attr.Scoped = landlock.ScopeAbstractUnixSocket | landlock.ScopeSignal
	}
	if version >= 9 {
		attr.HandledAccessFS |= landlock.AccessFSResolveUnix
	}
	return attr, nil
}

// restrictThread confines the calling thread, and the processes that it starts, for good.
func restrictThread(rules []rule) error {
	attr, err := newestRuleset()
	if err != nil {
		return err
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attr, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	for _, r := range rules {
		err := addRule(ruleset, r.Path, r.Access&access(attr.HandledAccessFS))
		if err != nil && !errors.Is(err, unix.ENOENT) { // what has gone meanwhile needs no rule
			return &fs.PathError{Op: "allow", Path: r.Path, Err: err}
		}
	}
	return landlock.LandlockRestrictSelf(ruleset, 0) // bubblewrap has set no_new_privs
}

func addRule(ruleset int, name string, allowed access) error {
	fd, err := unix.Open(name, unix.O_PATH|unix.O_CLOEXEC|unix.O_DIRECTORY, 0)
	if errors.Is(err, unix.ENOTDIR) {
		allowed &= ofFiles
		fd, err = unix.Open(name, unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return landlock.LandlockAddPathBeneathRule(ruleset, &landlock.PathBeneathAttr{AllowedAccess: uint64(allowed), ParentFd: fd}, 0)
}
