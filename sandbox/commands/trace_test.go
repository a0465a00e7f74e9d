package commands_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

const tracedVariable = "VFSMIRROR_TRACED"

// TestCorpusReachesNoHostPath runs the corpus under strace. Between two marks, which show that the
// trace works, there must be no system call that takes a path, runs a program or makes a socket or pipe.
func TestCorpusReachesNoHostPath(t *testing.T) {
	const first, last = "mark-of-the-first-script", "mark-of-the-last-script"
	if os.Getenv(tracedVariable) != "" {
		scripts := corpus(t)
		_, _ = os.Stat(first)
		for _, s := range scripts {
			run(t, newTree(t, nil), "bash", "-c", s.text)
		}
		_, _ = os.Stat(last)
		return
	}
	testenv.NeedPrograms(t, "strace")
	log := filepath.Join(t.TempDir(), "trace")
	cmd := exec.CommandContext(t.Context(), "strace", "--follow-forks", "--seccomp-bpf", "-qq", "-o", log,
		"-e", "signal=none", "-e", "trace=%file,%network,/^pipe", os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), tracedVariable+"=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)

	trace, err := os.ReadFile(log)
	require.NoError(t, err)
	between := regexp.MustCompile(`(?s)` + first + `[^\n]*\n(.*?)[^\n]*` + last).FindSubmatch(trace)
	require.NotNil(t, between, "the marks are missing from the trace")
	assert.Empty(t, strings.TrimSpace(string(between[1])))
}
