//go:build !unix

package main

import "os"

var programSignals []os.Signal
