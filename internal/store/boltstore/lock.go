//go:build !js

package boltstore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/sink"
)

// writerLock is held by the one process that may write a store. bbolt's own lock is not enough:
// it is let go when bbolt is reopened or the file is replaced, and it cannot say who holds it.
// The file names the holder, and means nothing once that has died.
type writerLock struct{ file *os.File }

// openBeside opens a file that belongs to the store at path. Whoever owns the directory may have
// put a symlink there, and must not be locked out by a file that root leaves behind.
func openBeside(path, suffix string, flag int) (*os.File, error) {
	file, err := os.OpenFile(path+suffix, flag|noFollow, 0o600)
	if err != nil || flag&os.O_CREATE == 0 {
		return file, err
	}
	made, madeErr := file.Stat()
	if store, err := os.Stat(path); err == nil && madeErr == nil && made.Size() == 0 {
		_ = keepOwner(file, store) // not every file system has owners
	}
	return file, nil
}

func tryLock(path string) (*writerLock, error) {
	file, err := openBeside(path, lockSuffix, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	locked, err := filelock.Try(file, true)
	if locked {
		// The last holder removes the file, so this one may have locked a file that has no name.
		held, heldErr := file.Stat()
		if named, err := os.Lstat(file.Name()); err == nil && heldErr == nil && os.SameFile(held, named) {
			// On a full disk the store is still worth opening.
			_ = file.Truncate(0)
			_, _ = fmt.Fprintf(file, "process %d (%s)", os.Getpid(), filepath.Base(os.Args[0]))
			return &writerLock{file}, nil
		}
	}
	defer file.Close()
	if err != nil {
		return nil, err
	}
	return nil, inUse(file)
}

// release removes the file too. One that stays does no harm.
func (l *writerLock) release() error {
	if runtime.GOOS == "windows" { // it removes no file that is open, so neither one that the next writer has
		defer os.Remove(l.file.Name())
	} else {
		_ = os.Remove(l.file.Name())
	}
	return errors.Join(filelock.Unlock(l.file), l.file.Close())
}

// checkNoWriter creates nothing.
func checkNoWriter(path string) error {
	file, err := openBeside(path, lockSuffix, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) { // bbolt's lock still guards the store
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	free, err := filelock.Try(file, false)
	if err != nil {
		return err
	}
	if !free {
		return inUse(file)
	}
	return filelock.Unlock(file)
}

func inUse(lock *os.File) error {
	holder, _ := io.ReadAll(io.LimitReader(lock, 300))
	printable := strings.Map(func(r rune) rune { return max(r, ' ') }, strings.ToValidUTF8(string(holder), "?"))
	return fmt.Errorf("%w by %s", sink.ErrInUse, cmp.Or(printable, "another process"))
}
