// Package fault words a failure of a store or a repository for someone who must learn nothing of the
// host: a confined script, or the holder of a session's token.
package fault

import (
	"errors"
	"syscall"

	"github.com/vfsmirror/vfsmirror/repo/bucket"
	"github.com/vfsmirror/vfsmirror/sink"
)

var kinds = []error{bucket.ErrUnavailable, sink.ErrDamaged, sink.ErrInUse, sink.ErrNewerFormat, sink.ErrNotStore}

// OfStorage reports whether err is one of the storage behind a tree, and so may name its files or its bucket.
func OfStorage(err error) bool {
	return kindOf(err) != nil || errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// Brief has only the errno of err and its kind, such as "input/output error: store is damaged".
func Brief(err error) string {
	errno, hasErrno := errors.AsType[syscall.Errno](err)
	kind := kindOf(err)
	switch {
	case hasErrno && kind != nil:
		return errno.Error() + ": " + kind.Error()
	case hasErrno:
		return errno.Error()
	case kind != nil:
		return kind.Error()
	}
	return syscall.EIO.Error()
}

func kindOf(err error) error {
	for _, kind := range kinds {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}
