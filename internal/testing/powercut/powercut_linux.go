package powercut

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

const (
	ext4Shutdown = 0x8004587D // EXT4_IOC_SHUTDOWN
	noLogFlush   = 2          // neither the data nor ext4's own journal is written first
)

// A Disk is a mounted file system that lasts until the end of its test.
type Disk struct {
	// Dir is an empty directory on it.
	Dir string

	t          testing.TB
	image      string
	mountpoint string
}

// New makes and mounts an ext4 of size bytes, at least 8 MiB. It skips the test on a machine that cannot.
func New(t testing.TB, size int64) *Disk {
	t.Helper()
	return Format(t, size, "ext4", "-b4096", "-m0", "-Elazy_itable_init=0")
}

// Format is New for any kind of file system, with options for its mkfs. Only ext4 can be cut.
func Format(t testing.TB, size int64, kind string, options ...string) *Disk {
	t.Helper()
	testenv.NeedPrograms(t, "mkfs."+kind, "mount", "umount")
	testenv.Need(t, os.Geteuid() == 0 && unix.Access("/dev/loop-control", unix.W_OK) == nil, "root and loop devices")
	dir := t.TempDir()
	d := &Disk{t: t, image: filepath.Join(dir, "image"), mountpoint: filepath.Join(dir, "mount")}
	d.Dir = filepath.Join(d.mountpoint, "data")
	require.NoError(t, os.Mkdir(d.mountpoint, 0o700))
	require.NoError(t, errors.Join(os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, size)))
	require.NoError(t, run("mkfs."+kind, append(options, "-q", d.image)...))
	d.unmountAtEnd()
	err := d.mount()
	testenv.Need(t, err == nil, fmt.Sprint("the right to mount a loop device: ", err))
	require.NoError(t, os.Mkdir(d.Dir, 0o755))
	d.Reboot()
	return d
}

func run(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return nil
}

// mount picks a loop device that detaches itself on unmount.
func (d *Disk) mount() error {
	return run("mount", "-o", "loop,noatime", d.image, d.mountpoint)
}

// unmountAtEnd leaves the unmount to a process that waits for a pipe to close, so that it also
// happens when the test binary times out or is killed.
func (d *Disk) unmountAtEnd() {
	janitor := exec.Command("sh", "-c", `read -r _; umount --lazy "$0"`, d.mountpoint)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of Ctrl-C
	pipe, err := janitor.StdinPipe()
	require.NoError(d.t, err)
	require.NoError(d.t, janitor.Start())
	d.t.Cleanup(func() {
		_ = pipe.Close()
		_ = janitor.Wait() // if something stays mounted, removing the test's directory fails
	})
}

// top opens the top directory, and makes sure that it is not one of the machine's own file system.
func (d *Disk) top() *os.File {
	d.t.Helper()
	top, err := os.Open(d.mountpoint)
	require.NoError(d.t, err)
	var inside, outside unix.Stat_t
	require.NoError(d.t, errors.Join(unix.Fstat(int(top.Fd()), &inside), unix.Stat(d.image, &outside)))
	require.NotEqual(d.t, outside.Dev, inside.Dev, "the disk is not mounted")
	return top
}

// Cut stops the file system at once. What was not synced is lost, and all I/O fails until Reboot.
func (d *Disk) Cut() {
	d.t.Helper()
	top := d.top()
	defer top.Close()
	require.NoError(d.t, unix.IoctlSetPointerInt(int(top.Fd()), ext4Shutdown, noLogFlush))
}

// Reboot mounts the file system afresh. No file on it may be open.
//
// A sandbox that any other test started meanwhile may hold a copy of the mount. Unmounting then
// flushes nothing, and mounting the same image gives the same file system, even one that was cut.
func (d *Disk) Reboot() {
	d.t.Helper()
	if !d.isCut() {
		top := d.top()
		_ = unix.Syncfs(int(top.Fd())) // like an unmount, it does what it can on a full or failing disk
		top.Close()
	}
	d.unmount()
	require.NoError(d.t, d.mount())
	if d.isCut() {
		d.unmount()
		require.NoError(d.t, run("cp", "--sparse=always", d.image, d.image+".new"))
		require.NoError(d.t, os.Rename(d.image+".new", d.image))
		require.NoError(d.t, d.mount())
	}
}

func (d *Disk) isCut() bool {
	_, err := unix.Getxattr(d.mountpoint, "user.none", nil)
	return errors.Is(err, unix.EIO)
}

func (d *Disk) unmount() {
	d.t.Helper()
	// A child that another goroutine has forked holds this process's files until it execs.
	patience := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Millisecond), backoff.WithMaxElapsedTime(10*time.Second))
	require.NoError(d.t, backoff.Retry(func() error { return unix.Unmount(d.mountpoint, 0) }, patience))
}

// FailReads empties the page cache of the files in Dir, as far as they are not mapped, and makes the
// device fail with EIO until heal is called. Nothing may write to the disk meanwhile.
func (d *Disk) FailReads() (heal func()) {
	d.t.Helper()
	top := d.top()
	defer top.Close()
	var stat unix.Stat_t
	require.NoError(d.t, errors.Join(unix.Syncfs(int(top.Fd())), unix.Fstat(int(top.Fd()), &stat)))
	entries, err := os.ReadDir(d.Dir)
	require.NoError(d.t, err)
	for _, e := range entries {
		file, err := os.Open(filepath.Join(d.Dir, e.Name()))
		require.NoError(d.t, err)
		require.NoError(d.t, errors.Join(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()))
	}
	device, err := os.Readlink(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	require.NoError(d.t, err)
	limit := func(size uint64) {
		loop, err := os.Open("/dev/" + filepath.Base(device))
		require.NoError(d.t, err)
		defer loop.Close()
		status, err := unix.IoctlLoopGetStatus64(int(loop.Fd()))
		require.NoError(d.t, err)
		status.Sizelimit = size
		require.NoError(d.t, unix.IoctlLoopSetStatus64(int(loop.Fd()), status))
	}
	limit(4096) // all that lies past the end of a device is an I/O error
	return func() { limit(0) }
}

// Fill takes up all but about leave bytes of the free space, outside Dir, until free is called.
func (d *Disk) Fill(leave int64) (free func()) {
	d.t.Helper()
	top := d.top()
	defer top.Close()
	ballast, err := os.CreateTemp(d.mountpoint, "ballast")
	require.NoError(d.t, err)
	defer ballast.Close()
	size := int64(0)
	for step := int64(1 << 24); step >= 4096; {
		if err := unix.Fallocate(int(ballast.Fd()), 0, size, step); err == nil {
			size += step
		} else {
			require.ErrorIs(d.t, err, unix.ENOSPC)
			step /= 4
		}
	}
	if leave > 0 {
		require.NoError(d.t, ballast.Truncate(max(0, size-leave)))
	}
	require.NoError(d.t, unix.Syncfs(int(top.Fd())))
	return func() { require.NoError(d.t, os.Remove(ballast.Name())) }
}
