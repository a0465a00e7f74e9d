//go:build unix

package boltstore_test

import (
	"testing"

	"github.com/vfsmirror/vfsmirror/internal/crashsim"
	"github.com/vfsmirror/vfsmirror/internal/testenv"
)

func TestTortureCrashStates(t *testing.T) { crashsim.Crashes(t, boot, testenv.Size(250, 100_000)) }

func TestTortureFaults(t *testing.T) {
	crashsim.Faults(t, boot, testenv.Size(2, 4), testenv.Size(48, 1))
}

func TestTortureLargeFaults(t *testing.T) {
	crashsim.LargeFaults(t, boot, 9*mebibyte, testenv.Size(200, 2))
}
