package boltstore

import (
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const directFlag = unix.O_DIRECT

func datasync(file *os.File) error {
	if err := unix.Fdatasync(int(file.Fd())); err != nil {
		return &os.PathError{Op: "fdatasync", Path: file.Name(), Err: err}
	}
	return nil
}

// allocate extends a file from one size to another with real blocks.
func allocate(file *os.File, from, to int64) error {
	return unix.Fallocate(int(file.Fd()), 0, from, to-from)
}

func diskRoom(path string) int64 {
	var volume unix.Statfs_t
	if err := unix.Statfs(path, &volume); err != nil || volume.Blocks == 0 { // some file systems give no size
		return math.MaxInt64
	}
	return int64(volume.Bavail) * int64(volume.Bsize) //nolint:unconvert // it has 32 bits on some platforms
}

// writeBehind sends a file's dirty pages to the device as they come, until stop is called. The
// device then works while bbolt still copies, and the flush that follows has little left to do.
func writeBehind(file *os.File) (stop func()) {
	done, ticker := make(chan struct{}), time.NewTicker(500*time.Microsecond)
	var kicking sync.WaitGroup
	kicking.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				// It does not wait, so it leaves any error for the flush to report.
				_ = unix.SyncFileRange(int(file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
			}
		}
	})
	return func() {
		ticker.Stop()
		close(done)
		kicking.Wait()
	}
}

// stopReadAhead tells the kernel that only single pages of a mapping will be read.
func stopReadAhead(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_RANDOM) }

// overwriteInPlace turns off copy-on-write for an empty file, on a file system that has it. On a
// full btrfs, neither the reserve nor a meta page could be written otherwise.
func overwriteInPlace(file *os.File) {
	const noCopyOnWrite = 0x00800000 // FS_NOCOW_FL
	if flags, err := unix.IoctlGetUint32(int(file.Fd()), unix.FS_IOC_GETFLAGS); err == nil {
		_ = unix.IoctlSetPointerInt(int(file.Fd()), unix.FS_IOC_SETFLAGS, int(flags|noCopyOnWrite))
	}
}

const canMarkWriter = true

// markWriter takes a lock that lasts until file is closed, and that is independent of bbolt's.
func markWriter(file *os.File) error {
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Len: 1})
}

func hasWriterMark(file *os.File) bool {
	lock := unix.Flock_t{Type: unix.F_RDLCK, Len: 1}
	err := unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &lock)
	return err == nil && lock.Type != unix.F_UNLCK
}
