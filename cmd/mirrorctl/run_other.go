//go:build !unix

package main

import (
	"os"
	"syscall"
)

var programSignals []os.Signal

func detached() *syscall.SysProcAttr { return nil }
