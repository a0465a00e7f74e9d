package live

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/vfsmirror/vfsmirror/memvfs"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/dirsync"
	"github.com/vfsmirror/vfsmirror/repo"
)

// A wireError keeps an error's text and what it matches.
type wireError struct {
	Text  string
	Errno syscall.Errno
	Known []int // indexes in knownErrors
}

// knownErrors may only grow at the end.
var knownErrors = []error{
	ErrDisconnected, ErrNoHandler, ErrNotDurable, context.Canceled,
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, memvfs.ErrEscapes, memvfs.ErrChanged,
	mirror.ErrDamaged, mirror.ErrInUse, mirror.ErrNewerFormat, mirror.ErrNotStore,
	path.ErrBadPattern, fs.ErrClosed, dirsync.ErrVanished, repo.ErrTakenOver, repo.ErrUnavailable,
}

func toWire(err error) *wireError {
	if err == nil {
		return nil
	}
	w := &wireError{Text: err.Error()}
	errors.As(err, &w.Errno)
	for i, known := range knownErrors {
		if errors.Is(err, known) {
			w.Known = append(w.Known, i)
		}
	}
	return w
}

func (w *wireError) Error() string { return w.Text }

func (w *wireError) Is(target error) bool {
	return slices.Contains(w.Known, slices.Index(knownErrors, target))
}

func (w *wireError) Unwrap() error {
	if w.Errno == 0 {
		return nil
	}
	return w.Errno
}
