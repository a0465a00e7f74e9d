// Package testenv helps tests that depend on the machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips the test unless ok. In CI, where everything is installed, it fails instead.
func Need(t testing.TB, ok bool, what string) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") != "":
		t.Fatalf("needs %s", what)
	default:
		t.Skipf("needs %s", what)
	}
}

// NeedPrograms is Need for programs on the PATH.
func NeedPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := exec.LookPath(name)
		Need(t, err == nil, name)
	}
}

// Size picks how much a test does: full under `make torture`, and otherwise quick.
func Size(quick, full int) int {
	if os.Getenv("VFSMIRROR_TORTURE") != "" {
		return full
	}
	return quick
}
