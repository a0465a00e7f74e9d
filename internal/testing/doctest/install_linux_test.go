package doctest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vfsmirror/vfsmirror/internal/testing/testenv"
)

// A release must install by its URL, which a replace directive, a name that a module cannot hold or
// a source file that git ignores would prevent.
func TestInstallsFromAGitURL(t *testing.T) {
	testenv.NeedPrograms(t, "bash", "git")
	t.Parallel()
	d := &desk{T: t, dir: t.TempDir(), bin: t.TempDir()}
	writeProject(t, d.dir)
	require.Regexp(t, `mirrorctl \d+\.\d+\.\d+, go`, d.sh(readText(t, clone, "internal/testing/doctest/testdata/install.sh")))
}
