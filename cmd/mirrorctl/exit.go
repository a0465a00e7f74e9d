package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/vfsmirror/vfsmirror/internal/protocol"
	"github.com/vfsmirror/vfsmirror/mirror"
	"github.com/vfsmirror/vfsmirror/mirror/live"
	"github.com/vfsmirror/vfsmirror/repo"
)

const (
	exitDone        = 0
	exitFailed      = 1
	exitUsage       = 2
	exitDamaged     = 3
	exitInUse       = 4
	exitConflicts   = 5
	exitInterrupted = 130
	exitClosedPipe  = 141 // as if SIGPIPE had ended the process
)

// An exitStatus ends a command with this code and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// A failure is an error of a command that ran.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// problems are the errors of a command that went on after each. They are printed one a line.
type problems []error

func (p problems) Error() string   { return errors.Join(p...).Error() }
func (p problems) Unwrap() []error { return p }

func (p problems) orNil() error {
	if len(p) == 0 {
		return nil
	}
	return p
}

// exitCode reports the error that cmd ended with and returns the code for it.
func (a *app) exitCode(cmd *cobra.Command, err error) int {
	var status exitStatus
	switch {
	case err == nil:
		return exitDone
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, new(usageError)) || !errors.As(err, new(failure)):
		a.explainUsage(cmd, err)
		return exitUsage
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	}
	each := problems{err}
	errors.As(err, &each)
	for _, err := range each {
		a.report(err)
	}
	switch {
	case errors.Is(err, mirror.ErrDamaged):
		return exitDamaged
	case errors.Is(err, mirror.ErrInUse) || errors.Is(err, live.ErrVersion) || errors.Is(err, repo.ErrTakenOver):
		return exitInUse
	}
	return exitFailed
}

func (a *app) explainUsage(cmd *cobra.Command, err error) {
	if a.json {
		a.report(protocol.Invalid("%v", err))
		return
	}
	a.report(err)
	if example, _, _ := strings.Cut(strings.TrimSpace(cmd.Example), "\n"); example != "" {
		fmt.Fprintf(a.stderr, "Try:  %s\n", example)
	}
	fmt.Fprintf(a.stderr, "Help: %s --help\n", cmd.CommandPath())
}

// report writes an error to stderr: with --json, as the protocol does.
func (a *app) report(err error) {
	if !a.json {
		a.warnf("%v", err)
		return
	}
	_ = printer{a.stderr, true}.print(protocol.Failure{Problem: protocol.NewError(err)}, "") // nobody else could be told
}
