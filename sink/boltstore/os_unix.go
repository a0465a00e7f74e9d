//go:build unix

package boltstore

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// initialMmapSize is 1 GiB of address space where that is plentiful. Growing the mapping waits for
// readers and copies the transaction.
const initialMmapSize = 1 << (strconv.IntSize/2 - 2)

const noFollow = unix.O_NOFOLLOW

// lockLikeBolt tries for the lock that bbolt takes on its file.
func lockLikeBolt(file *os.File, exclusive bool) (locked bool, err error) {
	how := unix.LOCK_SH
	if exclusive {
		how = unix.LOCK_EX
	}
	if err = unix.Flock(int(file.Fd()), how|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// unlockLikeBolt lets go of that lock, if it is held.
func unlockLikeBolt(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_UN) }

// keepOwner stops root from taking a store away from its owner by replacing it.
func keepOwner(file *os.File, old fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	stat := old.Sys().(*syscall.Stat_t)
	return file.Chown(int(stat.Uid), int(stat.Gid))
}
