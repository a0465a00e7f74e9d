//go:build !js

package logfiles

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
)

// hostFile is a logstore.File. Closing it lets go of its lock.
type hostFile struct {
	*os.File
	names []io.Closer
}

// lock takes what web/src/storage/lock.ts takes: the file's own lock, and its names.
func (f *hostFile) lock(readOnly bool) error {
	if err := f.occupyNames(); err != nil {
		return err
	}
	locked, err := filelock.Try(f.File, !readOnly)
	if err != nil {
		return err
	}
	held, err := f.Stat()
	if err != nil {
		return err
	}
	named, err := os.Stat(f.Name())
	if !locked || err != nil || !os.SameFile(held, named) { // its last holder may have removed it
		return errInUse
	}
	return nil
}

func (f *hostFile) Size() (int64, error) { return f.Seek(0, io.SeekEnd) }

func (f *hostFile) Close() error {
	err := errors.Join(filelock.Unlock(f.File), f.File.Close())
	for _, name := range f.names {
		err = errors.Join(err, name.Close())
	}
	return err
}

// openSpare takes a missing file for an empty one, which the log puts right unless it was the active one.
func openSpare(path string, readOnly bool) (logstore.File, error) {
	file, err := os.OpenFile(path, flagOf(readOnly), 0)
	if errors.Is(err, fs.ErrNotExist) {
		if readOnly {
			return missingFile{}, nil
		}
		file, err = create(path)
	}
	if err != nil {
		return nil, err
	}
	return &hostFile{File: file}, nil
}

// create returns once the name is durable, as the log may soon be in that file alone.
func create(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil || runtime.GOOS == "windows" {
		return file, err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// missingFile is only read.
type missingFile struct{ logstore.File }

func (missingFile) ReadAt([]byte, int64) (int, error) { return 0, io.EOF }
func (missingFile) Size() (int64, error)              { return 0, nil }
func (missingFile) Close() error                      { return nil }
