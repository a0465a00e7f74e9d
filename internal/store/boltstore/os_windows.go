package boltstore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

const noFollow = 0

func keepOwner(*os.File, fs.FileInfo) error { return nil }

// asOnLinux makes the error of a full disk match ENOSPC. When bbolt grows the file it keeps only the
// error's text.
func asOnLinux(err error) error {
	if err == nil || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	for _, full := range []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED} {
		if strings.HasSuffix(err.Error(), full.Error()) {
			return fmt.Errorf("%w: %w", syscall.ENOSPC, err)
		}
	}
	return err
}
