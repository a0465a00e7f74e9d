//go:build !js

// Package logfiles opens a log store in the two files that the npm package keeps it in under Node,
// and under the same lock. It creates no store: a new one on a host is bbolt's.
package logfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vfsmirror/vfsmirror/internal/host/filelock"
	"github.com/vfsmirror/vfsmirror/internal/store/logstore"
	"github.com/vfsmirror/vfsmirror/sink"
)

// SpareSuffix names a store's second file.
const SpareSuffix = ".vfsmirror-spare"

// unfinishedMark starts a copy that the npm package has not finished.
const unfinishedMark = "vfsmirror unfinished copy\n"

var errInUse = fmt.Errorf("%w by another process, or by a session of the npm package", sink.ErrInUse)

// Options configure the functions of this package.
type Options struct {
	// ReadOnly changes neither file. Even so, only one process has a store at a time.
	ReadOnly bool
	// Damaged opens a store read-only, however damaged it is.
	Damaged bool
	// LockWait is how long to wait for a store that is in use. Default 1 s; negative, not at all.
	LockWait time.Duration
}

// Store is an open log store. It implements sink.Store.
type Store struct {
	*logstore.Store
	path string
}

// Path is the first file's absolute path, with symlinks resolved.
func (s *Store) Path() string { return s.path }

// Holds reports whether the file at path is of a log store. One that has lost its first bytes is
// known by the second file.
func Holds(path string) bool {
	path, err := resolve(path)
	if err != nil || strings.HasSuffix(path, SpareSuffix) {
		return false
	}
	first := headOf(path)
	if logstore.IsBolt(first) {
		return false
	}
	return isUnfinished(first) || logstore.IsLog(first) || logstore.IsLog(headOf(path+SpareSuffix))
}

// headOf is empty if the file cannot be read.
func headOf(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a FIFO would wait
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, int64(len(unfinishedMark))))
	return head
}

func isUnfinished(head []byte) bool { return string(head) == unfinishedMark }

func resolve(path string) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// Open opens the store whose first file is at path.
func Open(ctx context.Context, path string, opts Options) (*Store, error) {
	store, err := open(ctx, path, opts)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return store, nil
}

func open(ctx context.Context, path string, opts Options) (*Store, error) {
	readOnly := opts.ReadOnly || opts.Damaged
	first, err := claim(ctx, path, readOnly, opts.LockWait)
	if err != nil {
		return nil, err
	}
	if isUnfinished(headOf(first.Name())) {
		return nil, errors.Join(sink.Damaged("the fork or salvage that was making it was cut short"), first.Close())
	}
	second, err := openSpare(first.Name()+SpareSuffix, readOnly)
	if err != nil {
		return nil, errors.Join(err, first.Close())
	}
	store := &Store{path: first.Name()}
	if opts.Damaged {
		store.Store, err = logstore.OpenDamaged(first, second)
	} else {
		store.Store, err = logstore.Open(first, second, &logstore.Options{MustExist: true, ReadOnly: readOnly})
	}
	return store, err
}

// Remove deletes both files of a store that is not in use.
func Remove(ctx context.Context, path string, opts Options) error {
	first, err := claim(ctx, path, false, opts.LockWait)
	if err != nil {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	err = os.Remove(first.Name() + SpareSuffix)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(err, first.Close())
	}
	if os.Remove(first.Name()) == nil {
		return first.Close()
	}
	_ = first.Close() // Windows removes no file that is open
	return os.Remove(first.Name())
}

// claim opens and locks the first file.
func claim(ctx context.Context, path string, readOnly bool, wait time.Duration) (first *hostFile, err error) {
	path, err = resolve(path)
	if err != nil {
		return nil, err
	}
	err = filelock.WhileInUse(ctx, wait, func() error {
		file, err := os.OpenFile(path, flagOf(readOnly), 0)
		if err != nil {
			return err
		}
		first = &hostFile{File: file}
		if err := first.lock(readOnly); err != nil {
			_ = first.Close() // nothing was written
			return err
		}
		return nil
	})
	return first, err
}

func flagOf(readOnly bool) int {
	if readOnly {
		return os.O_RDONLY
	}
	return os.O_RDWR
}
