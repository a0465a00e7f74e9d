package server

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"syscall"

	"github.com/vfsmirror/vfsmirror/internal/fault"
	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/repo"
)

// The user of a session learns nothing of the server's files, its bucket or the other servers. An error
// that could name them goes to the log, and the user hears only its kind.

// A concealed error matches all that its cause does, but has words of its own.
type concealed struct {
	text  string
	cause error
}

func (c concealed) Error() string { return c.text }
func (c concealed) Unwrap() error { return c.cause }

// conceal is for an error of an open session, which may be nil. Most are about the tree, and stay as they are.
func (s *stores) conceal(name string, err error) error {
	switch {
	case err == nil || errors.As(err, new(concealed)):
		return err
	case errors.Is(err, repo.ErrTakenOver):
		return errTakenOver(name, err)
	}
	namesStore := strings.Contains(err.Error(), s.repo.ID()) // as the path of each does
	isOverCap := errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EIO)
	if namesStore || fault.OfStorage(err) && !isOverCap {
		return s.logAndConceal(name, err)
	}
	return err
}

// concealOpening is for the error of a session that could not be opened.
func (s *stores) concealOpening(name string, err error) error {
	switch {
	case errors.Is(err, protocol.ErrNotServing) || errors.Is(err, context.Canceled): // the pool's own
		return err
	case errors.As(err, new(*repo.HeldError)):
		return concealed{"another holds the session " + name, err}
	case errors.Is(err, fs.ErrNotExist):
		return concealed{"there is no session " + name, err}
	}
	return s.logAndConceal(name, err)
}

func (s *stores) logAndConceal(name string, err error) error {
	s.opts.Logger.Warn("server: a session's storage failed a request", "session", name, "error", err)
	return concealed{fault.Brief(err), err}
}

func errTakenOver(name string, cause error) error {
	return concealed{"the session " + name + " has been taken over or deleted", cause}
}
