//go:build unix

package boltstore

import (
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

// keepOwner stops root from taking a store away from its owner by replacing it.
func keepOwner(file *os.File, old fs.FileInfo) error {
	if os.Geteuid() != 0 {
		return nil
	}
	stat := old.Sys().(*syscall.Stat_t)
	return file.Chown(int(stat.Uid), int(stat.Gid))
}
