//go:build unix

package main

import (
	"os"
	"syscall"
)

// programSignals are passed on to a native program, besides those that would end mirrorctl.
var programSignals = []os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}
