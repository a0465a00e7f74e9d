package mountpoint

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

// Fusermount is the program that mounts and unmounts for any user.
const Fusermount = "fusermount3"

const devFuse = "/dev/fuse"

var (
	// ErrNoFUSE says that this machine or user cannot mount.
	ErrNoFUSE = errors.New("FUSE is not available")
	// ErrStale says that the directory still has a mount whose process is gone.
	ErrStale = errors.New("left mounted by a process that was killed")
)

// Check returns the real path of dir if a file system can be mounted there. Otherwise the error wraps
// [ErrNoFUSE], [ErrStale], ENOTEMPTY, EBUSY or what kept dir from being read.
func Check(dir string) (string, error) {
	if _, err := exec.LookPath(Fusermount); err != nil {
		return "", fmt.Errorf("%w: %s was not found; install the package fuse3", ErrNoFUSE, Fusermount)
	}
	if err := unix.Access(devFuse, unix.R_OK|unix.W_OK); err != nil {
		return "", fmt.Errorf("%w: %s: %w; a container needs that device and CAP_SYS_ADMIN", ErrNoFUSE, devFuse, err)
	}
	resolved, err := checkMountPoint(dir)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return "", &fs.PathError{Op: "mount", Path: dir, Err: err}
	}
	return resolved, nil
}

func checkMountPoint(dir string) (string, error) {
	// Unlike stat and readdir, statfs is never answered from the kernel's cache.
	var volume unix.Statfs_t
	if err := unix.Statfs(dir, &volume); errors.Is(err, unix.ENOTCONN) {
		return "", fmt.Errorf("%w; run: %s -uz '%s'", ErrStale, Fusermount, strings.ReplaceAll(dir, "'", `'\''`))
	} else if err != nil {
		return "", err
	}
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return "", err
	}
	defer f.Close()
	self, _ := Device(dir)
	if parent, err := Device(dir + "/.."); err == nil && self != parent && volume.Type == unix.FUSE_SUPER_MAGIC {
		return "", fmt.Errorf("already mounted: %w", unix.EBUSY)
	}
	if _, err := f.Readdirnames(1); err == nil {
		return "", unix.ENOTEMPTY
	} else if !errors.Is(err, io.EOF) {
		return "", err
	}
	return os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
}

// Device returns the number of the device that holds name.
func Device(name string) (uint64, error) {
	var stat unix.Stat_t
	err := unix.Stat(name, &stat)
	return uint64(stat.Dev), err //nolint:unconvert // 32 bits on some processors
}

// Detach takes the mount off dir, even if it is in use.
func Detach(dir string) error {
	cmd := exec.Command(Fusermount, "-uz", "--", dir)
	cmd.SysProcAttr = &unix.SysProcAttr{Setpgid: true} // the signal that ends the caller may go to its group too
	out, err := cmd.CombinedOutput()
	if err != nil {
		return fmt.Errorf("unmount %s: %w: %s", dir, err, strings.TrimSpace(string(out)))
	}
	return nil
}
