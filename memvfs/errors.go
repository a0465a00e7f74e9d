package memvfs

import (
	"io/fs"
	"os"
	"runtime"
	"strings"
	"syscall"
)

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: asOnLinux(err)}
}

func linkError(op, oldname, newname string, err error) error {
	if err == nil {
		return nil
	}
	if strings.Contains(newname, "\x00") {
		err = syscall.EINVAL // package os checks both names before the kernel sees either
	}
	return &os.LinkError{Op: op, Old: oldname, New: newname, Err: asOnLinux(err)}
}

// asOnLinux keeps ENOTDIR from matching fs.ErrNotExist. On Windows it is the code for a missing path.
func asOnLinux(err error) error {
	if runtime.GOOS == "windows" && err == syscall.ENOTDIR { //nolint:errorlint // the tree's own errors are bare
		return notDirectory{}
	}
	return err
}

// notDirectory has no Unwrap, which would let errors.Is ask the errno.
type notDirectory struct{}

func (notDirectory) Error() string        { return "not a directory" }
func (notDirectory) Is(target error) bool { return target == syscall.ENOTDIR }

func (notDirectory) As(target any) bool {
	errno, ok := target.(*syscall.Errno)
	if ok {
		*errno = syscall.ENOTDIR
	}
	return ok
}
