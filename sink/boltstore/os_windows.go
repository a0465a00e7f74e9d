package boltstore

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/windows"
)

// initialMmapSize is 0 because bbolt grows the file to the size of its mapping here.
const initialMmapSize = 0

const noFollow = 0

// lockedByte is the one that bbolt locks.
func lockedByte() *windows.Overlapped {
	return &windows.Overlapped{Offset: math.MaxUint32, OffsetHigh: math.MaxUint32}
}

func lockLikeBolt(file *os.File, exclusive bool) (locked bool, err error) {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err = windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return false, nil
	}
	return err == nil, err
}

func unlockLikeBolt(file *os.File) error {
	if err := windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte()); !errors.Is(err, windows.ERROR_NOT_LOCKED) {
		return err
	}
	return nil
}

func keepOwner(*os.File, fs.FileInfo) error { return nil }
