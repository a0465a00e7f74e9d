//go:build !linux && !js

package boltstore

import (
	"errors"
	"math"
	"os"
)

const directFlag = 0

func datasync(file *os.File) error { return file.Sync() }

func allocate(*os.File, int64, int64) error { return errors.ErrUnsupported }

func diskRoom(string) int64 { return math.MaxInt64 }

func writeBehind(*os.File) (stop func()) { return func() {} }

func stopReadAhead([]byte) {}

func overwriteInPlace(*os.File) {}

const canMarkWriter = false

func markWriter(*os.File) error { return errors.ErrUnsupported }

func hasWriterMark(*os.File) bool { return false }
