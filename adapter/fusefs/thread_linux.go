package fusefs

import (
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

// A thread is one from which the process may use its own mount.
//
// A thread that waits for a reply cannot be killed, and the kernel gives up on replies only when
// /dev/fuse is closed, which takes the end of every thread that shares the descriptor. So this
// one has a table of descriptors to itself; else a process that exits at the wrong moment would
// hang for good. What runs on it must use no descriptor from elsewhere, nor an *os.File.
type thread struct {
	id    uint32
	calls chan func()
	done  chan struct{}
}

// startThread returns a thread that lasts until stop is closed.
func startThread(stop <-chan struct{}) (*thread, error) {
	t := &thread{calls: make(chan func()), done: make(chan struct{})}
	started := make(chan error)
	go t.run(started, stop)
	return t, <-started
}

func (t *thread) run(started chan<- error, stop <-chan struct{}) {
	runtime.LockOSThread()            // for good, so that the thread ends with the goroutine
	if unix.Gettid() == os.Getpid() { // the first thread's table is what /proc/self/fd shows
		defer runtime.UnlockOSThread()
		other := make(chan error)
		go t.run(other, stop)
		started <- <-other
		return
	}
	defer close(t.done)
	t.id = uint32(unix.Gettid())
	err := leaveDescriptors()
	started <- err
	for err == nil {
		select {
		case call := <-t.calls:
			call()
		case <-stop:
			return
		}
	}
}

// do runs step on the thread.
func (t *thread) do(step func() error) error {
	result := make(chan error, 1)
	select {
	case t.calls <- func() { result <- step() }:
		return <-result
	case <-t.done:
		return unix.ENOTCONN
	}
}

// leaveDescriptors gives the calling thread its own table, with only what Go's runtime uses on any
// thread: standard error, and the poller, which the first use of package os has set up.
func leaveDescriptors() error {
	if err := unix.Unshare(unix.CLONE_FILES); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	const dir = "/proc/thread-self/fd/"
	names, err := readDirNames(dir)
	if err != nil {
		return &os.PathError{Op: "readdir", Path: dir, Err: err}
	}
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		target, _ := os.Readlink(dir + name)
		if fd != unix.Stderr && target != "anon_inode:[eventpoll]" && target != "anon_inode:[eventfd]" {
			unix.Close(fd)
		}
	}
	return nil
}

func readDirNames(dir string) (names []string, err error) {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := make([]byte, 8192)
	for {
		n, err := unix.ReadDirent(fd, buf)
		if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}
